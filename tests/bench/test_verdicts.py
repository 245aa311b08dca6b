"""How a measured ratio is judged and printed."""
import pytest

from bench.harness import tables
from bench.harness.proxies import PEERS
from bench.harness.results import Results


def printed_verdict(metric, csimux):
    """Against peers that all measure 100."""
    results = Results({}, complete=False)
    for name, value in {"csimux": csimux, **dict.fromkeys(PEERS, 100)}.items():
        results.add(f"memory/resident/{name}", {metric: value})
    [row] = [line for line in tables.markdown(results).splitlines() if line.startswith("| Memory")]
    return row.split("|")[-2].strip(" *")


@pytest.mark.parametrize("csimux, verdict", [
    (99, "met"), (99.6, "tied"), (100, "tied"), (100.4, "tied"), (101, "missed")])
def test_a_ratio_that_prints_as_one_does_not_beat_a_peer(csimux, verdict):
    assert printed_verdict("busy_mib", csimux) == verdict


@pytest.mark.parametrize("csimux, verdict", [(49, "met"), (50, "met"), (50.1, "missed")])
def test_a_target_of_at_most_is_met_at_its_limit(csimux, verdict):
    assert printed_verdict("idle_mib", csimux) == verdict
