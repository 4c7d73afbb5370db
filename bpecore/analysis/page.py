"""HTML pages of one file each. A script builds the page from data, so text is never markup."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from itertools import count, pairwise
from pathlib import Path
from string import Template

from .._util.text import printable
from .merges import Data
from .scripts import SCRIPTS, script_of

# What the page shows beside each token of a finding.
_NUMBERS = {
    "unreachable": (),
    "unused": (),
    "rare": ("count",),
    "concentrated": ("count", "documents"),
}
_FIRST_SCRIPT_CODE = ord("A")
_FIRST_SEPARATOR = 0x7F  # the last character that takes one byte, and one that few tokens hold


def page(name: str, title: str, data: Data) -> str:
    """Fill `name`.html with its data, and with its own style and script after the shared ones."""

    def read(file: str) -> str:
        return Path(__file__).with_name(file).read_text("utf-8")

    script = read("page.js") + read(f"{name}.js")
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return Template(read(f"{name}.html")).substitute(
        title=html.escape(printable(title)),
        style=read("page.css") + read(f"{name}.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=payload.replace("<", "\\u003c"),  # or a token could close the element
    )


def report_html(data: Data, *, title: str = "Tokenizer") -> str:
    """Return a page that needs no other file and no network, for the data that `report` gave."""
    audit = dict(data["audit"])
    for name in _NUMBERS:
        if audit[name] is not None:
            audit[name] = _columns(sorted(audit[name], key=_suspicion), _NUMBERS[name])
    audit["scripts"] = {chr(code): name for code, name in enumerate(SCRIPTS, _FIRST_SCRIPT_CODE)}
    return page("report", title, data | {"audit": audit})


def _suspicion(token: Data) -> tuple[bool, bool, bool, int, int]:
    """Sort long words first. Fragments, and steps towards a used token, are there for a reason."""
    text = token["text"]
    has_letters = any(map(str.isalpha, text))
    return (
        token["partial"],
        token["intermediate"],
        not has_letters,
        -len(text),
        token["id"],
    )


def _columns(tokens: Sequence[Data], numbers: Sequence[str]) -> Data:
    """Write a finding as columns, in which a token takes about 5 bytes more than its text."""
    texts = [token["text"] for token in tokens]
    characters = set("".join(texts))
    separator = next(chr(code) for code in count(_FIRST_SEPARATOR) if chr(code) not in characters)
    ids = [token["id"] for token in tokens]
    # The escapes of a fragment are no Latin letters, so it has no script.
    scripts = (
        " " if token["partial"] else chr(_FIRST_SCRIPT_CODE + script_of(token["text"]))
        for token in tokens
    )
    intermediate = [False, *(token["intermediate"] for token in tokens)]
    return {
        "separator": separator,
        "texts": separator.join(texts),
        "id_steps": [later - earlier for earlier, later in pairwise([0, *ids])],
        "scripts": "".join(scripts),
        "intermediate_flips": [n for n, (a, b) in enumerate(pairwise(intermediate)) if a != b],
    } | {name: [token[name] for token in tokens] for name in numbers}
