"""The results as one SVG: a small bar chart for each figure that the proxies share."""

from collections.abc import Iterator
from html import escape

from .cost import VARIANTS
from .proxies import PROXIES
from .results import Figure, Results, short

COLUMNS = 3
PANEL_WIDTH, PANEL_HEIGHT = 300, 128
MARGIN, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 16, 62, 175, 22

Panel = tuple[str, dict[str, Figure | None]]


def _panels(results: Results) -> Iterator[Panel]:
    def figures(case: str, metric: str) -> dict[str, Figure | None]:
        return {name: results.figure(f"{case}/{name}", metric) for name in PROXIES}

    for key, variant in VARIANTS.items():
        yield f"CPU µs: {variant.words.partition(', with')[0]}", figures(f"cost/{key}", "cpu_us")
    added = {name: results.added_latency("cycle-1x1", name) for name in PROXIES}
    yield "Added µs: attach and detach, 1 × 1", added
    yield "MiB resident: idle", figures("memory/resident", "idle_mib")
    yield "MiB resident: 1,000 connections", figures("memory/resident", "busy_mib")


def _draw(title: str, figures: dict[str, Figure]) -> Iterator[str]:
    scale = BAR_WIDTH / max(1e-9, *(figure.high for figure in figures.values()))
    yield f'<text y="12" font-weight="bold">{escape(title)}</text>'
    for row, (name, figure) in enumerate(figures.items()):
        y = 22 + row * ROW_HEIGHT
        bar, low, high = (max(0, v) * scale for v in (figure.median, figure.low, figure.high))
        colour = "#2a78d6" if name == "csimux" else "#b8bec6"
        yield (
            f'<g transform="translate({LABEL_WIDTH} {y})">'
            f'<text x="-6" y="12" text-anchor="end">{name}</text>'
            f'<rect width="{bar:.1f}" height="16" fill="{colour}"/>'
            f'<path d="M{low:.1f} 8H{high:.1f}" stroke="#1f2328"/>'
            f'<text x="{high + 5:.1f}" y="12">{short(figure.median)}</text></g>'
        )


def svg(results: Results) -> str:
    drawn = [
        "\n".join(_draw(title, measured))
        for title, figures in _panels(results)
        if (measured := {name: figure for name, figure in figures.items() if figure})
    ]
    width = COLUMNS * PANEL_WIDTH + MARGIN
    height = -(-len(drawn) // COLUMNS) * PANEL_HEIGHT + 2 * MARGIN + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">',
        "<title>The cost of csimux and its peers</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, panel in enumerate(drawn):
        row, column = divmod(index, COLUMNS)
        place = f"{MARGIN + column * PANEL_WIDTH} {MARGIN + row * PANEL_HEIGHT}"
        lines.append(f'<g transform="translate({place})">\n{panel}\n</g>')
    caption = "Shorter is better. Bars are medians; lines span the lowest and highest round."
    lines.append(f'<text x="{MARGIN}" y="{height - MARGIN}" fill="#59636e">{caption}</text>')
    return "\n".join([*lines, "</svg>\n"])
