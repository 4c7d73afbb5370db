"""The reading options, the reader's limits, and the count of skipped records."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._util import fork_waits
from .._util.arguments import switch
from .._util.text import counted
from .._util.warning import warn
from ..errors import CorpusError

BLOCK_SIZE = 1 << 20  # half of this costs 3% more time on JSON Lines, and 10% on Parquet
MAX_RECORD = 1 << 29  # bytes held at once: a JSON line, or text with no exact place to cut
MAX_DEPTH = 200  # of JSON nesting
MAX_WEIGHT = 1 << 63
DOCUMENTS = ("line", "file")
INPUT_FORMATS = ("auto", "text", "jsonl", "json", "csv", "tsv")
OPTIONS = ("document", "field", "encoding", "input_format", "skip_bad_records")

# Advice that several error messages give.
NAME_THE_ENCODING = "name the file's encoding with encoding=NAME"
AS_BYTES = 'pass encoding="binary" for raw bytes'
AS_TEXT = 'pass input_format="text" to read the file as plain text'


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How files become documents: the user's `OPTIONS`, and what the caller takes by default."""

    document: str | None = None  # of plain text; a record is always one document
    field: str | None = None
    encoding: str = "utf-8"  # or "binary"; a byte order mark overrides any other
    input_format: str = "auto"
    skip_bad_records: bool = False
    default_document: str = "line"

    def __post_init__(self) -> None:
        if self.document is not None:
            _check_choice("document", self.document, DOCUMENTS)
        _check_choice("input_format", self.input_format, INPUT_FORMATS)
        if not isinstance(self.field, str | None):
            raise ValueError(f"field must be a name, not {self.field!r}")
        skip = switch("skip_bad_records", self.skip_bad_records)
        object.__setattr__(self, "skip_bad_records", skip)
        if not self.binary:
            object.__setattr__(self, "encoding", _codec_name(self.encoding))
        elif self.input_format in ("jsonl", "json", "csv"):
            raise ValueError(f'{self.input_format} is text, so its encoding cannot be "binary"')
        if self.field is not None and self.input_format == "text":
            raise ValueError('plain text has no field: leave out field, or input_format="text"')
        if self.field is not None and self.input_format == "tsv":
            raise ValueError(
                'input_format="tsv" is text and a weight on each line, and has no field: '
                'for a table with a header, also one with tabs, pass input_format="csv"'
            )

    @classmethod
    def for_analysis(cls, options: Mapping[str, Any]) -> Reading:
        """Check a user's keywords. Every analysis reads text files whole, so that counts agree."""
        if unknown := sorted(options.keys() - OPTIONS):
            raise ValueError(f"there is no option {unknown[0]}: use {', '.join(OPTIONS)}")
        return cls(**options, default_document="file")

    @property
    def binary(self) -> bool:
        return self.encoding == "binary"

    @property
    def lines(self) -> bool:
        """Whether a document of plain text is a line, and not a file."""
        return (self.document or self.default_document) == "line"

    @property
    def path(self) -> str:
        """Where a record holds its text."""
        return "text" if self.field is None else self.field

    def refuse_without_files(self) -> None:
        """Raise if an option was given that texts from memory, each taken whole, cannot follow."""
        whole = Reading(document="file")
        for name in OPTIONS:
            if getattr(self, name) not in (None, getattr(whole, name)):
                raise ValueError(
                    f"{name} is for reading files, and each of texts or counts is one document, "
                    "taken as it is: leave it out"
                )


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def _codec_name(encoding: str | None) -> str:
    try:
        with fork_waits:  # a codec is imported on first use
            name = codecs.lookup("utf-8" if encoding is None else encoding).name
        "".encode(name)  # refuses codecs that are not for text, such as "hex"
    except (LookupError, TypeError, ValueError):
        raise ValueError(
            f'unknown encoding {encoding!r}: name one such as "cp1252" or "utf-16", or "binary"'
        ) from None
    return "utf-8" if name == "utf-8-sig" else name


def default_document(mode: str) -> str:
    """What a document is for a tokenizer of this mode, unless the user says."""
    return "file" if mode == "byte" else "line"


@dataclass
class Skipped:
    """Decides a bad record's fate, and counts those that are passed over."""

    allowed: bool = False
    count: int = 0
    first: str = ""
    possible: bool = True  # false where nothing tells the end of a bad record

    def bad(self, problem: str, *remedies: str, error: type[CorpusError] = CorpusError) -> None:
        """Count a bad record if skipping is allowed, and otherwise raise."""
        if not self.allowed:
            if self.possible:
                remedies += ("pass skip_bad_records=True",)
            ways = ", or ".join(remedies)
            raise error(f"{problem}: {ways}") from None
        self.add(1, problem)

    def add(self, count: int, first: str) -> None:
        self.count += count
        self.first = self.first or first

    def __str__(self) -> str:
        return f"skipped {counted(self.count, 'bad record')}; the first: {self.first}"

    def report(self) -> None:
        if self.count:
            warn(str(self))

    def empty_corpus(self) -> CorpusError:
        return CorpusError("the corpus is empty" + (f": {self}" if self.count else ""))
