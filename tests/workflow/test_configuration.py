import re

from workflow.declarations import COUNT, COUNTS, typed


def test_unknown_keys_and_bad_values_are_refused_at_every_level(built):
    config = [
        "scael=quick",
        "scale=huge",
        "simulations={partition: {}, three_stage: {priors: flat, replications: {ful: 5},"
        " scenarios: [srs], sizes: [52]}}",
        "analyses={nsduh: {draw: 10}}",
        "notebooks={nsdu: {}, three_stage: {spread: false}, partitions: {show_spread: 3}}",
    ]
    output = built.snakemake("--dry-run", config=config, succeeds=False)
    for message in [
        "top level: unknown key 'scael'. The keys are scale, seed",
        "scale: 'huge' is not one of",
        "simulations: unknown key 'partition'",
        "simulations.three_stage: unknown key 'priors'",
        "simulations.three_stage.replications (a parameter of book/first_talk/three_stage.py): "
        "unknown key 'ful'",
        "simulations.three_stage.scenarios.0: 'srs' is not one of",
        "simulations.three_stage.sizes.0: 52 is not a multiple of 5",
        "analyses.nsduh: unknown key 'draw'",
        "notebooks: unknown key 'nsdu'",
        "notebooks.three_stage: unknown key 'spread'",
        "notebooks.partitions.show_spread: 3 is not of type 'boolean'",
    ]:
        assert message in output
    assert "Traceback" not in output


def test_a_value_on_the_command_line_takes_the_type_that_the_schema_asks_for():
    kinds = {"formula": {"type": "string"}, "column": {"type": "string"}, "n": COUNT, "ns": COUNTS}
    schema = {"properties": {"mine": {"properties": kinds | {"answer": {"enum": ["no"]}}}}}
    given = {"formula": "y ~ a: b", "column": "2020", "n": "5", "ns": ["1", "2"], "answer": "no"}
    assert typed({"mine": given}, schema) == {"mine": given | {"n": 5, "ns": [1, 2]}}


def test_snakemakes_lint_asks_only_for_an_environment_for_each_rule(unbuilt, tmp_path):
    """The rules share the one that runs Snakemake, which must itself import svybayes."""
    output = unbuilt.copy(tmp_path).snakemake("--lint", succeeds=False)
    lints = set(re.findall(r"^ +\* (.*):$", output, re.MULTILINE))
    assert lints == {"Specify a conda environment or container for each rule."}
