"""Run the notebooks on the results, and build the book from them."""


rule notebook:
    input:
        code=chapter_code,
        notebook=lambda w: notebook_file(w.chapter),
        programs=chapter_programs,
        results=chapter_results,
        data=lambda w: available(tutorial_data(w.chapter)),
    output:
        notebook="results/notebooks/{chapter}.ipynb",
    log:
        "results/logs/notebook/{chapter}.log",
    params:
        changes=changes("notebook/{chapter}"),
        parameters=injected_parameters,
        tutorial=lambda w: is_tutorial(w.chapter),
        missing=lambda w: missing_data(w.chapter),
    threads: 1
    resources:
        **needs(mem_mb=1500, minutes=5),
    script:
        "../scripts/chapter.py"


rule book:
    input:
        code=[*code("book"), *glob("workflow/scripts/pages/*.py")],
        files=book_files,
        notebooks=lambda w: expand(rules.notebook.output, chapter=CHAPTERS),
    output:
        html=directory("results/book"),
    log:
        "results/logs/book.log",
    params:
        config=lambda w: config,
        chapters=describe_chapters,
        schema=lambda w: config_schema(SIMULATIONS, ANALYSES, CHAPTERS),
    threads: 1
    resources:
        **needs(mem_mb=2000, minutes=10),
    script:
        "../scripts/book.py"
