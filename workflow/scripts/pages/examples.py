"""Run a page's ``python run`` and ``console run`` blocks, and put each one's output below it."""

import ast
import re
import shlex
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from svybayes.cli import app

BLOCK = re.compile(
    r'^```(?P<language>python|console) run(?: alt="(?P<alt>[^"]+)")?\n(?P<code>.*?)^```$',
    re.MULTILINE | re.DOTALL,
)
DISPLAY = {"display.width": 90, "display.max_columns": None, "display.max_colwidth": 70}


def with_outputs(page: str, name: str, beside: Path) -> str:
    """Return the page with its outputs. Its blocks share their names, and an empty folder.

    A block with ``alt="..."`` ends in a figure, which is saved in the page's folder, `beside`.
    """
    names: dict[str, Any] = {}

    def replace(block: re.Match[str]) -> str:
        code = f"```{block['language']}\n{block['code']}```"
        line = page.count("\n", 0, block.start("code"))
        source = "\n" * line + block["code"]
        if block["alt"]:
            image = f"{Path(name).stem}-{line}.png"
            _draw(source, name, names, beside / image)
            return f"{code}\n\n```{{figure}} {image}\n:alt: {block['alt']}\n```"
        python = block["language"] == "python"
        output = _run(source, name, names) if python else _command(block["code"])
        return (
            f"{code}\n\n```{{code-block}} text\n:class: printed\n\n{output}\n```"
            if output
            else code
        )

    with TemporaryDirectory() as folder, chdir(folder), pd.option_context(DISPLAY):
        return BLOCK.sub(replace, page)


def _run(code: str, file: str, names: dict[str, Any]) -> str:
    """Return what the code prints, and the value of its last line, as a Python prompt shows it."""
    *first, last = ast.parse(code, file).body
    with redirect_stdout(StringIO()) as output, redirect_stderr(StringIO()):
        exec(compile(ast.Module(first, []), file, "exec"), names)
        exec(compile(ast.Interactive([last]), file, "single"), names)
    return output.getvalue().rstrip()


def _draw(code: str, file: str, names: dict[str, Any], image: Path) -> None:
    """Save the figure that is the code's last line."""
    *first, last = ast.parse(code, file).body
    exec(compile(ast.Module(first, []), file, "exec"), names)
    eval(compile(ast.Expression(last.value), file, "eval"), names).save(image, verbose=False)


def _command(typed: str) -> str:
    """Return the standard output of one ``$ svybayes`` command."""
    arguments = shlex.split(typed.removeprefix("$ svybayes ").replace("\\\n", ""))
    with redirect_stdout(StringIO()) as output, redirect_stderr(StringIO()):
        app(arguments, standalone_mode=False)
    return output.getvalue().rstrip()
