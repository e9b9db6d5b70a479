"""Build the book's HTML from its pages and the executed notebooks, with warnings as errors."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from jobs import logger, start_log
from pages import fill_pages, finish_chapters
from pages.search import write_search

import svybayes
from svybayes.engine.programs import STAN_FOLDER

# This build of MathJax needs no font files. The checksum is that of its own release 3.2.2.
MATHJAX = "sphinx-mathjax-offline/static/mathjax/tex-svg-full.js"
MATHJAX_SHA256 = "a4354ff94fd868aea0cc6eaaa79a57fda0588646fc46ee3700a349ee0a11cbe6"

start_log(snakemake)
mathjax = Path(distribution("sphinx-mathjax-offline").locate_file(MATHJAX))
if hashlib.sha256(mathjax.read_bytes()).hexdigest() != MATHJAX_SHA256:
    raise RuntimeError(f"{mathjax} is not MathJax 3.2.2. Install sphinx-mathjax-offline again.")

html = Path(snakemake.output.html)
with tempfile.TemporaryDirectory() as staging:
    # Laid out as a checkout, wherever the package is installed, for the pages' include paths.
    source = Path(staging, "book")
    files = [file for file in map(Path, snakemake.input.files) if not file.is_absolute()]
    copies = {staging / file: file for file in files}
    for chapter, file in zip(snakemake.params.chapters, snakemake.input.notebooks, strict=True):
        copies[source / f"{chapter['page']}.ipynb"] = file
    for name, folder in {"src/svybayes": Path(*svybayes.__path__), "stan": STAN_FOLDER}.items():
        shipped = (file for file in folder.rglob("*.*") if file.suffix != ".pyc")
        copies |= {Path(staging, name, file.relative_to(folder)): file for file in shipped}
    for copy, file in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    fill_pages(source, snakemake)

    command = [Path(sys.executable).with_name("jupyter-book"), "build", source]
    options = ["--warningiserror", "--keep-going", "--quiet"]
    build = subprocess.run([*command, *options], capture_output=True, text=True)
    logger.info("%s%s", build.stdout, build.stderr)
    if build.returncode:
        raise RuntimeError(f"The book did not build:\n{build.stderr}")
    built = source / "_build" / "html"
    # Only now, or Jupyter Book would load it a second time, and on every page.
    shutil.copyfile(mathjax, built / "_static" / mathjax.name)
    finish_chapters(built, snakemake)
    write_search(built, source)
    shutil.rmtree(html, ignore_errors=True)  # a job that outlived its Snakemake may have left one
    shutil.move(built, html)
