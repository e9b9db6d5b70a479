"""Open the built book's chapters in JupyterLab: ``python -m workflow.lab [OPTIONS]``.

The options are JupyterLab's own.
"""

import filecmp
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from workflow.sources import use_this_folder

BUILT = Path("results/book/_sources")
# Laid out as book/ is, so that each notebook's path to the results holds.
NOTEBOOKS = Path("notebooks")
ORIGINALS = NOTEBOOKS / ".originals"


def copy_notebooks() -> list[Path]:
    """Copy the book's notebooks out, and return those kept instead because they were edited."""
    kept = []
    for built in sorted(BUILT.rglob("*.ipynb")):
        copy, original = (folder / built.relative_to(BUILT) for folder in (NOTEBOOKS, ORIGINALS))
        if copy.exists() and not (original.exists() and filecmp.cmp(copy, original, False)):
            kept.append(copy)
            continue
        for file in (copy, original):
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(built, file)
    return kept


def main() -> None:
    """Refresh the copies, and become JupyterLab."""
    if not BUILT.is_dir():
        raise SystemExit("There is no book in results/book yet. Build it first.")
    if not find_spec("jupyterlab"):
        raise SystemExit(f"JupyterLab is missing. Run: {sys.executable} -m pip install jupyterlab")
    for file in copy_notebooks():
        print(f"Keeping your {file}. Delete it to get the book's version.", file=sys.stderr)
    use_this_folder()
    # Otherwise a kernel called python3 in the user's home folder could be chosen first.
    os.environ["JUPYTER_PATH"] = str(Path(sys.prefix, "share", "jupyter"))
    start = f"--LabApp.default_url=/lab/tree/{NOTEBOOKS}"
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", start, *sys.argv[1:]])


if __name__ == "__main__":
    main()
