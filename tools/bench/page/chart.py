"""The page's one chart: our speed over each peer's, on a scale of powers of two."""

import html
import math

from page.measures import BARS
from page.results import TIMES, Results, number

WIDTH = 820
NAME_WIDTH = 320
VALUE_WIDTH = 70
TOP = 44
LINE_HEIGHT = 26
INK, GRID, AHEAD, BEHIND = "#1c2128", "#d9dde3", "#1f6fd0", "#d9822b"
TITLE = "stowtable's speed over each peer's; a black mark is the target"


def text(x: float, y: float, words: str, anchor: str) -> str:
    return (
        f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">'
        f"{html.escape(words)}</text>"
    )


def upright(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    return (
        f'<path d="M{x:.1f} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'
    )


def chart(results: Results) -> str:
    bars = [(name, results.verdict(ref)) for name, ref in BARS]
    ratios = [r for _, v in bars for r in (v["value"], v.get("at_least", 1))]
    least = min(-1, math.floor(math.log2(min(ratios))))
    most = max(1, math.ceil(math.log2(max(ratios))))
    bottom = TOP + len(bars) * LINE_HEIGHT

    def place(ratio: float) -> float:
        share = (math.log2(ratio) - least) / (most - least)
        return NAME_WIDTH + share * (WIDTH - NAME_WIDTH - VALUE_WIDTH)

    shapes = [text(WIDTH / 2, 24, TITLE, "middle")]
    for power in range(least, most + 1):
        x = place(2.0**power)
        label = f"{2**power}{TIMES}" if power >= 0 else f"1/{2**-power}"
        shapes += [
            upright(x, TOP, bottom, INK if power == 0 else GRID),
            text(x, bottom + 18, label, "middle"),
        ]
    for line, (name, verdict) in enumerate(bars):
        y = TOP + line * LINE_HEIGHT
        left, right = sorted([place(1), place(verdict["value"])])
        colour = AHEAD if verdict["value"] >= 1 else BEHIND
        shapes += [
            text(NAME_WIDTH - 12, y + 17, name, "end"),
            f'<rect x="{left:.1f}" y="{y + 5}" width="{right - left:.1f}"'
            f' height="16" fill="{colour}"/>',
            text(WIDTH - 12, y + 17, number(verdict["value"]) + TIMES, "end"),
        ]
        if "at_least" in verdict:
            shapes.append(upright(place(verdict["at_least"]), y + 2, y + 24, INK, 3))
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg"'
            f' viewBox="0 0 {WIDTH} {bottom + 32}"'
            f' font-family="sans-serif" font-size="12" fill="{INK}">',
            f"<title>{html.escape(TITLE)}</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
