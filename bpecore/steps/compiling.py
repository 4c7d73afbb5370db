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
from ..model import Added, file_schema, protobuf, read_added, read_patterns, step_types
from ..model.known_patterns import scanner_for
from ..model.step_types import StepKind

if TYPE_CHECKING:
    from . import automata, splitting
else:
    import_on_use(globals(), ".automata", ".splitting")

_TABLES = os.path.join(os.path.dirname(__file__), "tables")
_WORD_CHARACTER = r"\w"


def open_core(data: bytes) -> Core:
    """Load `.model` bytes, whether or not they have their tables. The core keeps them complete."""
    try:
        return Core(data)
    except MissingTablesError:
        return complete(data)


def complete(data: bytes) -> Core:
    """Load `.model` bytes that lack some table. The tables that they have are kept."""
    ours, rest = file_schema.split_at_pieces(data)
    message = protobuf.parse(ours, file_schema.MODEL)
    _upgrade_steps(message)
    needs_regex_package = False
    for name in ("normalizers", "splits"):
        steps = [
            _with_table(protobuf.parse(raw, file_schema.STEP)) for raw in message.pop(name, ())
        ]
        needs_regex_package |= any(map(_lacks_automaton, steps))
        if steps:
            message[name] = list(map(step_types.serialize_step, steps))
    has_single_words = any(flags & Added.SINGLE_WORD for flags in read_added(message).values())
    if has_single_words and not message.get("word_char"):
        message["word_char"] = automata.compile_regex(_WORD_CHARACTER)
    data = file_schema.serialize(message, rest)
    return Core(data, splitting.find_matches if needs_regex_package else None)


def _upgrade_steps(message: dict[str, Any]) -> None:
    """Turn the fields of version 1, which have no room for a table, into steps."""
    if normal_form := message.pop("normal_form", ""):
        step = step_types.serialize_step(step_types.normalizer_fields(normal_form))
        message["normalizers"] = [step, *message.get("normalizers", ())]
    if "splits" in message:
        return
    patterns, byte_mode = read_patterns(message), message.get("byte_mode", False)
    if byte_mode and scanner_for(patterns):
        message["scanner"] = scanner_for(patterns)
    else:
        message.pop("patterns", None)
        message.pop("scanner", None)
        steps = [step_types.pattern_fields(pattern, byte_mode) for pattern in patterns]
        message["splits"] = list(map(step_types.serialize_step, steps))


def _lacks_automaton(step: Mapping[str, Any]) -> bool:
    runs_regex = step.get("kind") in (StepKind.SPLIT, StepKind.REPLACE, StepKind.PRECOMPILED)
    return runs_regex and not step.get("automaton")


def _with_table(step: dict[str, Any]) -> dict[str, Any]:
    if step.get("kind") in (StepKind.NORMAL_FORM, StepKind.CHARACTER_MAP) and not step.get("table"):
        fields = step_types.normalizer_fields(step.get("name", ""))  # which refuses an unknown name
        return fields | {"table": built_in_table(fields["name"])}
    if not _lacks_automaton(step):
        return step
    if step["kind"] == StepKind.PRECOMPILED:
        return step | {"automaton": built_in_table("graphemes")}
    return step | automata.step_fields(step.get("pattern", ""))


@cache
def built_in_table(name: str) -> bytes:
    """Read a table that tools/make_step_tables.py or tools/make_normalization.py wrote."""
    with lzma.open(os.path.join(_TABLES, f"{name.lower()}.xz")) as file:
        return file.read()
