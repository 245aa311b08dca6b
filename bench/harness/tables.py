"""The results as Markdown. Rows and columns that were not measured are left out."""

from collections.abc import Iterator, Sequence

from .cost import LONE_CALLS, VARIANTS
from .faults import OUTAGE_SECONDS
from .proxies import PEERS, PROXIES
from .results import Results
from .scaling import PAIRS
from .targets import verdicts

SUBJECTS = ("csimux", "csimux-file", *PEERS, "direct")
OUTCOMES = {"met": "met", "tied": "**tied**", "missed": "**missed**"}

FAULT_ROWS = (
    ("Active replica killed: failed calls of 100", "faults/kill", "failed"),
    ("… longest call, ms", "faults/kill", "longest_ms"),
    ("Active replica frozen: failed calls of 250", "faults/freeze", "failed"),
    ("… longest call, ms", "faults/freeze", "longest_ms"),
    ("… re-attaches that fail as it wakes", "faults/freeze", "refused"),
    ("… re-attaches told OK, then undone", "faults/freeze", "pulled"),
    (f"All replicas gone for {OUTAGE_SECONDS} s: failed calls of 300", "faults/outage", "failed"),
    ("… longest call, ms", "faults/outage", "longest_ms"),
    ("100 identical detaches: upstream calls", "faults/storm", "upstream"),
    ("… failed calls", "faults/storm", "failed"),
)
MEMORY_ROWS = (
    ("idle", "memory/resident", "idle_mib"),
    ("peak with 1,000 busy connections", "memory/resident", "busy_mib"),
)
SINGLE_ROWS = (
    ("Idle with three replicas, % of a core", "idle/cpu", "percent"),
    ("A kill with 30 calls in flight, ms beyond the replayed call", "replay/kill", "extra_ms"),
)


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A row is a label and its cells, with None for what was not measured."""
    rows = [row for row in rows if any(cell is not None for cell in row[1:])]
    if not rows:
        return ""
    kept = [i for i in range(len(header)) if any(row[i] is not None for row in rows)]
    cells = [["" if row[i] is None else str(row[i]) for i in kept] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in cells)
    return f"### {title}\n\n" + "".join(lines)


def _tables(results: Results) -> Iterator[str]:
    def compare(title: str, rows: Sequence[tuple[str, str, str]]) -> str:
        cells = [
            [label, *(results.figure(f"{case}/{subject}", metric) for subject in SUBJECTS)]
            for label, case, metric in rows
        ]
        return _table(title, ["", *SUBJECTS], cells)

    def by_variant(section: str, metric: str) -> list[tuple[str, str, str]]:
        return [(each.words, f"{section}/{key}", metric) for key, each in VARIANTS.items()]

    yield _table(
        "Targets",
        ["", "target", "measured", "verdict"],
        [
            [each.what, each.target, each.measured, OUTCOMES[each.outcome]]
            for each in verdicts(results)
        ],
    )
    yield compare("Faults", FAULT_ROWS)
    yield compare("CPU per call, µs (direct: the replica's own)", by_variant("cost", "cpu_us"))
    yield compare("Thousands of calls a second", by_variant("cost", "thousands_per_second"))
    yield _table(
        "Median latency added, µs",
        ["", *PROXIES, "to a direct call of"],
        [
            [
                VARIANTS[variant].words,
                *(results.added_latency(variant, name) for name in PROXIES),
                results.figure(f"cost/{variant}/direct", "median_us"),
            ]
            for variant in LONE_CALLS
        ],
    )
    yield compare("CPU per call with mutual TLS to the replica, µs", by_variant("tls", "cpu_us"))
    yield compare("Resident memory, MiB", MEMORY_ROWS)
    yield _table(
        "csimux's CPU for each call or fence as the load grows, µs",
        ["", "smaller", "larger"],
        [
            [
                pair.words,
                results.figure(f"scaling/{name}/small", "cpu_us"),
                results.figure(f"scaling/{name}/large", "cpu_us"),
            ]
            for name, pair in PAIRS.items()
        ],
    )
    yield compare("csimux at its default settings", SINGLE_ROWS)


def markdown(results: Results) -> str:
    conditions = "".join(f"- {name}: {value}\n" for name, value in results.conditions.items())
    errors = "".join(f"- {error}\n" for error in results.errors)
    parts = [conditions, *_tables(results), errors and f"### Cases that went wrong\n\n{errors}"]
    return "\n".join(part for part in parts if part)
