"""The parts of the page and of the README that hold figures, as Markdown."""

from page.measures import COSTS, HEADLINES, OUTSIZE_LINE, SPEEDS, Line
from page.results import OURS, TIMES, Json, Ref, Results, bound, number, suffix

# It has no index, so it is a ceiling and no peer.
NO_PEER = "gather limit"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def side_by_side(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)


def result_cell(results: Results, refs: list[Ref]) -> str:
    verdicts = [results.verdict(ref) for ref in refs]
    unit = suffix(results.figure(refs[0].title), verdicts[0])
    return " / ".join(number(verdict["value"]) for verdict in verdicts) + unit


def summary_row(results: Results, line: Line) -> list[str]:
    words, refs = line
    verdicts = [results.verdict(ref) for ref in refs]
    row = [words, result_cell(results, refs)]
    if "met" not in verdicts[0]:
        return [*row, "none", ""]
    sign, _ = bound(verdicts[0])
    bounds = side_by_side([bound(verdict)[1] for verdict in verdicts])
    unit = suffix(results.figure(refs[0].title), verdicts[0])
    outcomes = ["met" if verdict["met"] else "**missed**" for verdict in verdicts]
    return [*row, f"{sign} {bounds}{unit}", side_by_side(outcomes)]


def setting(results: Results) -> str:
    return (
        f"Each ratio is from one run on {results.machine['Cores']} cores, with"
        f" {results.rows / 1e6:g} million random `int64` keys of 16 floats\n"
        "and 4,096 keys to a call"
    )


def summary(results: Results, chart_name: str) -> str:
    skipped = results.skipped("outsize")
    speeds = SPEEDS if skipped else [*SPEEDS, OUTSIZE_LINE]
    rows = [["**Speed: more is better**", "", "", ""]]
    rows += [summary_row(results, line) for line in speeds]
    rows += [["**Time and space: less is better**", "", "", ""]]
    rows += [summary_row(results, line) for line in COSTS]
    uniform = [
        number(results.medians(title)[OURS])
        for title in ("Find, 16 floats, uniform", "Write, uniform", "Scan in key order")
    ]
    parts = [
        f"{setting(results)}. Each second, one thread finds {uniform[0]} million keys,"
        f" writes {uniform[1]} million rows and scans {uniform[2]} million.",
        table(["Measure", "Result", "Target", ""], rows),
        f"![Bar chart of the speeds in the table]({chart_name})",
    ]
    if skipped:
        # The reason names paths of the machine, so it stays in the JSON.
        parts.append(
            "The run on a table larger than memory is skipped, since this machine"
            " does not allow it."
        )
    return "\n\n".join(parts)


def best_peer(medians: dict[str, float], figure: Json) -> list[str]:
    """The row for the peer that leads us by most in a rate, if one does."""
    if OURS not in medians or not figure["unit"].endswith("/s"):
        return []
    best = max((name for name in medians if name != NO_PEER), key=medians.__getitem__)
    if medians[best] <= medians[OURS]:
        return []
    return [figure["title"], best, number(medians[best] / medians[OURS]) + TIMES]


def peers(results: Results) -> str:
    rows = [
        row
        for title, figure in results.figures.items()
        if (row := best_peer(results.medians(title), figure))
    ]
    if not rows:
        return "No peer is faster in any rate of this run."
    return table(["Measure", "Fastest peer", "Its speed over ours"], rows)


def other_targets(results: Results) -> str:
    shown = [results.verdict(ref) for _, refs in SPEEDS + COSTS for ref in refs]
    targets = results.targets()
    met = sum(verdict["met"] for _, verdict in targets)
    rows = []
    for title, verdict in targets:
        if not verdict["met"] and not any(verdict is each for each in shown):
            unit = suffix(results.figure(title), verdict)
            rows.append(
                [
                    f"{title}: {verdict['label']}",
                    number(verdict["value"]) + unit,
                    " ".join(bound(verdict)) + unit,
                ]
            )
    count = f"The run meets {met} of its {len(targets)} targets."
    if not rows:
        return count
    return f"{count} Beside those in the first table, it misses these:\n\n" + table(
        ["Measure", "Result", "Target"], rows
    )


def machine(results: Results) -> str:
    minutes = sum(group["seconds"] for group in results.groups.values()) / 60
    facts = {**results.machine, "Length of the run": f"{minutes:.0f} minutes"}
    return table(["Measured on", ""], [list(fact) for fact in facts.items()])


def headlines(results: Results) -> str:
    rows = [[words, result_cell(results, refs)] for words, refs in HEADLINES]
    return f"{setting(results)}:\n\n" + table(["Measure", "Result"], rows)
