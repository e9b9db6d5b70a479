import sys
from pathlib import Path


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file.relative_to(folder): file.read_bytes() for file in files}


def test_the_folder_holds_the_workflow_and_the_book_but_no_library(unbuilt):
    assert {path.name for path in unbuilt.root.iterdir()} == {
        *("Snakefile", "book", "data", "profiles", "stan", "studies", "workflow"),
        *(".gitignore", "environment.yml"),
    }
    assert "--editable" not in (unbuilt.root / "environment.yml").read_text("utf-8")


def test_a_checkout_writes_the_same_folder_as_the_wheel(unbuilt, tmp_path):
    unbuilt.installation.run(Path(sys.executable).with_name("svybayes"), "init", tmp_path)
    assert contents(tmp_path) == contents(unbuilt.root)


def test_nothing_is_overwritten(unbuilt, tmp_path):
    (tmp_path / "Snakefile").write_text("mine")
    for target, reason in [(tmp_path, "is not empty"), (tmp_path / "Snakefile", "already exists")]:
        refusal = unbuilt.installation.run("svybayes", "init", target, succeeds=False)
        assert refusal.stderr.startswith("Error: ")
        assert reason in refusal.stderr
    assert contents(tmp_path) == {Path("Snakefile"): b"mine"}
