"""The ``svybayes`` command. Importing it loads no numerical library, so that help is instant."""

import atexit
import gc
import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from svybayes.cli.areas import areas
from svybayes.cli.describe import describe
from svybayes.cli.fit import fit
from svybayes.cli.init import init
from svybayes.cli.strict import StrictCommand
from svybayes.cli.weights import weights
from svybayes.errors import SvybayesError
from svybayes.errors.signals import exiting_cleanly

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for _command in (describe, fit, areas, weights, init):
    app.command(cls=StrictCommand, no_args_is_help=True)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"svybayes {version('svybayes')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian inference from complex survey samples."""


def main() -> None:
    """Run the command; a refusal goes to standard error, with exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As on standard error: a label that the terminal's encoding lacks must not cost the table.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and an R file's strings make millions of objects that are no garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # so that Python does not search them all again as it exits
    try:
        with exiting_cleanly():
            app()
    except SvybayesError as error:
        raise SystemExit(f"Error: {error}") from None
