"""Formats with a record on each line: JSON Lines, and text with weights."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from .. import _native
from .._util._warn import warn
from ._blocks import cut
from ._files import Part
from ._reading import MAX_DEPTH, MAX_WEIGHT, Skipped

R = TypeVar("R")
_AS_TEXT = 'pass input_format="text" to read the file as plain text'


class BadRecord(Exception):
    """Its arguments are the problem and then any remedies."""


def parse_lines(
    chunks: Iterable[bytes], parse: Callable[[bytes], R], part: Part, skipped: Skipped
) -> Iterator[R]:
    """Parse each line that is not blank."""
    number, offset = 0, part.start
    for block in cut(chunks, part, lines=True):
        for line in block.documents():
            number += 1
            try:
                if line and not line.isspace():
                    yield parse(line)
            except BadRecord as error:
                where = f"the line at byte offset {offset}" if part.start else f"line {number}"
                skipped.bad(f"{part.name}, {where}: {error.args[0]}", *error.args[1:])
            offset += len(line) + 1


def json_parser(field: str) -> Callable[[bytes], bytes]:
    import json

    decode = json.JSONDecoder(parse_int=float).decode  # `int` refuses long numbers
    too_deep = f"JSON nested deeper than the limit of {MAX_DEPTH} levels"

    def parse(line: bytes) -> bytes:
        try:
            record = decode(_decoded(line).removeprefix("\ufeff"))  # as left by `cat`
        except json.JSONDecodeError as error:
            problem = f"broken JSON ({error.msg.removesuffix(' at')} at column {error.pos + 1})"
            raise BadRecord(problem, "write one whole object on each line") from None
        except RecursionError:
            raise BadRecord(too_deep) from None
        if not isinstance(record, dict):
            raise BadRecord("not a JSON object", _AS_TEXT)
        text = record.get(field)
        if not isinstance(text, str):
            if field in record:
                kind = {list: "a list", dict: "an object", float: "a number"}.get(type(text))
                raise BadRecord(f"the field {field!r} is {kind or json.dumps(text)}, not a string")
            raise BadRecord(*missing_field(field, list(record)), _AS_TEXT)
        if len(line) - len(text) > 2 * MAX_DEPTH and _depth(record) > MAX_DEPTH:
            raise BadRecord(too_deep)
        return _native.to_utf8(text)

    return parse


def missing_field(field: str, found: list[str]) -> tuple[str, str]:
    names = ", ".join(f"{name!r:.60}" for name in found[:30]) + (", ..." if found[30:] else "")
    return f"no field {field!r} (fields found: {names or 'none'})", "name one with field=NAME"


def _depth(record: object) -> int:
    depth, level = 0, [record]
    while level:
        depth += 1
        values = (item.values() if isinstance(item, dict) else item for item in level)
        level = [v for group in values for v in group if isinstance(v, dict | list)]  # type: ignore[attr-defined]
    return depth


def _decoded(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError as error:
        problem = f"not valid UTF-8 (byte 0x{line[error.start]:02X})"
        raise BadRecord(problem, 'name its encoding, such as encoding="cp1252"') from None


def tsv_parser(binary: bool) -> Callable[[bytes], tuple[bytes, int]]:
    def parse(line: bytes) -> tuple[bytes, int]:
        if not binary:
            _decoded(line)
        text, _, weight = line.partition(b"\t")
        weight = weight.strip(b" \r")
        if not (weight.isdigit() and len(weight) < 40 and 1 <= int(weight) <= MAX_WEIGHT):
            raise BadRecord("not text, one tab and a weight from 1 to 2**63")
        return text, int(weight)

    return parse


def holds_json_lines(head: bytes, field: str, name: str, complete: bool) -> bool:
    """Tell JSON Lines from text, and from one JSON value that is to be tokenized as it is."""
    first, newline, rest = head.lstrip().partition(b"\n")
    key = re.escape(_native.to_utf8(f'"{field}"')) + rb"\s*:"
    if not re.match(rb'\{\s*"', first):
        if re.match(rb"\s*\[\s*\{", head) and re.search(key, head):
            warn(
                f"{name} is one JSON array, and is read as plain text: to take each {field!r}, "
                "make it JSON Lines, as with `jq -c '.[]'`"
            )
        return False
    if (newline or complete) and not first.rstrip().endswith(b"}"):
        return False
    return field != "text" or rest.lstrip().startswith(b"{") or bool(re.search(key, first))
