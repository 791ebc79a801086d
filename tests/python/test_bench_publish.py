"""tools/bench/publish.py, on a report made up from the measures that it shows."""

import importlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

BENCH = Path(__file__).resolve().parents[2] / "tools" / "bench"
Json = dict[str, Any]


def markers(*names: str) -> str:
    return "".join(
        f"Prose.\n<!-- begin {name}: written by tools/bench/publish.py -->\n"
        f"stale\n<!-- end {name} -->\n"
        for name in names
    )


@pytest.fixture
def report(monkeypatch: pytest.MonkeyPatch) -> Json:
    """Every ratio is 2 and meets its target."""
    monkeypatch.syspath_prepend(BENCH)
    shown = importlib.import_module("page.measures")
    lines = [*shown.SPEEDS, *shown.COSTS, *shown.HEADLINES, shown.OUTSIZE_LINE]
    refs = {ref for _, refs in lines for ref in refs} | {ref for _, ref in shown.BARS}
    verdict = {"value": 2, "is_ratio": True, "at_least": 1, "met": True}
    figures = [
        {
            "title": title,
            "unit": "M rows/s",
            "series": [{"name": "stowtable", "median": 2}],
            "verdicts": [
                {"label": r.label, **verdict} for r in refs if r.title == title
            ],
        }
        for title in sorted({ref.title for ref in refs})
    ]
    group = {"rows": 10_000_000, "seconds": 60, "skipped": []}
    return {
        "machine": {"Cores": "2"},
        "groups": {
            "all": {
                **group,
                "figures": [f for f in figures if f["title"] != shown.OUTSIZE],
            },
            "outsize": {
                **group,
                "figures": [f for f in figures if f["title"] == shown.OUTSIZE],
            },
        },
    }


@pytest.fixture
def page(tmp_path: Path) -> Path:
    (tmp_path / "README.md").write_text(markers("headlines"))
    path = tmp_path / "page.md"
    path.write_text(markers("summary", "peers", "machine", "other targets"))
    return path


def publish(report: Json, page: Path) -> subprocess.CompletedProcess[str]:
    path = page.with_suffix(".json")
    path.write_text(json.dumps(report))
    options = ["--page", str(page), "--readme", str(page.with_name("README.md"))]
    return subprocess.run(
        [sys.executable, BENCH / "publish.py", path, *options],
        capture_output=True,
        text=True,
    )


def figure(report: Json, title: str) -> Json:
    return next(f for f in report["groups"]["all"]["figures"] if f["title"] == title)


def test_fills_every_block_and_keeps_the_prose(report: Json, page: Path) -> None:
    assert publish(report, page).stderr == ""
    text = page.read_text()
    assert "stale" not in text + page.with_name("README.md").read_text()
    assert text.count("Prose.") == 4
    assert "four times the memory" in text
    assert "missed" not in text
    ElementTree.parse(page.with_suffix(".svg"))
    assert publish(report, page).returncode == 0
    assert page.read_text() == text


def test_shows_a_miss_and_the_peer_that_wins(report: Json, page: Path) -> None:
    scan = figure(report, "Scan in key order")
    scan["series"].append({"name": "LMDB", "median": 8})
    scan["verdicts"][0].update(value=0.25, at_least=0.5, met=False)
    assert publish(report, page).returncode == 0
    assert "| Scan, over LMDB | 0.250× | ≥ 0.5× | **missed** |" in page.read_text()
    assert "| Scan in key order | LMDB | 4.00× |" in page.read_text()


def test_says_that_a_run_was_skipped(report: Json, page: Path) -> None:
    report["groups"]["outsize"].update(figures=[], skipped=["no cgroup"])
    assert publish(report, page).returncode == 0
    assert "larger than memory is skipped" in page.read_text()


def test_a_run_without_peers_changes_nothing(report: Json, page: Path) -> None:
    before = page.read_text()
    figure(report, "Write, uniform")["verdicts"].clear()
    assert "run it with its peers" in publish(report, page).stderr
    assert page.read_text() == before
    assert not page.with_suffix(".svg").exists()


def test_runs_of_different_sizes_are_refused(report: Json, page: Path) -> None:
    report["groups"]["outsize"]["rows"] = 1_000_000
    assert "one --rows" in publish(report, page).stderr
