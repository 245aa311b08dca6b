"""Usage: layers.py ROOT BUILD. Prints each breach of the layering rules, and fails if there is one.
BUILD has an object file for each source of proxy/ and routing/."""
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

# From the bottom up. A folder may include itself and those before it.
ORDERS = {
    Path("proxy"): ["base", "wire", "net", "config", "store", "core", "report", "inject", "cli"],
    Path("proxy/store"): ["state", "orchestrator", "audit"],
    Path("routing"): ["base", "replicas", "ledger", "calls", "repair"],
}
ROUTING = Path("routing")  # the files directly in it are above its rooms
RECORD = Path("routing/ledger/record.h")  # private, but a pure value that tests may take alone
LARGEST_INCLUDE_CIRCLE = 3
LARGEST_CALL_CIRCLE = 6
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def sources(root):
    return sorted(path.relative_to(root) for folder in ("proxy", "routing", "tests", "bench")
                  for path in (root / folder).rglob("*.[ch]"))


def includes(root, source):
    """Yields (line number, header), looking beside the source first as the compiler does."""
    for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            beside = source.parent / match[2]
            header = beside if match[1] == '"' and (root / beside).exists() else match[2]
            yield number, Path(os.path.normpath(header))


def height(path, parent):
    """Its place in the order of `parent`, or None if it has none."""
    if parent == path.parent == ROUTING:
        return len(ORDERS[parent])
    return next((place for place, name in enumerate(ORDERS[parent])
                 if parent / name in path.parents), None)


def is_hidden_from(source, header):
    is_private = header == RECORD or (ROUTING in header.parents and header.name == "private.h")
    is_tested = header == RECORD and source.parts[0] == "tests"
    return is_private and not is_tested and header.parent not in source.parents


def objection(source, header):
    if source.parts[0] == "routing" and header.parts[0] == "proxy":
        return "routing/ may not depend on proxy/"
    if is_hidden_from(source, header):
        return f"it is private to {header.parent}/"
    for parent, order in ORDERS.items():
        lower, upper = height(source, parent), height(header, parent)
        if None not in (lower, upper) and upper > lower:
            above = f"{order[upper]}/" if upper < len(order) else f"the top of {parent}/"
            return f"{above} is a layer above {order[lower]}/"
    return None


def reachable(uses, start):
    found, pending = {start}, [start]
    while pending:
        new = uses.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def circles(uses):
    """The strongly connected components: the groups in which each module reaches every other."""
    reach = {module: reachable(uses, module) for module in uses}
    return sorted({tuple(sorted(other for other in reached if module in reach.get(other, ())))
                   for module, reached in reach.items()})


def include_breaches(root):
    uses = defaultdict(set)
    for source in sources(root):
        for number, header in includes(root, source):
            if reason := objection(source, header):
                yield f"{source}:{number}: includes {header}: {reason}"
            if source.parts[0] == header.parts[0] == "proxy":
                uses[str(source.with_suffix(""))].add(str(header.with_suffix("")))
        for parent, order in ORDERS.items():
            if parent in source.parents and height(source, parent) is None:
                yield f"{source}: is in none of the layers: {', '.join(order)}"
        if source.parts[0] == "proxy":
            if source.name != "main.c" and not (root / source.with_suffix(".h")).exists():
                yield f"{source}: has no header of its own"
    for circle in circles(uses):
        if len(circle) > LARGEST_INCLUDE_CIRCLE:
            yield (f"{len(circle)} modules include each other in a circle, and "
                   f"{LARGEST_INCLUDE_CIRCLE} is the most allowed: {', '.join(circle)}")


def calls(objects):
    """For each source, those that define a symbol that it uses. A header can hide that, and a
    table of functions that is passed in rightly does not count."""
    wanted, home = defaultdict(set), {}
    for source, path in objects.items():
        listing = subprocess.run(["nm", "-P", "-g", path], stdout=subprocess.PIPE, text=True,
                                 check=True).stdout
        for symbol, kind, *_ in map(str.split, listing.splitlines()):
            if kind in "Uwv":
                wanted[source].add(symbol)
            else:
                home[symbol] = source
    return {source: {home[symbol] for symbol in symbols if symbol in home}
            for source, symbols in wanted.items()}


def call_breaches(root, build):
    # By the sources, since a build folder keeps the objects of files that have moved.
    objects = {source: build / source.with_suffix(".o") for source in sources(root)
               if source.suffix == ".c" and source.parts[0] in ("proxy", "routing")}
    if missing := [path for path in objects.values() if not path.exists()]:
        yield f"{missing[0]} has not been built"
        return
    for circle in circles(calls(objects)):
        names = ", ".join(map(str, circle))
        if len({source.parent for source in circle}) > 1:
            yield f"{len(circle)} files call each other in a circle across folders: {names}"
        elif len(circle) > LARGEST_CALL_CIRCLE:
            yield (f"{len(circle)} files call each other in a circle, and {LARGEST_CALL_CIRCLE} "
                   f"is the most allowed: {names}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    root, build = map(Path, sys.argv[1:])
    if not (root / "proxy").is_dir():
        sys.exit(f"{root} has no proxy/ to check")
    sys.exit("\n".join([*include_breaches(root), *call_breaches(root, build)]) or 0)
