"""The manual's Python runs, as do its commands marked `<!-- run -->`, and its links all work."""

import re
import shlex
from pathlib import Path

import pytest

from clustervet.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"(?:(?<!<!-- not run -->\n)^```(python)|^<!-- run -->\n```sh)\n(.*?)^```",
    re.MULTILINE | re.DOTALL,
)


def examples(page):
    return EXAMPLE.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for is_python, example in examples(page):
        if is_python:
            exec(compile(example, page.name, "exec"), namespace)
            continue
        for line in example.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, main(arguments)) == ("clustervet", 0), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_architecture_page_names_every_folder():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    folders = {path.parent.name for path in ROOT.glob("src/clustervet/*/__init__.py")}
    assert set(re.findall(r"^\| `(\w+)/`", text, re.MULTILINE)) == folders
