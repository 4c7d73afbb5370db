"""The reading options, the reader's limits, and the tally of skipped records."""

from __future__ import annotations

import codecs
from dataclasses import dataclass

from .._util._text import counted
from .._util._warn import warn
from ..errors import CorpusError

BLOCK_SIZE = 1 << 19
MAX_RECORD = 1 << 29  # bytes held at once: a JSON line, or text with no exact place to cut
MAX_DEPTH = 200  # of JSON nesting
MAX_WEIGHT = 1 << 63
DOCUMENTS = ("line", "file")
INPUT_FORMATS = ("auto", "text", "jsonl", "tsv")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How files become documents."""

    document: str = "line"  # of plain text; a JSON line or a Parquet row is always one document
    field: str = "text"
    encoding: str = "utf-8"  # or "binary"; a byte order mark overrides any other
    input_format: str = "auto"
    skip_bad_records: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("document", DOCUMENTS), ("input_format", INPUT_FORMATS)):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if not isinstance(self.field, str):
            raise ValueError(f"field must be a name, not {self.field!r}")
        if not self.binary:
            object.__setattr__(self, "encoding", _codec_name(self.encoding))
        elif self.input_format == "jsonl":
            raise ValueError('JSON Lines are text, so they cannot have the encoding "binary"')

    @property
    def binary(self) -> bool:
        return self.encoding == "binary"


def _codec_name(encoding: str | None) -> str:
    try:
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

    def bad(self, problem: str, *remedies: str) -> None:
        if not self.allowed:
            ways = ", or ".join([*remedies, "pass skip_bad_records=True"])
            raise CorpusError(f"{problem}: {ways}") from None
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
