"""The results as Markdown. Rows and columns that were not measured are left out."""

from collections.abc import Iterable, Iterator, Sequence

from . import fleet
from .cost import VARIANTS
from .faults import OUTAGE_SECONDS
from .proxies import PEERS
from .results import Results
from .stores import STORES
from .targets import Verdict, verdicts

SUBJECTS = {"csimux": "csimux", "csimux-file": "csimux, ledger file"} | {name: name for name in PEERS}

FAULT_ROWS = (
    ("Replica killed: failed calls of 100", "faults/kill", "failed"),
    ("Replica frozen: failed calls of 250", "faults/freeze", "failed"),
    ("… longest call, ms", "faults/freeze", "longest_ms"),
    ("… re-attaches that fail", "faults/freeze", "refused"),
    ("… re-attaches told OK, then undone", "faults/freeze", "pulled"),
    (f"All gone for {OUTAGE_SECONDS} s: failed calls of 300", "faults/outage", "failed"),
    ("Replica passes Probe only: failed calls of 100", "faults/sick", "failed"),
    ("100 identical detaches: calls sent", "faults/storm", "upstream"),
)
COST_ROWS = (
    *((f"CPU µs per call, {each.words}", f"cost/{key}", "cpu_us") for key, each in VARIANTS.items()),
    ("MiB, idle", "memory/resident", "idle_mib"),
    ("MiB, 1,000 connections", "memory/resident", "busy_mib"),
)


def _fleet_rows() -> Iterator[tuple[str, str, str]]:
    for fault, words in fleet.FAULTS.items():
        yield f"{words.capitalize()}: disks pulled", f"fleet/{fault}", "pulled"
        yield "… leaked", f"fleet/{fault}", "leaked"
        yield "… seconds until all can move", f"fleet/{fault}", "seconds"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A row is a label and its cells, with None for what was not measured."""
    rows = [row for row in rows if any(cell is not None for cell in row[1:])]
    if not rows:
        return ""
    kept = [i for i in range(len(header)) if any(row[i] is not None for row in rows)]
    lines = [" | ".join("" if row[i] is None else str(row[i]) for i in kept) for row in (header, *rows)]
    head, *body = (f"| {line} |\n" for line in lines)
    return f"### {title}\n\n{head}{'|---' * len(kept)}|\n{''.join(body)}"


def _judged(title: str, found: Iterable[Verdict], columns: dict[str | None, str]) -> str:
    """A column for each store, or one for the verdicts that have none."""
    rows: dict[tuple[str, str], dict[str | None, str]] = {}
    for each in found:
        if each.store in columns:
            mark = "" if each.outcome == "met" else f", **{each.outcome}**"
            rows.setdefault((each.what, each.target), {})[each.store] = each.measured + mark
    cells = [[*key, *map(row.get, columns)] for key, row in rows.items()]
    return _table(title, ["", "Target", *columns.values()], cells)


def _tables(results: Results) -> Iterator[str]:
    def compare(title: str, rows: Iterable[tuple[str, str, str]]) -> str:
        cells = [
            [label, *(results.figure(f"{case}/{subject}", metric) for subject in SUBJECTS)]
            for label, case, metric in rows
        ]
        return _table(title, ["", *SUBJECTS.values()], cells)

    found = list(verdicts(results))
    yield _judged("A large site, and its shared ledger", found, dict(STORES.items()))
    yield compare(f"A fleet, with {fleet.VOLUMES} volumes on the move", _fleet_rows())
    yield compare("One front, with no retries", FAULT_ROWS)
    yield compare("Cost", COST_ROWS)
    yield _judged("Other targets", found, {None: "Measured"})


def markdown(results: Results) -> str:
    conditions = "".join(f"- {name}: {value}\n" for name, value in results.conditions.items())
    errors = "".join(f"- {error}\n" for error in results.errors)
    parts = [conditions, *_tables(results), errors and f"### Cases that went wrong\n\n{errors}"]
    return "\n".join(part for part in parts if part)
