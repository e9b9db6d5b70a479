"""Make this folder's code the code that runs, wherever svybayes is installed.

It imports nothing of svybayes, because it decides which svybayes that is.
"""

import os
import sys
from pathlib import Path


def use_this_folder() -> None:
    """Put the folder's ``src/``, ``stan/`` and ``studies/`` first, here and in child processes."""
    root = Path.cwd()
    os.environ["SVYBAYES_STUDIES"] = str(root / "studies")
    if (root / "stan" / "bridge").is_dir():
        os.environ["SVYBAYES_STAN"] = str(root / "stan")
    first = [str(root / "src")] if (root / "src" / "svybayes").is_dir() else []
    sys.path[:0] = first
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    # The folder itself comes last, so that a notebook can import from studies/.
    search_path = dict.fromkeys(filter(None, [*first, *inherited, str(root)]))
    os.environ["PYTHONPATH"] = os.pathsep.join(search_path)
