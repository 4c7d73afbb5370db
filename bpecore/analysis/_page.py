"""The report as one HTML file. Its script builds the page from data, so text is never markup."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from pathlib import Path
from string import Template
from typing import Any

from .._util._text import printable
from ._merges import Data

_LISTED, _LONGEST = 1000, 80  # tokens of each finding, and characters of each token
_FINDINGS = ("unreachable", "unused", "rare", "concentrated")


def report_html(data: Data, *, title: str = "Tokenizer") -> str:
    """Return a page that needs no other file and no network, for the data that `report` gave."""
    audit = dict(data["audit"])
    audit["totals"] = {name: len(audit[name] or ()) for name in _FINDINGS}
    for name in _FINDINGS:
        if audit[name] and name in ("unused", "rare"):  # a step towards a used token is no waste
            audit[name] = sorted(audit[name], key=lambda token: token["intermediate"])
        audit[name] = audit[name] and audit[name][:_LISTED]
    payload = json.dumps(_shortened(data | {"audit": audit}), separators=(",", ":"))
    page, style, script = (
        Path(__file__).with_name(f"page.{suffix}").read_text("utf-8")
        for suffix in ("html", "css", "js")
    )
    return Template(page).substitute(
        title=html.escape(printable(title)),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=payload.replace("<", "\\u003c"),  # or a token could close the element
    )


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    return value[:_LONGEST] + "…" if isinstance(value, str) and len(value) > _LONGEST else value
