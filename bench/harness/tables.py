"""The results as Markdown. Rows and columns that were not measured are left out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from . import fleet, large_site, record_size
from .cost import LONE_CALLS, VARIANTS
from .faults import OUTAGE_SECONDS
from .ids import CLOUDS
from .proxies import PEERS, PROXIES
from .results import Results
from .stores import STORES
from .targets import GROWTHS, verdicts

SUBJECTS = {name: name for name in ("csimux", "csimux-file", *PEERS, "direct")}
SUBJECTS["csimux-file"] = "csimux, ledger file"
SIZES = {"small": "smaller", "large": "larger"}
OUTCOMES = {"met": "met", "tied": "**tied**", "missed": "**missed**", "shown": "no target"}

FAULT_ROWS = (
    ("Active replica killed: failed calls of 100", "faults/kill", "failed"),
    ("… longest call, ms", "faults/kill", "longest_ms"),
    ("Active replica frozen: failed calls of 250", "faults/freeze", "failed"),
    ("… longest call, ms", "faults/freeze", "longest_ms"),
    ("… re-attaches that fail as it wakes", "faults/freeze", "refused"),
    ("… re-attaches told OK, then undone", "faults/freeze", "pulled"),
    (f"All replicas gone for {OUTAGE_SECONDS} s: failed calls of 300", "faults/outage", "failed"),
    ("… longest call, ms", "faults/outage", "longest_ms"),
    ("Active replica passes Probe only: failed calls of 100", "faults/sick", "failed"),
    ("100 identical detaches: upstream calls", "faults/storm", "upstream"),
    ("… failed calls", "faults/storm", "failed"),
)
MEMORY_ROWS = (
    ("idle", "memory/resident", "idle_mib"),
    ("peak with 1,000 busy connections", "memory/resident", "busy_mib"),
)
LEDGER_ROWS = (
    ("The record, KiB", "ledger/lone", "record_kib"),
    ("The store's own write time, ms", "ledger/lone", "write_ms"),
    ("Added to a lone call, ms", "ledger/lone", "added_ms"),
    ("… in write times, if another front wrote last", "ledger/lone", "added_writes_after_another"),
)
FRONTS_ROWS = (
    ("… store requests per call", "scaling/fronts", "requests"),
    ("… median ms added to a call", "scaling/fronts", "added_ms"),
    ("… failed calls", "scaling/fronts", "failed"),
)
LOADED_ROWS = (
    ("Failed calls", "frozen/loaded", "failed"),
    ("Longest call, ms", "frozen/loaded", "longest_ms"),
)


def _fleet_rows() -> Iterator[tuple[str, str, str]]:
    for fault, words in fleet.FAULTS.items():
        event = "kill" if fault in fleet.KILLS else "thaw"
        yield f"{words.capitalize()}: calls then in flight", f"fleet/{fault}", "caught"
        yield "… disks pulled", f"fleet/{fault}", "pulled"
        yield "… disks leaked", f"fleet/{fault}", "leaked"
        yield f"… seconds from the {event} until all can move", f"fleet/{fault}", "seconds"


def _site_rows() -> Iterator[tuple[str, str, str]]:
    def titled(words: str) -> str:
        return words[0].upper() + words[1:]

    def others(case: str) -> Iterator[tuple[str, str, str]]:
        yield "… attaches of other volumes that succeed", case, "others_succeeded"
        yield "… that fail", case, "others_failed"
        yield "… seconds that the slowest took", case, "others_seconds"

    for case, words in large_site.FREEZES.items():
        yield f"{titled(words)}: detaches that the driver had by then", case, "caught"
        yield "… seconds until all have succeeded, or the run gives up", case, "seconds"
        yield "… detaches left then", case, "unfinished"
        yield from others(case)
    for case, words in large_site.BURSTS.items():
        yield f"{titled(words)}: seconds until done, or the run gives up", case, "seconds"
        yield "… volumes left then", case, "unfinished"
        yield "… failed calls", case, "failed"
    yield f"{titled(large_site.DEAD_NODES)}: tries that fail", "dead-nodes", "failed"
    yield from others("dead-nodes")


def _record_rows() -> Iterator[tuple[str, str, str]]:
    for cloud, ids in CLOUDS.items():
        yield f"{ids.name} ids: median write, KiB", f"site/record-{cloud}", "median_kib"
        yield "… largest write, KiB", f"site/record-{cloud}", "largest_kib"
        yield "… writes for each call", f"site/record-{cloud}", "writes"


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
    def compare(
        title: str, rows: Iterable[tuple[str, str, str]], columns: Mapping[str, str] = SUBJECTS
    ) -> str:
        cells = [
            [label, *(results.figure(f"{case}/{subject}", metric) for subject in columns)]
            for label, case, metric in rows
        ]
        return _table(title, ["", *columns.values()], cells)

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
    yield compare(f"A fleet, with {fleet.VOLUMES} volumes on the move", _fleet_rows())
    yield compare("One front, with no retries", FAULT_ROWS)
    yield compare("The shared ledger", LEDGER_ROWS, STORES)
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
    cpu = [(f"{words}: CPU µs", f"scaling/{pair}", "cpu_us") for pair, words in GROWTHS.items()]
    yield compare("csimux's cost for each call or fence as it grows", [*cpu, *FRONTS_ROWS], SIZES)
    yield compare("csimux on a loaded machine", LOADED_ROWS)
    for kind, name in STORES.items():
        rows = [
            [label, *(results.figure(f"site/{case}/{kind}", who + metric) for who in ("", "alone_"))]
            for label, case, metric in _site_rows()
        ]
        yield _table(f"A large site, with the ledger in {name}", ["", "csimux", "driver alone"], rows)
    yield compare(f"The record at {record_size.RATE} calls a second", _record_rows(), STORES)


def markdown(results: Results) -> str:
    conditions = "".join(f"- {name}: {value}\n" for name, value in results.conditions.items())
    errors = "".join(f"- {error}\n" for error in results.errors)
    parts = [conditions, *_tables(results), errors and f"### Cases that went wrong\n\n{errors}"]
    return "\n".join(part for part in parts if part)
