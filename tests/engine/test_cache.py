import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cmdstanpy
import pytest

from svybayes import StanError
from svybayes.engine import compile_program, program_files, programs
from svybayes.estimators.families import FAMILIES


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """An empty cache, copies of the programs, and a stand-in compiler that lists its calls."""
    calls = []

    def compile_stan_file(source, **options):
        calls.append(source.name)
        assert " " not in str(source)  # make cannot take one
        time.sleep(0.05)  # long enough for other jobs to arrive
        if "mistake" in source.read_text():
            raise ValueError("Syntax error in line 1")
        assert (source.parent / "functions" / "coefficient_prior.stan").exists()
        built = source.with_suffix("")
        built.write_text("a program")
        built.chmod(0o755)
        return str(built)

    monkeypatch.setattr(cmdstanpy, "compile_stan_file", compile_stan_file)
    monkeypatch.setattr(
        programs, "STAN_FOLDER", shutil.copytree(programs.STAN_FOLDER, tmp_path / "stan")
    )
    monkeypatch.setenv("SVYBAYES_CACHE", str(tmp_path / "my cache"))
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    yield calls
    assert not any((tmp_path / "temporary").iterdir())


def test_every_family_has_a_program_that_includes_the_prior():
    for name in {family().program for family in FAMILIES.values()} | {"bernoulli_links"}:
        files = [file.name for file in program_files(name)]
        shared = [] if name == "quantile" else ["coefficient_prior.stan"]  # it samples precisions
        assert files[:2] == [f"{name}.stan", *shared]


def test_program_is_compiled_once_whatever_its_timestamp(builds):
    messages = []
    first = compile_program("poisson", messages.append)
    program_files("poisson")[0].touch()
    assert compile_program("poisson", messages.append) == first
    assert len(builds) == len(messages) == 1


@pytest.mark.parametrize("which", [0, 1], ids=["program", "include"])
def test_edit_makes_a_new_entry(which, builds):
    file, first = program_files("poisson")[which], compile_program("poisson")
    text = file.read_text()
    file.write_text(text + "// edited\n")
    assert compile_program("poisson") != first
    file.write_text(text)
    assert compile_program("poisson") == first
    assert len(builds) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_text("a pro"),
        lambda file: file.chmod(0o644),
        Path.unlink,
        lambda file: file.with_suffix(".sha256").unlink(),
        lambda file: file.with_suffix(".sha256").write_bytes(b"\xff"),
    ],
    ids=["cut short", "not executable", "deleted", "no checksum", "bad checksum"],
)
def test_damaged_entry_is_rebuilt(damage, builds):
    damage(compile_program("poisson"))
    assert compile_program("poisson").read_text() == "a program"
    compile_program("poisson")
    assert len(builds) == 2


def test_simultaneous_first_calls_compile_once(builds):
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(compile_program, ["poisson"] * 4))
    assert len(found) == len(builds) == 1


def test_failed_compilation_is_reported_and_not_cached(builds):
    program_files("poisson")[0].write_text("mistake")
    for _ in range(2):
        with pytest.raises(StanError, match=r"Could not compile poisson\.stan.\sSyntax error"):
            compile_program("poisson")
    assert len(builds) == 2


def test_unwritable_cache_names_the_remedy(builds, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # permissions would not stop root
    monkeypatch.setenv("SVYBAYES_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(StanError, match="Set SVYBAYES_CACHE"):
        compile_program("poisson")


def test_missing_cmdstan_names_the_remedy(builds, tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    with pytest.raises(StanError, match=r"CmdStan was not found in .*nowhere. Set CMDSTAN"):
        compile_program("poisson")


def test_old_cmdstan_is_refused_before_compiling(builds, monkeypatch):
    monkeypatch.setattr(cmdstanpy, "cmdstan_version", lambda: (2, 36))
    with pytest.raises(StanError, match=r"(?s)version 2\.36, but 2\.37 or later.*install_cmdstan"):
        compile_program("poisson")
    assert not builds


def test_a_temporary_folder_with_a_space_is_avoided(builds, tmp_path, monkeypatch):
    (tmp_path / "my temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "my temp"))
    with pytest.raises(StanError, match="Set TMPDIR"):  # the cache has a space too
        compile_program("poisson")
    monkeypatch.setenv("SVYBAYES_CACHE", str(tmp_path / "cache"))
    assert compile_program("poisson").exists()


UNACTIVATED = """
import shutil, pandas as pd, svybayes as sb
from svybayes.engine.toolchain import prepare_compiler
design = sb.Design(pd.DataFrame({"y": [0, 1] * 20, "w": 1}), weights="w")
print(sb.fit("y ~ 1", design, family="bernoulli", cores=1).summary()["mean"][0])
print(shutil.which(prepare_compiler()["CXX"]))
"""


@pytest.mark.skipif(
    not Path(sys.prefix, "bin", "cmdstan").is_dir(), reason="CmdStan is not conda-forge's"
)
def test_fit_needs_no_activated_environment_and_leaves_no_folder(tmp_path):
    cache = compile_program("bernoulli").parent
    bare = {"PATH": "/usr/bin:/bin", "SVYBAYES_CACHE": str(cache), "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", UNACTIVATED], env=bare, capture_output=True, text=True, check=True
    )
    mean, compiler = done.stdout.splitlines()
    assert float(mean) == pytest.approx(0, abs=0.05)
    assert Path(compiler).is_relative_to(Path(sys.prefix).resolve())
    assert not done.stderr
    assert not any(tmp_path.iterdir())
