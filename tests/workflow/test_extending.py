"""Follow book/rebuilding/extending.md from its own text: write its files, and run its commands."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

BLOCK = re.compile(
    r"^(`{3,})(?:\{code-block\} )?(\w+)\n(?::caption: (\S+)\n)?(.*?)^\1\n", re.M | re.S
)


def apply(diff, text):
    def without(mark):
        return "\n" + "".join(line[1:] for line in diff.splitlines(True) if line[0] != mark)

    assert text.count(without("+")) == 1
    return text.replace(without("+"), without("-"))


@pytest.fixture(scope="module")
def checkout(unbuilt, tmp_path_factory):
    return unbuilt.copy(tmp_path_factory.mktemp("extended"))


@pytest.fixture(scope="module")
def steps(checkout):
    """For each command on the page, the jobs that it ran and the three-stage figure after it."""
    environment = checkout.environment
    path = os.pathsep.join([str(Path(checkout.python).parent), environment["PATH"]])
    done = []
    for _, language, name, text in BLOCK.findall(
        checkout.path("book/rebuilding/extending.md").read_text()
    ):
        if language == "bash":
            run = subprocess.run(
                ["bash", "-ec", text],
                cwd=checkout.root,
                env=environment | {"PATH": path},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert run.returncode == 0, run.stdout
            jobs = set(re.findall(r"^ +log: results/logs/(\w+)(?:/(\w+))?", run.stdout, re.M))
            done.append((jobs, figures(checkout, "three_stage")))
        else:
            file = checkout.root / name
            file.parent.mkdir(exist_ok=True)
            file.write_text(apply(text, file.read_text()) if language == "diff" else text)
    names = ["start", "parameter", "settings", "program", "study", "book"]
    return dict(zip(names, done, strict=True))


def figures(checkout, chapter):
    notebook = json.loads(checkout.path(f"results/notebooks/{chapter}.ipynb").read_bytes())
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
    return [v for output in outputs for k, v in output.get("data", {}).items() if "image/" in k]


def stages(study):
    return {(rule, study) for rule in ("populations", "samples", "fit", "summarise")}


def test_a_parameter_refits_the_same_samples_and_redraws_its_figure(steps):
    jobs, after = steps["parameter"]
    assert jobs == {(rule, "three_stage") for rule in ("fit", "summarise", "notebook")}
    changed = [new != old for new, old in zip(after, steps["start"][1], strict=True)]
    assert sum(changed) == 1


def test_new_settings_rerun_that_study_alone(steps, checkout):
    assert steps["settings"][0] == stages("three_stage")
    assert set(pd.read_csv(checkout.path("results/three_stage/summary.csv"))["size"]) == {100, 300}


def test_editing_the_program_compiles_it_and_refits(steps):
    assert {("compile", "bernoulli"), ("fit", "three_stage")} <= steps["program"][0]


def test_a_new_study_ends_in_a_summary_and_a_figure(steps, checkout):
    assert steps["study"][0] == stages("root") | {("notebook", "root")}
    summary = pd.read_csv(checkout.path("results/root/summary.csv"))
    assert set(summary["method"]) == {"equal", "weighted", "equal_fast", "weighted_fast"}
    assert set(summary["size"]) == {200, 800}
    assert not summary.query("measure == 'failed'")["value"].any()
    assert len(figures(checkout, "root")) == 1


def test_the_new_plan_has_the_probabilities_that_the_page_says(steps, checkout):
    module = {"__name__": __name__}
    exec(checkout.path("studies/root_plan.py").read_text(), module)
    plan, population = module["RootPoisson"](2, "size"), pd.DataFrame({"size": [1, 4, 9, 16]})
    pi = np.array([0.2, 0.4, 0.6, 0.8])
    joint = np.outer(pi, pi) + np.diag(pi * (1 - pi))
    assert plan.joint_probabilities(population).values == pytest.approx(joint)


def test_the_book_takes_the_new_chapter_as_it_is(steps, checkout):
    jobs, _ = steps["book"]
    assert ("book", "") in jobs
    assert "root" not in {name for _, name in jobs}
    contents = yaml.safe_load(checkout.path("book/_toc.yml").read_bytes())
    assert any({"file": "mine/root"} in part["chapters"] for part in contents["parts"])


def test_editing_the_plan_reruns_the_study_that_imports_it(steps, checkout):
    with checkout.edited("studies/root_plan.py"):
        assert ("samples", "root") in checkout.plan()
