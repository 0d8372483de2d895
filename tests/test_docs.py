"""Runs the examples in the README and the docs, page by page, in an empty folder."""

import dataclasses
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pslpy
from tests import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```$", re.M | re.S)


@pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {}
    blocks = BLOCK.findall(text)
    assert 2 * len(blocks) == len(re.findall(r"^```", text, re.M)), "a block would be skipped"
    for language, file, code in blocks:
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(code, "utf-8")
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "psl":
            pslpy.load(file) if file else pslpy.parse(code)
        elif language == "sh":
            for command in re.split(r"\n|&&", code.replace("\\\n", " ")):
                run_if_ours(shlex.split(command, comments=True))


def run_if_ours(words):
    if words[:1] == ["pslpy"]:
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
        assert done.returncode == 0, (words, done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    unlisted = [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme]
    assert unlisted == ["index.md"]


def test_the_option_reference_is_current():
    written = (ROOT / "docs" / "options.md").read_text("utf-8")
    assert written == reference.page(), "run python -m tests.reference"


def test_the_manual_explains_every_option():
    missing = [
        (name, field.name)
        for keyword, kinds in reference.MODES.items()
        for name, kind in kinds.items()
        for field in dataclasses.fields(kind)
        if f"`{field.name}"
        not in (ROOT / "docs" / reference.manual_page(keyword, name)).read_text("utf-8")
    ]
    assert missing == []


def test_the_site_builds(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "```" not in "".join(page.read_text("utf-8") for page in tmp_path.glob("*.html"))
