"""Prints what faults.py measured as the table of docs/nomad.md. Exits 1 if a layout misses its bar."""

import json
import os
import sys
from pathlib import Path

RESULTS = Path(__file__).resolve().parents[2] / os.environ.get("CSIMUX_BUILD", "build") / "nomad-results"
ROWS = {
    "driver_crashes": "The driver crashes, and Nomad restarts it | the volume is free",
    "driver_stays_down": "The driver dies and stays down | the volume is free",
    "driver_freezes": "The driver freezes | the volume is free",
    "driver_freezes_in_a_detach": "It freezes in a detach, and the job returns to that node | the job runs",
    "node_freezes": "Its whole node freezes in a detach, and later thaws | the volume is free",
    "node_is_lost": "Its whole node is lost in a detach | the job runs elsewhere",
    "node_drains": "Its node is drained | the job runs elsewhere",
    "rollout_in_a_slow_detach": "Its allocation is replaced, as in a rollout, during a 40 s detach | the volume is free",
}
WAITS_FOR_PROOF = {"driver_freezes_in_a_detach"}
# Seconds by which each may trail the driver alone. The full one's second is for noise.
ALLOWANCE = {"small": 5, "full": 1}


def cell(outcome, for_proof):
    harms = [f", **disk {harm}**" for harm in ("pulled", "leaked") if outcome[harm]]
    return f"{outcome['seconds']:.1f} s{' †' * for_proof}{''.join(harms)}"


def main():
    misses = []
    print("| Fault | Until | Driver alone | Small | Full |\n|---|---|---|---|---|")
    for row, words in ROWS.items():
        found = {layout: json.loads((RESULTS / f"{row}.{layout}.json").read_text())
                 for layout in ("alone", *ALLOWANCE)}
        cells = [cell(outcome, row in WAITS_FOR_PROOF and layout != "alone") for layout, outcome in found.items()]
        print(f"| {words} | {' | '.join(cells)} |")
        if found["alone"]["back"]:
            waits = [f"waits, and says so; {found[layout]['back']:.1f} s after a purge" for layout in ALLOWANCE]
            print(f"| The job then returns to the first node | the job runs | {found['alone']['back']:.1f} s | "
                  f"{' | '.join(waits)} |")
        misses += [f"{row}: {layout} is over {allowance} s slower than the driver alone"
                   for layout, allowance in ALLOWANCE.items()
                   if row not in WAITS_FOR_PROOF and found[layout]["seconds"] > found["alone"]["seconds"] + allowance]
    print("\n† includes a wait for proof")
    return "\n".join(misses) or None


if __name__ == "__main__":
    sys.exit(main())
