"""Prints the results of test_faults.py as a table, and under it each target that they miss."""
import json

from faults import FREEZE, ROWS, front_restarts_during_a_freeze, node_lost_during_a_detach, pod_lost_during_an_attach
from harness.system import BUILD

LAYOUTS = ["alone", "small", "full"]
# Seconds by which a layout may trail the driver alone. Times within a second count as equal.
ALLOWANCE = {"small": 5, "full": 1}
LOST_ATTACH_LIMIT, THAW_LIMIT = 30, 10


def cell(result):
    if not result:
        return "not run"
    proof = f", {result['fenced']:.0f} s of it for proof" if result["fenced"] >= 1 else ""
    harm = "".join(f", **{each.replace('db', 'disk')}**" for each in result["harm"])
    return f"{result['seconds']:.1f} s{proof}{harm}"


def back_cell(result):
    if not result:
        return "not run"
    seconds = f"{result['back']:.1f} s"
    return seconds if result["layout"] == "alone" else f"waits, and says so; {seconds} after the pod is deleted"


def misses(fault, results):
    """A run in which the driver alone did harm has no time to beat."""
    alone = results.get("alone")
    for layout in ALLOWANCE.keys() & results.keys():
        seconds, fenced = results[layout]["seconds"], results[layout]["fenced"]
        if alone and not alone["harm"] and seconds - fenced > alone["seconds"] + ALLOWANCE[layout]:
            yield f"{layout} trails the driver alone by {seconds - fenced - alone['seconds']:.1f} s"
        if fault is pod_lost_during_an_attach and seconds >= LOST_ATTACH_LIMIT:
            yield f"{layout} takes {LOST_ATTACH_LIMIT} s or more"
        if fault is front_restarts_during_a_freeze and seconds > FREEZE + THAW_LIMIT:
            yield f"{layout} takes over {THAW_LIMIT} s from the thaw"


def main():
    results = [json.loads(path.read_text()) for path in BUILD.glob("kubernetes-logs/*/result.json")]
    if not results:
        return
    rows = {fault: {each["layout"]: each for each in results if each["fault"] == fault.__name__} for fault in ROWS}
    print(f"\nWith the {' and '.join(sorted({each['attacher'] for each in results}))} attacher:\n")
    print("| Fault | The driver alone | Small | Full |\n|---|---|---|---|")
    for fault, row in rows.items():
        print(f"| {ROWS[fault]} | {' | '.join(cell(row.get(layout)) for layout in LAYOUTS)} |")
        if fault is node_lost_during_a_detach:
            print(f"| And then back to the first node | {' | '.join(back_cell(row.get(each)) for each in LAYOUTS)} |")
    missed = [f"Missed: {ROWS[fault]}: {miss}." for fault, row in rows.items() for miss in misses(fault, row)]
    print("", *missed or ["No target is missed."], sep="\n")


if __name__ == "__main__":
    main()
