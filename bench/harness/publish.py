"""Copies the tables of the last full run into the manual."""

from . import tables
from .benchmark import OUTPUT
from .results import Results
from .rig import ROOT, Failure, run_main

PAGE = ROOT / "docs/benchmarks.md"
BEGIN, END = "<!-- begin: make bench-docs -->\n", "<!-- end: make bench-docs -->\n"


def refreshed(page: str, results: Results) -> str:
    before, _, rest = page.partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise Failure(f"{PAGE} has lost the comments that mark its results")
    return f"{before}{BEGIN}\n{tables.markdown(results)}\n{END}{after}"


def main() -> int:
    saved = OUTPUT / "full.json"
    if not saved.exists():
        raise Failure("there is no full run to publish; run `make bench` first")
    results = Results.load(saved)
    if results.errors:
        raise Failure(f"the last full run went wrong: {results.errors[0]}")
    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8"), results), encoding="utf-8")
    print("Refreshed docs/benchmarks.md")
    return 0


if __name__ == "__main__":
    run_main(main)
