"""What a reader needs: the commands that install svybayes, and each notebook's files."""

from collections.abc import Mapping
from typing import Any


def install_commands(repository: str) -> dict[str, str]:
    """Return the commands that the pages quote. With no address, they are for a clone."""
    if not repository:
        return {
            "where": "In a clone of the repository",
            "install": "pip install .",
            "install_book": 'pip install ".[book]"',
            "clone": "cd svybayes   # your clone",
        }
    return {
        "where": "In a terminal",
        "install": f'pip install "svybayes @ git+{repository}"',
        "install_book": f'pip install "svybayes[book] @ git+{repository}"',
        "clone": f"git clone {repository} svybayes\ncd svybayes",
    }


def describe_needs(chapter: Mapping[str, Any], repository: str) -> str:
    """Say in Markdown what a notebook needs in order to run."""
    commands = install_commands(repository)
    place = "" if repository else " in a clone of its repository"
    if not chapter["tutorial"]:
        return (
            f"Install svybayes with `{commands['install_book']}`{place}, and build the book. This "
            "notebook draws on the book's results. `python -m workflow.lab` then opens it in "
            f"JupyterLab as `notebooks/{chapter['page']}.ipynb`, which is also where a download "
            "belongs.\n\nChange a parameter and choose Run All to redraw the figures and tables. "
            "The numbers in the prose stay those of the book. To change the book too, make the "
            f"same edit in `book/{chapter['page']}.py`."
        )
    text = f"Install svybayes with `{commands['install']}`{place}."
    if chapter["stan"]:
        text += " You also need {ref}`CmdStan <cmdstan>`."
    if files := chapter["files"]:
        links = ", ".join(f"[{name}]({url})" for name, url in files.items())
        unpack = " and unpack them" * any(name.endswith(".gz") for name in files)
        text += f" Save {links} in the folder where you run Python{unpack}."
    return f"{text} Then run the cells in Jupyter, or paste them in order at a Python prompt."
