# make book [SCALE=quick|full] [CORES=all]   build the book into results/
# make lab [SCALE=quick|full]                build it, and open its chapters in JupyterLab
# make test [CORES=all]                      run every check
# make test-oldest [PYTHON=3.12]             test the library at its dependencies' lower bounds
# make lint                                  run the quick ones alone
# make bench [ROWS="nhanes spline"]          time the library beside svy and R
# make slurm-check [SCALE=quick]             build the book through a Slurm started on this machine
# make env                                   build .conda/ (the others call it)

SCALE ?= quick
CORES ?= all
PYTHON ?= 3.12

ENV := $(CURDIR)/.conda
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(if $(shell command -v $(tool)),$(tool))))
RUN := PATH="$(ENV)/bin:$$PATH"

ifneq ($(wildcard ../shared/data),)
export SVYBAYES_DATA ?= $(abspath ../shared/data)
endif

.PHONY: book lab test test-oldest lint bench slurm-check env

book: env
	$(RUN) snakemake --cores $(CORES) --quiet rules host --config scale=$(SCALE)

lab: book
	$(RUN) python -m workflow.lab

test: lint
	$(RUN) pytest --numprocesses $(CORES:all=logical) --dist loadgroup --no-loadscope-reorder

# It needs only uv, from .conda/ or the PATH, which finds or downloads that version of Python.
test-oldest:
	$(RUN) uv venv --quiet --clear --python $(PYTHON) .oldest
	$(RUN) uv pip install --quiet --python .oldest --resolution lowest-direct \
		--editable ".[maps]" --group test
	.oldest/bin/pytest @tests/portable.txt

lint: env
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) actionlint

bench: env bench/.conda/environment.yml
	$(RUN) python -m bench $(ROWS)

slurm-check: env
	$(RUN) bash profiles/slurm/check.sh --config scale=$(SCALE)

env: .conda/environment.yml

# The copy is made last, so an interrupted build starts again.
.conda/environment.yml bench/.conda/environment.yml: %.conda/environment.yml: %environment.yml
ifeq ($(CONDA),)
	$(error None of micromamba, mamba or conda is on the PATH. Install one, such as micromamba \
	(https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html), and run make again)
endif
	rm -rf $(@D)
	$(CONDA) env create --yes --prefix "$(abspath $(@D))" --file $<
	cp $< $@
