"""The benchmark's JSON, and how its numbers are spelled."""

import math
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

OURS = "stowtable"
TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Ref:
    """A verdict, by its figure's title and its label.

    A ratio to the faster of two peers has one of two labels.
    """

    title: str
    label: str
    other_label: str = ""


class Results:
    def __init__(self, report: Json) -> None:
        self.machine: dict[str, str] = report["machine"]
        self.groups: dict[str, Json] = report["groups"]
        self.figures: dict[str, Json] = {
            figure["title"]: figure
            for group in self.groups.values()
            for figure in group["figures"]
        }
        sizes = {group["rows"] for group in self.groups.values()}
        if len(sizes) != 1:
            raise ValueError("its groups must all have run with one --rows")
        self.rows: int = sizes.pop()

    def skipped(self, group: str) -> list[str]:
        if group not in self.groups:
            raise ValueError(f"the group {group} has not run")
        return self.groups[group].get("skipped", [])

    def figure(self, title: str) -> Json:
        if title not in self.figures:
            raise ValueError(f"it lacks the measure '{title}'; run every group")
        return self.figures[title]

    def medians(self, title: str) -> dict[str, float]:
        return {s["name"]: s["median"] for s in self.figure(title)["series"]}

    def verdict(self, ref: Ref) -> Json:
        for verdict in self.figure(ref.title)["verdicts"]:
            # A limit says "worst" only where there were several rounds.
            label = verdict["label"].removesuffix(", worst")
            if label in (ref.label, ref.other_label):
                return verdict
        raise ValueError(f"'{ref.title}' lacks '{ref.label}'; run it with its peers")

    def targets(self) -> list[tuple[str, Json]]:
        """Every verdict that has a target, with its figure's title."""
        return [
            (title, verdict)
            for title, figure in self.figures.items()
            for verdict in figure["verdicts"]
            if "met" in verdict
        ]


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    if value == 0:
        return "0"
    decimals = max(0, 2 - math.floor(math.log10(abs(float(f"{value:.3g}")))))
    return f"{value:,.{decimals}f}"


def suffix(figure: Json, verdict: Json) -> str:
    """What follows a verdict's value or its target."""
    if verdict["is_ratio"] or figure["unit"].startswith("times "):
        return TIMES
    return " " + figure["unit"]


def bound(verdict: Json) -> tuple[str, str]:
    """A target's sign and its number."""
    at_least = "at_least" in verdict
    value = verdict["at_least" if at_least else "at_most"]
    return "≥" if at_least else "≤", f"{value:.4g}"
