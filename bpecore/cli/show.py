"""Show a text's tokens in colour, with their ids.

A space is shown as ·, a line feed as ↵, a tab as →, and a byte that is only part of a character
as \\xe3. Colour is off in a pipe, and when NO_COLOR is set.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from .. import corpus
from .._util.text import counted, width
from .._util.warning import warn
from ..analysis import explain
from .flags import (
    add_allowed_special_argument,
    add_model_argument,
    allowed_special,
    load_model,
    warn_if_given,
)

Token = dict[str, Any]
_MARKS = {" ": "·", "\n": "↵", "\t": "→", "\r": "\\r"}
_COLOURS = tuple(f"38;5;16;48;5;{shade}" for shade in (153, 223, 157, 218, 183))
_DIM = "2"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("text", metavar="TEXT", help="the text; - reads standard input")
    parser.add_argument("--steps", action="store_true", help="replay the merges of each word")
    add_allowed_special_argument(parser)
    parser.add_argument("--color", choices=("auto", "always", "never"), help="default: auto")
    parser.add_argument("--json", action="store_true", help="print the same as JSON")


def run(args: argparse.Namespace) -> int:
    tok = load_model(args)
    data = corpus.standard_input() if args.text == "-" else os.fsencode(args.text)
    result = explain(tok, data, steps=args.steps, allowed_special=allowed_special(args))
    if args.json:
        warn_if_given(args, "color", idle="with --json")
        print(json.dumps(result))
        return 0
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if args.color in (None, "auto"):
        colour = sys.stdout.isatty() and not plain
    else:
        colour = args.color == "always"
    for word in result.get("words", ()):
        print(*_replay(word, colour), sep="\n", end="\n\n")
    for line in _rows(result["tokens"], colour, shutil.get_terminal_size().columns):
        print(line)
    sizes = {
        "token": len(result["tokens"]),
        "character": len(data.decode(errors="surrogateescape")),
        "byte": len(data),
    }
    print(", ".join(counted(size, noun) for noun, size in sizes.items()), flush=True)
    for message in result["warnings"]:
        warn(message)
    return 0


def _label(token: Token) -> str:
    """Spell a token with no blank and nothing invisible in it, so that blanks can part tokens."""

    def visible(character: str) -> str:
        if character in _MARKS:
            return _MARKS[character]
        if character.isprintable() and character not in _MARKS.values():
            return character
        code = ord(character)  # \x80 and up is kept for the bytes of partial characters
        return f"\\u{code:04x}" if 0x80 <= code <= 0xFFFF else ascii(character)[1:-1]

    label = "".join(map(visible, token["text"]))
    if unicodedata.category(label[0]).startswith("M"):  # a mark needs something to sit on
        return "◌" + label
    return label


def _paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour and style else text


def _rows(tokens: Sequence[Token], colour: bool, columns: int) -> Iterator[str]:
    """Yield a row of tokens and a row of their ids, as often as the terminal's width needs."""
    top, bottom, used = "", "", 0
    for n, token in enumerate(tokens):
        label, number = _label(token), str(token["id"])
        cell = max(width(label), len(number)) + 1
        if used and (used + cell - 1 > columns or tokens[n - 1]["text"].endswith("\n")):
            yield from (top.rstrip(" "), _paint(bottom.rstrip(), _DIM, colour))
            top, bottom, used = "", "", 0
        top += _paint(label, _COLOURS[n % len(_COLOURS)], colour) + " " * (cell - width(label))
        bottom, used = bottom + number.ljust(cell), used + cell
    if used:
        yield from (top.rstrip(" "), _paint(bottom.rstrip(), _DIM, colour), "")


def _replay(word: Token, colour: bool) -> Iterator[str]:
    before = [_label(token) for token in word["symbols"]]
    yield " ".join(before)
    column = width(" ".join(before)) + 2
    for step in word["steps"]:
        labels, at = [_label(token) for token in step["tokens"]], step["at"]
        note = step.get("reason") or f"{before[at]} + {before[at + 1]} = {step['tokens'][at]['id']}"
        row = (
            _paint(label, _COLOURS[0] if n == at else "", colour) for n, label in enumerate(labels)
        )
        gap = " " * max(2, column - width(" ".join(labels)))
        yield " ".join(row) + gap + _paint(note, _DIM, colour)
        before = labels
