"""No edit leaves a result stale: it reruns what it can change, or stops the run with the reason."""

import re
import shutil
import subprocess

# Neither analysis declares the files that it reads.
READS_A_PROGRAM = """
import pandas as pd
from svybayes.engine.source import read_source

def analyse(settings, seed, files):
    return {"code": pd.DataFrame({"text": [read_source("studies/" + "mine.stan").code]})}
"""
READS_A_TABLE = """
import pandas as pd

def analyse(settings, seed, files):
    return {"copy": pd.read_csv("studies/numbers.csv")}
"""
FILES = {
    "studies/program.py": READS_A_PROGRAM,
    "studies/mine.stan": "parameters { real mu; }\nmodel {\n#include prior.stan\n}\n",
    "studies/prior.stan": "mu ~ normal(0, 1);\n",
    "studies/table.py": READS_A_TABLE,
    "studies/numbers.csv": "x\n1\n",
    "book/note.py": '# %%\nprint(open("note.txt").read())\n',
    "book/note.txt": "first",
    "workflow/rules/studies/mine.smk": 'ANALYSES["program"] = ANALYSES["table"] = Analysis()\n'
    'CHAPTERS["note"] = Chapter()\n',
}
TARGETS = ["results/program/tables", "results/table/tables", "results/notebooks/note.ipynb"]


def jobs(output):
    return set(re.findall(r"^ +log: results/logs/(\w+)/(\w+)", output, re.MULTILINE))


def test_a_file_that_no_rule_lists_reruns_the_job_that_read_it_and_only_once(unbuilt, tmp_path):
    checkout = unbuilt.copy(tmp_path)
    for name, text in FILES.items():
        checkout.path(name).write_text(text)
    checkout.snakemake(*TARGETS)
    with checkout.edited("studies/numbers.csv"), checkout.edited("book/note.txt"):
        plan = jobs(checkout.snakemake(*TARGETS, "--dry-run"))
        assert plan == {("analyse", "table"), ("notebook", "note")}

    checkout.path("studies/prior.stan").write_text("mu ~ normal(0, 0.25);\n")
    assert jobs(checkout.snakemake(*TARGETS)) == {("analyse", "program")}
    assert "0.25" in checkout.path("results/program/tables/code.csv").read_text()
    assert "Nothing to be done" in checkout.snakemake(*TARGETS, "--dry-run")


def test_a_rule_file_may_name_a_program_of_the_readers(unbuilt, tmp_path):
    checkout = unbuilt.copy(tmp_path)
    checkout.path("studies/program.py").write_text(READS_A_PROGRAM)
    declaration = 'ANALYSES["program"] = Analysis(programs=["mine"])'
    checkout.path("workflow/rules/studies/mine.smk").write_text(declaration)
    refusal = checkout.snakemake(TARGETS[0], "--dry-run", succeeds=False)
    assert "'mine', which is not in stan/ or studies/" in refusal
    assert "Traceback" not in refusal

    checkout.path("studies/mine.stan").write_text("parameters { real mu; }")
    assert ("compile", "mine") in jobs(checkout.snakemake(TARGETS[0], "--dry-run"))


def test_a_copied_module_reruns_every_study_that_imports_it(built, tmp_path):
    checkout = built.copy(tmp_path)

    def copy(*modules):
        for name in modules:
            shutil.copy(checkout.path(f"src/svybayes/studies/{name}.py"), checkout.path("studies"))
        return {name for rule, name in checkout.plan() if rule in {"fit", "analyse"}}

    pairs = {"coverage", "coverage_draws", "bands", "band_example", "pairs", "pair_weights"}
    assert copy("coverage", "bands", "pairs") == pairs
    assert copy("logistic") == pairs | {"three_stage", "partitions", "informative"}


def test_a_copied_module_is_the_one_that_runs(unbuilt, tmp_path):
    checkout = unbuilt.copy(tmp_path)
    plans = checkout.path("src/svybayes/studies/plans.py").read_text()
    checkout.path("studies/plans.py").write_text(plans + "\nraise SystemExit('the copy ran')\n")
    assert "the copy ran" in checkout.snakemake("results/conditions/tables", succeeds=False)


def test_a_copy_that_imports_its_original_is_refused(unbuilt, tmp_path):
    checkout = unbuilt.copy(tmp_path)
    checkout.path("studies/plans.py").write_text("from svybayes.studies.plans import *")
    refusal = checkout.snakemake("--dry-run", succeeds=False)
    assert "studies/plans.py replaces svybayes.studies.plans, so it cannot import it" in refusal


def test_only_truths_that_are_fitted_depend_on_the_fitting_code(built):
    with built.edited("src/svybayes/estimators/glm/density.py"):
        regenerated = {name for rule, name in built.plan() if rule == "populations"}
    assert "divide_conquer" in regenerated
    assert regenerated.isdisjoint({"three_stage", "coverage", "pairs"})


def test_a_clones_own_code_runs_though_the_package_is_installed_elsewhere(unbuilt, tmp_path):
    checkout = unbuilt.copy(tmp_path)
    shutil.copytree(checkout.installation.package, checkout.root / "src/svybayes")
    job = "import svybayes, svybayes.engine as e; print(svybayes, e.program_files('bernoulli'))"
    script = (
        "import subprocess, sys; from workflow.sources import use_this_folder; use_this_folder();"
        f"subprocess.run([sys.executable, '-c', {job!r}], cwd='book')"
    )
    command = [checkout.python, "-c", script]
    output = subprocess.check_output(command, cwd=checkout.root, env=checkout.environment)
    for name in ("src/svybayes/__init__.py", "stan/bernoulli.stan"):
        assert str(checkout.root / name) in output.decode()
