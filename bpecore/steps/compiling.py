"""Giving each step of a `.model` the table by which the core runs it.

`Model.to_bytes` writes only what the steps are, as version 1 of the format did. So one path serves
new models and old files alike: the core reports that tables are missing, and they are filled in.
"""

from __future__ import annotations

import lzma
import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from .._native import Core, MissingTablesError
from .._util import import_on_use
from ..errors import ModelError
from ..model import Added, file_schema, protobuf, read_added, read_patterns, step_fields, step_types
from ..model.step_types import StepKind

if TYPE_CHECKING:
    from . import automata, splitting
else:
    import_on_use(globals(), ".automata", ".splitting")

_TABLES = os.path.join(os.path.dirname(__file__), "tables")
_WORD_CHARACTER = r"\w"


def _break_class(*names: str) -> str:
    return "".join(rf"\p{{GCB={name}}}" for name in names)


# An extended grapheme cluster, as Unicode Standard Annex 29 writes it.
_CONTROLS = _break_class("Control", "CR", "LF")
_L, _V, _T, _LV, _LVT = map(_break_class, ("L", "V", "T", "LV", "LVT"))
_HANGUL = f"{_L}*(?:{_V}+|{_LV}{_V}*|{_LVT}){_T}*|{_L}+|{_T}+"
_FLAG = _break_class("RI", "RI")
_EMOJI = rf"\p{{ExtPict}}(?:{_break_class('Extend')}*\u200d\p{{ExtPict}})*"
_JOINERS = r"[\p{InCB=Extend}\p{InCB=Linker}]*"
_CONJUNCT = rf"\p{{InCB=Consonant}}(?:{_JOINERS}\p{{InCB=Linker}}{_JOINERS}\p{{InCB=Consonant}})+"
GRAPHEME = (
    rf"\r\n|[{_CONTROLS}]|{_break_class('Prepend')}*"
    rf"(?:{_HANGUL}|{_FLAG}|{_EMOJI}|{_CONJUNCT}|[^{_CONTROLS}])"
    rf"[{_break_class('Extend', 'ZWJ', 'SpacingMark')}]*"
)


def open_core(data: bytes) -> Core:
    """Load `.model` bytes, whether or not they have their tables. The core keeps them complete."""
    try:
        return Core(data)
    except MissingTablesError:
        return complete(data)


def complete(data: bytes) -> Core:
    """Load `.model` bytes that lack some table."""
    message = protobuf.parse(data, file_schema.MODEL)
    byte_mode = message.get("byte_mode", False)
    steps = step_fields(step_types.read_normalizers(message), read_patterns(message), byte_mode)
    if "patterns" in steps and "scanner" not in steps:
        patterns = steps.pop("patterns")
        steps["splits"] = [step_types.pattern_fields(pattern, byte_mode) for pattern in patterns]

    uses_regex = False
    for name in ("normalizers", "splits"):
        if name in steps:
            compiled = [fields | _tables(fields) for fields in steps[name]]
            uses_regex |= any("pattern" in step and "automaton" not in step for step in compiled)
            steps[name] = map(step_types.serialize_step, compiled)
    if any(flags & Added.SINGLE_WORD for flags in read_added(message).values()):
        steps["word_char"] = automata.compile_regex(_WORD_CHARACTER)

    for name in ("normal_form", "normalizers", "patterns", "scanner", "splits", "word_char"):
        message.pop(name, None)
    message |= steps
    message["version"] = file_schema.version_of(message)
    data = protobuf.serialize(message, file_schema.MODEL)
    return Core(data, splitting.find_matches if uses_regex else None)


def _tables(step: Mapping[str, Any]) -> dict[str, bytes]:
    if step["kind"] in (StepKind.NORMAL_FORM, StepKind.LOWERCASE):
        return {"table": _built_in_table(step["name"])}
    pattern = GRAPHEME if step["kind"] == StepKind.PRECOMPILED else step["pattern"]
    automaton = automata.compile_regex(pattern)
    if automaton is not None:
        return {"automaton": automaton}
    if step["kind"] == StepKind.PRECOMPILED:
        raise ModelError("the `regex` package is too old to know graphemes: upgrade it")
    return {}


@cache
def _built_in_table(name: str) -> bytes:
    """Read what tools/make_step_tables.py wrote."""
    with lzma.open(os.path.join(_TABLES, f"{name.lower()}.xz")) as file:
        return file.read()
