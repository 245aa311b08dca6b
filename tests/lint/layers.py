"""Usage: layers.py [ROOT]. Prints each breach of the layering rules, and fails if there is one."""
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

# From the bottom up. A folder of proxy/ may include itself and those before it.
LAYERS = ["base", "wire", "net", "config", "store", "core", "report", "cli"]
LARGEST_CIRCLE = 3
PRIVATE_TO_ROUTING = Path("routing/internal.h")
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


def layer(path):
    """Its height, or None outside the layers."""
    in_a_layer = path.parts[0] == "proxy" and path.parts[1] in LAYERS
    return LAYERS.index(path.parts[1]) if in_a_layer else None


def objection(source, header):
    if source.parts[0] == "routing":
        return "routing/ may not depend on proxy/" if header.parts[0] == "proxy" else None
    if header == PRIVATE_TO_ROUTING:
        return "only routing/ may do that; use routing/router.h"
    if None not in (layer(source), layer(header)) and layer(header) > layer(source):
        return f"{header.parts[1]}/ is a layer above {source.parts[1]}/"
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


def breaches(root):
    uses = defaultdict(set)
    for source in sources(root):
        for number, header in includes(root, source):
            if reason := objection(source, header):
                yield f"{source}:{number}: includes {header}: {reason}"
            if source.parts[0] == header.parts[0] == "proxy":
                uses[str(source.with_suffix(""))].add(str(header.with_suffix("")))
        if source.parts[0] == "proxy":
            if layer(source) is None:
                yield f"{source}: is in none of the layers: {', '.join(LAYERS)}"
            if source.name != "main.c" and not (root / source.with_suffix(".h")).exists():
                yield f"{source}: has no header of its own"
    for circle in circles(uses):
        if len(circle) > LARGEST_CIRCLE:
            yield (f"{len(circle)} modules include each other in a circle, and {LARGEST_CIRCLE} "
                   f"is the most allowed: {', '.join(circle)}")


if __name__ == "__main__":
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    if not (root / "proxy").is_dir():
        sys.exit(f"{root} has no proxy/ to check")
    sys.exit("\n".join(breaches(root)) or 0)
