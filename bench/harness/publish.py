"""Copies the tables and the chart of the last run into the manual."""

import argparse

from . import chart, tables
from .benchmark import OUTPUT
from .results import Results
from .rig import ROOT, Failure, run_main

PAGE = ROOT / "docs/benchmarks.md"
RUNS = {"full": "make bench", "site": "make bench BENCH=^site/"}
MARKS = "<!-- begin: make bench-docs -->\n", "<!-- end: make bench-docs -->\n"
SITE_MARKS = "<!-- begin: make bench-docs BENCH=site -->\n", "<!-- end: make bench-docs BENCH=site -->\n"
PICTURE = "![CPU, latency and memory of csimux and its peers](benchmarks.svg)\n"
SITE_HEADING = (
    "## A large site\n\n"
    "[bench/README.md](../bench/README.md#a-large-site) describes these cases.\n"
)


def _fill(page: str, marks: tuple[str, str], text: str) -> str:
    before, _, rest = page.partition(marks[0])
    _, found, after = rest.partition(marks[1])
    if not found:
        raise Failure(f"{PAGE} has lost the comments that mark its results")
    return f"{before}{marks[0]}\n{text}\n{marks[1]}{after}"


def refreshed(page: str, results: Results) -> str:
    """The large site has a section of its own, so that it can be measured again alone."""
    site, others = results.split("site")
    if results.complete:
        page = _fill(page, MARKS, f"{PICTURE}\n{tables.markdown(others)}")
    if SITE_MARKS[0] not in page:
        page = page.replace("\n## Method\n", f"\n{''.join(SITE_MARKS)}\n## Method\n")
    return _fill(page, SITE_MARKS, f"{SITE_HEADING}\n{tables.markdown(site)}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-docs", description=__doc__)
    parser.add_argument("run", nargs="?", choices=RUNS, default="full")
    name = parser.parse_args().run
    saved = OUTPUT / f"{name}.json"
    if not saved.exists():
        raise Failure(f"there is no {name} run to publish; run `{RUNS[name]}` first")
    results = Results.load(saved)
    if results.errors:
        raise Failure(f"the last {name} run went wrong: {results.errors[0]}")

    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8"), results), encoding="utf-8")
    print("Refreshed docs/benchmarks.md")
    if results.complete:
        PAGE.with_suffix(".svg").write_text(chart.svg(results), encoding="utf-8")
        print("Refreshed docs/benchmarks.svg")
    return 0


if __name__ == "__main__":
    run_main(main)
