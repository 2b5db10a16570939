"""The manual's examples run on the demo's table, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import icewright
from icewright.cli import demo

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These never end, or need what has tests of its own.
_NOT_RUN = re.compile(r"\bserve\b|--ray\b|^from airflow|^icewright demo")


def examples(page):
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        parts = [block] if language == "python" else re.findall(r"^icewright .*(?:\n +.*)*", block, re.MULTILINE)
        yield from ((language, part) for part in parts if not _NOT_RUN.search(part))


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_ROWS_PER_LOAD", 1_000)
    monkeypatch.setattr(demo, "_UPSERTS", 3)
    assert cli("demo", tmp_path).code == 0
    monkeypatch.chdir(tmp_path)
    for language, text in examples(page):
        if language == "python":
            exec(text, {"icewright": icewright})
        else:
            outcome = cli(*shlex.split(text, comments=True)[1:])
            assert outcome.code == 0, f"{text}\n{outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
