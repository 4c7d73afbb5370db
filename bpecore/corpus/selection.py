"""A look at the corpus before the work starts: do the options and the files fit each other?

It reads the heads of few files: usually only the first, to see that an option has a use.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from .._util.warning import warn
from ..errors import CorpusError
from . import file_types
from .fields import listed
from .files import Files, Part, find, names_in, open_part
from .read_options import Reading
from .stream import HEAD, Stream, read, unwrap

_MOST_LOOKS = 100  # for a warning, which is not worth a pass over a million files
_MOST_NAMES_SHOWN = 5
_PAPERWORK = re.compile(r"(?i)(readme|licen[cs]e|copying|notice|citation).*|.*\.(md|json|ya?ml)")


def select(
    files: Files, reading: Reading, leave_out: Callable[[str], bool] | None = None
) -> list[Part]:
    """List the files. Refuse an option that none has a use for, and warn of a likely mistake."""
    return select_each([files], reading, leave_out)[0]


def select_each(
    sources: Iterable[Files], reading: Reading, leave_out: Callable[[str], bool] | None = None
) -> list[list[Part]]:
    """The same for several sources that are read with the same options."""

    def kept(name: str) -> list[Part]:
        return [part for part in find(name) if not (leave_out and leave_out(part.path))]

    @cache
    def look(part: Part) -> Stream:
        with open_part(part) as file:
            stream = unwrap(read(file, HEAD), HEAD, part.name, reading)
        return stream._replace(chunks=iter(()), head=stream.head[:HEAD])

    found = [[(name, kept(name)) for name in names_in(files)] for files in sources]
    named = [entry for source in found for entry in source]
    every = [part for _, parts in named for part in parts]
    # A pipe can be read only once, so the reader checks it.
    if every and all(part.size is not None for part in every):
        check_options(reading, lambda: (look(part).format for part in every), _subject(every))
    for name, parts in named[:_MOST_LOOKS]:
        if len(parts) > 1:
            _warn_of_plain_files(name, parts, look)
        elif (
            parts and _may_be_plain(parts[0]) and parts[0].path in (name, os.path.expanduser(name))
        ):
            warn_of_unread_fields(look(parts[0]), parts[0].name, reading)
    return [[part for _, parts in source for part in parts] for source in found]


def _may_be_plain(part: Part) -> bool:
    return bool(part.size) and file_types.promised(part.path)[0] not in (
        "jsonl",
        *file_types.TABLES,
    )


def _subject(parts: Sequence[Part]) -> str:
    return parts[0].name if len(parts) == 1 else f"each file, such as {parts[0].name},"


def check_options(reading: Reading, formats: Callable[[], Iterable[str]], subject: str) -> None:
    """See that each option that was given has a use in one of the `formats`."""
    if reading.field is not None and not any(f in file_types.WITH_FIELDS for f in formats()):
        if all(format == "binary" for format in formats()):
            return  # the reader has a better message
        raise CorpusError(
            f"{subject} is plain text, which has no field {reading.field!r}: leave out the "
            "field, or name the format with input_format=NAME"
        )
    for_text = {
        "encoding": reading.encoding not in ("utf-8", "binary"),
        "input_format": reading.input_format != "auto",
    }
    for option, is_given in for_text.items():
        if is_given and all(format in file_types.TABLES for format in formats()):
            raise CorpusError(
                f"{subject} is Parquet or Arrow, which has no use for "
                f'{option}="{getattr(reading, option)}": leave it out'
            )
    if reading.document is not None and not any(f in ("text", "binary") for f in formats()):
        warn(
            f'document="{reading.document}" is for plain text, but {subject} holds records, '
            "and each of those is one document"
        )


def warn_of_unread_fields(stream: Stream, name: str, reading: Reading) -> None:
    """Speak up if a file that was named on its own is read as text against expectation."""
    if stream.format != "text" or reading.input_format != "auto" or reading.binary:
        return
    if reading.field is not None:
        warn(f"{name} has no field {reading.field!r}, and is read as plain text")
    elif reason := file_types.why_not_records(stream.head, name):
        warn(
            f"{name} {reason}, and is read as plain text: name a field with field=NAME, "
            'or pass input_format="text" if that is meant'
        )


def _warn_of_plain_files(name: str, parts: list[Part], look: Callable[[Part], Stream]) -> None:
    """Speak up if a dataset comes with plain files, but not if source code comes with data."""
    candidates = [part for part in parts if file_types.promised(part.path)[0] not in (None, "text")]
    candidates.sort(key=lambda part: -(part.size or 0))
    looked_at = (part for part in candidates[:_MOST_LOOKS] if part.size)
    sample = next((part for part in looked_at if look(part).format in file_types.WITH_FIELDS), None)
    if sample is None:
        return
    suffix = _data_suffix(sample.path)
    others = [part for part in parts if part.size and not part.path.endswith(suffix)]
    data_size = sum(part.size or 0 for part in parts if part.path.endswith(suffix))
    unexpected = [part for part in others if not _is_data_or_paperwork(part.path)]
    if sum(part.size or 0 for part in unexpected) > data_size:
        return
    if suffix == ".json":  # the suffix does not tell data from settings
        others += candidates[::-1]
    plain = [part.name for part in others[:_MOST_LOOKS] if look(part).format == "text"]
    if plain:
        folder = name.rstrip("/") if os.path.isdir(name) else os.path.dirname(sample.path)
        warn(
            f"{name} holds records, but also plain files, which are read as text: "
            f"{listed(dict.fromkeys(plain), _MOST_NAMES_SHOWN)}. To leave them out, name the "
            f"data with a pattern such as '{folder or '.'}/**/*{suffix}'"
        )


def _data_suffix(path: str) -> str:
    """Return the suffix of the format, with that of any compression."""
    is_compressed = file_types.promised(path)[1] is not None
    return "." + ".".join(path.split(".")[-2 if is_compressed else -1 :])


def _is_data_or_paperwork(path: str) -> bool:
    is_data = file_types.promised(path)[0] in file_types.WITH_FIELDS
    return is_data or bool(_PAPERWORK.fullmatch(os.path.basename(path)))
