"""The docs' Python examples run, and their links lead somewhere.

A page's blocks run in order, in one namespace, in a folder that holds `corpus.txt`, `my.model` and
`bytes.model`. A block that follows `<!-- not run -->` is only compiled.
"""

import re
import shutil
from pathlib import Path

import pytest

import bpecore

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def files(tmp_path_factory, prose):
    folder = tmp_path_factory.mktemp("docs")
    (corpus := folder / "corpus.txt").write_text(prose, encoding="utf-8")
    bpecore.train([corpus], vocab_size=2000).save(folder / "my.model")
    options = {"mode": "byte", "pattern": "gpt2", "special_tokens": ["<|endoftext|>"]}
    bpecore.train([corpus], vocab_size=2000, **options).save(folder / "bytes.model")
    return folder


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(read(p))], ids=lambda p: p.name)
def test_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "scratch"))
    text, namespace = read(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(2))  # so that errors give the page's line
        code = compile(padding + block[2], str(page), "exec")
        if not block[1]:
            exec(code, namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", read(page))
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
