"""Finding a record's text by the path in `field`.

A path is keys with dots between them. Where several keys of an object fit the start of the path,
the longest wins, so a key may hold a dot. The step `*` takes every item of a list, and joins
their texts with line feeds. csrc/python/readers/json_lines.c and `tables` follow the same rules.
"""

from __future__ import annotations

from collections.abc import Container, Iterable

_MOST_NAMES_SHOWN = 30


class BadRecord(Exception):
    """Its arguments are the problem and then any remedies."""


def first_step(path: str, keys: Container[str]) -> tuple[str, str | None] | None:
    """Return the key at which `path` starts and the rest of the path, or None if there is none."""
    if path in keys:
        return path, None
    end = len(path)
    while (end := path.rfind(".", 0, end)) >= 0:
        if path[:end] in keys:
            return path[:end], path[end + 1 :]
    return None


def text_at(value: object, path: str | None, walked: str = "") -> str:
    """Return the text at `path` in a parsed JSON value. `walked` led to it, and ends in a dot."""
    if path is None:
        if isinstance(value, str):
            return value
        raise not_text(walked[:-1], _kind(value), _names_in(value))
    step = first_step(path, _names_in(value))
    if step is None:
        raise missing_field(walked + path, [walked + name for name in _names_in(value)])
    key, rest = step
    if isinstance(value, dict):
        return text_at(value[key], rest, f"{walked}{key}.")
    assert isinstance(value, list)
    return "\n".join([text_at(item, rest, f"{walked}*.") for item in value])


def _names_in(value: object) -> list[str]:
    if isinstance(value, dict):
        return list(value)
    return ["*"] if isinstance(value, list) else []


def _kind(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None:
        return "null"
    if isinstance(value, list):
        return "a list"
    return "an object" if isinstance(value, dict) else "a number"


def not_text(field: str, kind: str, inner_names: list[str]) -> BadRecord:
    problem = f"the field {field!r} is {kind}, not a string"
    if not inner_names:
        return BadRecord(problem)
    inner = listed(f"{field}.{name}" for name in inner_names)
    return BadRecord(f"{problem} (fields found in it: {inner})", "name one with field=NAME")


def missing_field(field: str, found: Iterable[str]) -> BadRecord:
    problem = f"no field {field!r} (fields found: {listed(found)})"
    return BadRecord(problem, "name one with field=NAME")


def listed(names: Iterable[str], most: int = _MOST_NAMES_SHOWN) -> str:
    shown = [f"{name!r:.200}" for name in names]
    if len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most:,} more"
    return ", ".join(shown) or "none"
