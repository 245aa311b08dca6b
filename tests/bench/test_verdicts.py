"""How what was measured is judged and printed."""
import pytest

from bench.harness import benchmark, fleet, publish, stores, tables, targets
from bench.harness.cloud import Operation
from bench.harness.proxies import PEERS
from bench.harness.results import Results
from bench.harness.rig import Failure


def printed_verdict(metric, csimux):
    """Against peers that all measure 100."""
    results = Results({})
    for name, value in {"csimux": csimux, **dict.fromkeys(PEERS, 100)}.items():
        results.add(f"memory/resident/{name}", {metric: value})
    [row] = [line for line in tables.markdown(results).splitlines() if line.startswith("| Memory")]
    return row.split("**")[1] if "**" in row else "met"


@pytest.mark.parametrize("csimux, verdict", [
    (99, "met"), (99.6, "tied"), (100, "tied"), (100.4, "tied"), (101, "missed")])
def test_a_ratio_that_prints_as_one_does_not_beat_a_peer(csimux, verdict):
    assert printed_verdict("busy_mib", csimux) == verdict


@pytest.mark.parametrize("csimux, verdict", [(49, "met"), (50, "met"), (50.1, "missed")])
def test_a_target_of_at_most_is_met_at_its_limit(csimux, verdict):
    assert printed_verdict("idle_mib", csimux) == verdict


def judged(case, *rounds):
    results = Results({})
    for metrics in rounds:
        results.add(case, metrics)
    return [(each.measured, each.outcome) for each in targets.verdicts(results)]


def test_one_round_that_harms_a_disk_misses_the_target():
    clean = {"pulled": 0, "leaked": 0}
    assert judged("fleet/freeze/csimux", clean, clean, clean) == [("0", "met")] * 2
    assert judged("fleet/freeze/csimux", clean, clean | {"leaked": 1}, clean) == [("0", "met"), ("1", "missed")]


def test_volumes_that_never_moved_make_the_time_a_lower_bound():
    assert judged("fleet/front/csimux", {"seconds": 15, "stuck": 1}) == [("15 s or more", "missed")]


@pytest.mark.parametrize("gap, verdict", [(4.9, "missed"), (5, "met"), (15, "met")])
def test_a_target_of_at_least_is_missed_from_below(gap, verdict):
    assert judged("ledger/idle/nomad", {"gap_seconds": gap})[0][1] == verdict


@pytest.mark.parametrize("case, metrics, verdicts", [
    ("zone-ebs", {"seconds": 44, "alone_seconds": 40, "failed": 0, "unfinished": 0},
     [("1.10×", "met"), ("0", "met")]),
    ("zone-azure", {"seconds": 45, "alone_seconds": 40, "failed": 1, "unfinished": 0},
     [("1.12×", "missed"), ("1", "missed")]),
    ("creates", {"seconds": 20, "alone_seconds": 20, "unfinished": 1}, [("1× or more", "missed")]),
    ("lost-machine", {"seconds": 13, "alone_seconds": 10, "others_failed": 0, "others_seconds": 15,
                      "alone_others_seconds": 10}, [("3 s", "met"), ("5 s", "missed"), ("0", "met")]),
    ("dead-nodes", {"failed": 400, "others_failed": 1}, [("1", "missed")]),
    ("record-azure", {"median_kib": 1, "largest_kib": 5}, [("5 KiB", "missed")])])
def test_a_large_site_is_judged_beside_the_driver_alone(case, metrics, verdicts):
    assert judged(f"site/{case}/kubernetes", metrics) == verdicts


def test_a_run_replaces_only_the_results():
    def published(page, percent):
        results = Results({})
        results.add("idle/cpu/csimux", {"percent": percent})
        return publish.refreshed(page, results)

    page = publish.PAGE.read_text()
    first = published(page, 771)
    assert "771%, **missed**" in first and first.endswith(page.split(publish.END)[1])
    assert published(first, 772) == first.replace("771%", "772%")


def test_the_journal_shows_harm_by_its_sequence_and_not_its_order():
    journal = [Operation.parse(line) for line in (
        "11.9 a detach pulled node-1 OK 2 -",
        "10.6 b attach pulled node-1 OK 1 node-1",
        "10.2 b detach leaked node-1 OK 1 -",
        "11.9 a attach leaked node-1 OK 2 node-1",
        "11.4 a attach sound node-1 OK 2 node-1",
        "10.1 b detach sound node-1 OK 1 -")]
    told = {"pulled": "attach", "leaked": "detach", "sound": "attach", "never-done": "attach"}
    # The last call took replica a 0.4 s, so it began at 11.
    assert fleet.judge(journal, told, since=10) == {
        "pulled": 2, "leaked": 1, "seconds": pytest.approx(1)}


def test_a_server_that_cannot_be_had_is_named_and_gets_no_figure(monkeypatch):
    def absent(kind):
        raise Failure("there is none")

    monkeypatch.setattr(stores, "find_programs", absent)
    results = Results({})
    benchmark.measure_beside("kubernetes", results)
    assert (tables.markdown(results), results.errors) == (
        "- Not measured, as Kubernetes could not be run here: "
        "`ledger/burst`, `ledger/idle`, `ledger/lone`, `site/creates`, `site/dead-nodes`, "
        "`site/frozen-replica`, `site/large-zone`, `site/lost-machine`, `site/zone-azure`, `site/zone-ebs`\n", [])
