#!/usr/bin/env python3
"""Draws the chart and rewrites the figures of a page from the benchmark's JSON."""

import argparse
import html
import json
import math
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
BEGIN = "<!-- begin figures: written by tools/bench/publish.py -->"
END = "<!-- end figures -->"
OURS = "stowtable"
LIMIT = "gather limit"

# The chart's panels, two to a row.
CHARTED = [
    "Find, 16 floats, uniform",
    "Find, 16 floats, Zipf",
    "Write, uniform",
    "Write, Zipf",
    "Find, budget of a tenth, Zipf",
    "Find, string keys, uniform",
    "Find in a snapshot, uniform",
    "Scan in key order",
]
PANEL_WIDTH = 470
NAME_WIDTH = 215
BAR_WIDTH = 200
LINE_HEIGHT = 22
COLOURS = {OURS: "#1f6fd0", LIMIT: "#d9dde3"}
PEER_COLOUR = "#98a2b0"


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    if value == 0:
        return "0"
    decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def figures_of(report: Json) -> list[Json]:
    return [f for group in report["groups"].values() for f in group["figures"]]


def svg_text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{html.escape(text)}</text>'


def panel(figure: Json, left: int, top: int) -> list[str]:
    """Bars for the medians, each with a line from its worst round to its best."""
    title = f"{figure['title']} ({figure['unit']})"
    shapes = [svg_text(left + 10, top + 16, title, ' font-weight="bold"')]
    scale = BAR_WIDTH / max(max(s["samples"]) for s in figure["series"])
    x = left + NAME_WIDTH
    for line, series in enumerate(figure["series"], start=1):
        y = top + line * LINE_HEIGHT + 4
        low, high = min(series["samples"]) * scale, max(series["samples"]) * scale
        colour = COLOURS.get(series["name"], PEER_COLOUR)
        shapes += [
            svg_text(x - 6, y + 12, series["name"], ' text-anchor="end"'),
            (
                f'<rect x="{x}" y="{y}" width="{series["median"] * scale:.1f}"'
                f' height="16" fill="{colour}"/>'
            ),
            f'<path d="M{x + low:.1f} {y + 8}H{x + high:.1f}" stroke="#1c2128"/>',
            svg_text(x + high + 5, y + 12, number(series["median"])),
        ]
    return shapes


def chart(report: Json) -> str:
    by_title = {figure["title"]: figure for figure in figures_of(report)}
    figures = [by_title[title] for title in CHARTED if title in by_title]
    shapes: list[str] = []
    top = 8
    for first in range(0, len(figures), 2):
        pair = figures[first : first + 2]
        for column, figure in enumerate(pair):
            shapes += panel(figure, column * PANEL_WIDTH, top)
        top += (2 + max(len(figure["series"]) for figure in pair)) * LINE_HEIGHT
    return "\n".join(
        [
            (
                '<svg xmlns="http://www.w3.org/2000/svg"'
                f' viewBox="0 0 {2 * PANEL_WIDTH} {top}"'
                ' font-family="sans-serif" font-size="12" fill="#1c2128">'
            ),
            "<title>stowtable and its peers; longer bars are faster</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def series_text(series: Json) -> str:
    text = f"{series['name']}: {number(series['median'])}"
    low, high = number(min(series["samples"])), number(max(series["samples"]))
    return text if low == high else f"{text} ({low} to {high})"


def verdict_text(verdict: Json) -> str:
    times = "\N{MULTIPLICATION SIGN}" if verdict["is_ratio"] else ""
    text = f"{verdict['label']}: {number(verdict['value'])}{times}"
    if "met" not in verdict:
        return text
    side = "least" if "at_least" in verdict else "most"
    outcome = "met" if verdict["met"] else "**not met**"
    return f"{text}, target at {side} {verdict['at_' + side]:.4g}{times}: {outcome}"


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["| " + " | ".join(cells) + " |" for cells in lines] + [""]


def group_section(name: str, group: Json) -> list[str]:
    equal = " --equal-writes" if group["equal_writes"] else ""
    rows = [
        [
            f"{figure['title']} ({figure['unit']})",
            "<br>".join(map(series_text, figure["series"])),
            "<br>".join(map(verdict_text, figure["verdicts"])),
        ]
        for figure in group["figures"]
    ]
    return [
        f"### {name}",
        "",
        f"`tools/dev bench --only {name} --rows {group['rows']}{equal}`",
        "",
        *table(["Measure", "Median (range)", "Ratios and targets"], rows),
    ]


def faster_peers(figure: Json) -> list[list[str]]:
    medians = {series["name"]: series["median"] for series in figure["series"]}
    if OURS not in medians or not figure["unit"].endswith("/s"):
        return []
    return [
        [figure["title"], name, number(median / medians[OURS])]
        for name, median in medians.items()
        if name != LIMIT and median > medians[OURS]
    ]


def figures_text(report: Json, chart_name: str) -> str:
    figures = figures_of(report)
    targets = [(f, v) for f in figures for v in f["verdicts"] if "met" in v]
    missed = [[f["title"], verdict_text(v)] for f, v in targets if not v["met"]]
    faster = [row for figure in figures for row in faster_peers(figure)]

    lines = [f"![Bar chart of the main measures below]({chart_name})", ""]
    lines += table(
        ["Measured on", ""], [list(fact) for fact in report["machine"].items()]
    )
    lines += [f"{len(targets) - len(missed)} of {len(targets)} targets are met.", ""]
    if missed:
        lines += table(["Target missed in", "Result"], missed)
    if faster:
        lines += table(["A peer is faster in", "Peer", "Times our rate"], faster)
    for name, group in report["groups"].items():
        lines += group_section(name, group)
    return "\n".join(lines)


def publish(report_path: Path, page: Path) -> None:
    report = json.loads(report_path.read_text(encoding="utf-8"))
    head, begin, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, tail = rest.partition(END)
    if not end:
        raise ValueError(f"{page} lacks the line {BEGIN} or, after it, {END}")
    chart_path = page.with_suffix(".svg")
    figures = figures_text(report, chart_path.name)
    chart_path.write_text(chart(report), encoding="utf-8")
    page.write_text(f"{head}{begin}\n\n{figures}\n{end}{tail}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="written by tools/dev bench --json")
    parser.add_argument(
        "--page", type=Path, default=PAGE, help="the chart goes beside it, as .svg"
    )
    args = parser.parse_args()
    try:
        publish(args.report, args.page)
    except KeyError as error:
        sys.exit(f"publish.py: {args.report} is no benchmark report: it lacks {error}")
    except (OSError, ValueError) as error:
        sys.exit(f"publish.py: cannot publish {args.report}: {error}")


if __name__ == "__main__":
    main()
