"""Regenerate every result and build the book. book/rebuilding/reproducing.md is the guide."""

from snakemake.utils import min_version

from workflow.sources import use_this_folder

min_version("9.27")
use_this_folder()


configfile: "workflow/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/execution.smk"
include: "workflow/rules/stages.smk"
include: "workflow/rules/book.smk"


# Each study declares what it runs and what its chapter reads.
for rule_file in sorted(Path("workflow/rules/studies").glob("*.smk")):

    include: rule_file


check_config()


rule all:
    default_target: True
    input:
        rules.book.output,


onstart:
    lock_run()
    lift_rate_limit(workflow)


onsuccess:
    report_outcome()
