#!/usr/bin/env python3
"""Fills the performance page, its chart and the README from the benchmark's JSON."""

import argparse
import json
import sys
from pathlib import Path

from page import blocks
from page.chart import chart
from page.results import Results

ROOT = Path(__file__).resolve().parents[2]


def filled(path: Path, contents: dict[str, str]) -> str:
    """The file's text, with new contents between each pair of markers."""
    text = path.read_text(encoding="utf-8")
    for name, content in contents.items():
        begin = f"<!-- begin {name}: written by tools/bench/publish.py -->"
        end = f"<!-- end {name} -->"
        head, _, rest = text.partition(begin)
        _, found, tail = rest.partition(end)
        if not found:
            raise ValueError(f"{path} lacks the line {begin} or, after it, {end}")
        text = f"{head}{begin}\n\n{content}\n\n{end}{tail}"
    return text


def publish(report: Path, page: Path, readme: Path) -> None:
    results = Results(json.loads(report.read_text(encoding="utf-8")))
    chart_path = page.with_suffix(".svg")
    page_blocks = {
        "summary": blocks.summary(results, chart_path.name),
        "peers": blocks.peers(results),
        "other targets": blocks.other_targets(results),
        "machine": blocks.machine(results),
    }
    # All are made before any is written, so that a refusal changes nothing.
    texts = {
        page: filled(page, page_blocks),
        chart_path: chart(results),
        readme: filled(readme, {"headlines": blocks.headlines(results)}),
    }
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="written by tools/dev bench --json")
    parser.add_argument(
        "--page",
        type=Path,
        default=ROOT / "docs" / "performance.md",
        help="the chart goes beside it, as .svg",
    )
    parser.add_argument("--readme", type=Path, default=ROOT / "README.md")
    args = parser.parse_args()
    try:
        publish(args.report, args.page, args.readme)
    except KeyError as error:
        sys.exit(f"publish.py: {args.report} is no benchmark report: it lacks {error}")
    except (OSError, ValueError) as error:
        sys.exit(f"publish.py: cannot publish {args.report}: {error}")


if __name__ == "__main__":
    main()
