"""Time svybayes beside svy and R, and print the tables of the book's page on speed."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import report
from bench.measure import FAILED, measure
from bench.rows import BY_SIZE, CHIEF, OTHERS, Row


def main() -> None:
    """Run the rows asked for, print the tables, and save them."""
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose names hold one of these")
    parser.add_argument("--out", type=Path, default=Path("results/bench"), help="a folder")
    options = parser.parse_args()

    def chosen(rows: list[Row]) -> list[Row]:
        words = [word.lower() for word in options.words] or [""]
        return [row for row in rows if any(word in row.work.lower() for word in words)]

    chief, others = chosen(CHIEF), chosen(OTHERS)
    sizes = {size: chosen(rows) for size, rows in BY_SIZE.items()}
    sized = [row for rows in sizes.values() for row in rows]
    if not (rows := chief + sized + others):
        parser.error("no row's name holds any of these words; bench/rows.py lists the rows")
    with TemporaryDirectory(prefix="svybayes-bench-") as scratch:
        taken = measure((job for row in rows for job in (row.ours, *row.others)), Path(scratch))
    parts = [
        report.comparisons(chief, taken) if chief else "",
        report.by_size(sizes, taken) if sized else "",
        report.comparisons(others, taken) if others else "",
        f"{report.machine()} {report.agreement(rows, taken)}",
    ]
    text = "\n\n".join(filter(None, parts))
    print(text)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "tables.md").write_text(text + "\n", encoding="utf-8")
    if failed := [job.code for job, found in taken.items() if found == FAILED]:
        raise SystemExit("\n".join(["These failed:", *failed]))


if __name__ == "__main__":
    main()
