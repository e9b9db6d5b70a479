"""Compile a Stan program into the cache, so that no fit waits for it."""

import shutil
from pathlib import Path

from jobs import start_log

from svybayes.engine import cmdstan_version, compile_program
from svybayes.engine.programs import STAN_FOLDER
from svybayes.engine.source import read_source

start_log(snakemake).versions["CmdStan"] = cmdstan_version()
program = Path(snakemake.input.program)
if program.resolve().parent == STAN_FOLDER.resolve():
    executable = compile_program(program.stem)
else:
    executable = read_source(program).compile()  # as fit_stan does

# A later run may be on a cluster, whose nodes cannot see this user's cache.
shared = Path(snakemake.params.shared).resolve()
if executable.parent != shared:
    shared.mkdir(exist_ok=True)
    for file in (executable, executable.with_suffix(".sha256")):
        shutil.copy(file, shared)
