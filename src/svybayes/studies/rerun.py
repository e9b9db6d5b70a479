"""Bring a chapter's results up to date from inside its notebook, in Jupyter."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from svybayes.errors import InputError, SvybayesError


def rerun(chapter: str, parameters: dict[str, Any], **config: Any) -> None:
    """Have the workflow run whatever these values of the notebook's parameters need.

    Parameters
    ----------
    chapter
        The notebook's name.
    parameters
        Those of its parameters that are its studies' settings.
    **config
        Top-level keys of the workflow's configuration, such as ``scale``.
    """
    folders = [Path.cwd(), *Path.cwd().parents]
    root = next((folder for folder in folders if (folder / "Snakefile").is_file()), None)
    if root is None:
        raise InputError(
            "This notebook draws the book's results, but no folder above it has a Snakefile. "
            "Build the book, and open the notebook with `python -m workflow.lab`."
        )
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "config.json")
        file.write_text(json.dumps(config | {"notebooks": {chapter: parameters}}, default=plain))
        # All that the chapter reads, but not the chapter: this notebook is about to draw it.
        target = [f"results/notebooks/{chapter}.ipynb", "--omit-from", "notebook"]
        options = ["--cores", "all", "--quiet", "rules", "host", "--configfile", str(file)]
        command = [sys.executable, "-m", "snakemake", *target, *options]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if done.returncode:
        raise SvybayesError(f"The workflow stopped.\n{done.stdout}{done.stderr}")


def plain(value: Any) -> Any:
    """Turn an array, a NumPy number or a range into what JSON can hold."""
    return value.tolist() if hasattr(value, "tolist") else list(value)
