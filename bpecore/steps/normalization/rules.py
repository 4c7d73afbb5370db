"""SentencePiece's normalization tables: the built-in ones, and custom rule files. Internal.

This package makes tables, and the core applies them. tools/make_normalization.py generates the
`.xz` files.
"""

from __future__ import annotations

import lzma
import os
from functools import cache
from pathlib import Path

from ..._util.bom import unmarked
from .charsmap import compile_rules

RULE_NAMES = ("identity", "nfkc", "nfkc_cf", "nmt_nfkc", "nmt_nfkc_cf")


@cache
def builtin_charsmap(name: str) -> bytes:
    """Return the charsmap for a `normalization_rule_name`. That of `identity` is empty."""
    if name not in RULE_NAMES:
        raise ValueError(f"unknown normalization rule {name!r}: use one of {', '.join(RULE_NAMES)}")
    if name == "identity":
        return b""
    return lzma.decompress(Path(__file__).with_name(f"{name}.xz").read_bytes())


def read_rules(path: str | os.PathLike[str]) -> dict[str, str]:
    """Read lines of source, tab, target, each as code points in hex. The last rule for a key wins.

    A missing target deletes the source, further columns are comments, and blank lines are skipped.
    """
    rules = {}
    for number, line in enumerate(unmarked(Path(path).read_bytes()).splitlines(), 1):
        if not line.strip():
            continue
        try:
            source, target = map(_spell, (line + b"\t").split(b"\t")[:2])
        except (ValueError, OverflowError):
            source = target = ""
        if not source:
            raise ValueError(
                f"{os.fspath(path)}, line {number}: expected code points in hex, a tab and their "
                f"replacement, such as '41 300<TAB>C0', not {line[:60].decode(errors='replace')!r}"
            )
        rules[source] = target
    if not rules:
        raise ValueError(
            f"{os.fspath(path)} holds no rules: to change nothing, leave the option out"
        )
    return rules


def _spell(column: bytes) -> str:
    text = "".join(chr(int(code.removeprefix(b"U+"), 16)) for code in column.split())
    text.encode()  # refuses surrogates
    return text


def charsmap_from_tsv(path: str | os.PathLike[str]) -> bytes:
    """Return the charsmap for a `normalization_rule_tsv` or `denormalization_rule_tsv` file."""
    return compile_rules(read_rules(path))
