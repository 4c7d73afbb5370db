"""Turn ids back into text.

Reads a line of ids for each document, as `encode` prints them or as a Python list, or a token
file. A byte model's documents are printed end to end, and each of a codepoint model's starts a
line, unless --document says otherwise.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import corpus
from .._util.text import printable
from ..tokenfile.reader import holds_tokens, read_documents
from ..tokenizer import Tokenizer
from . import flags

_PUNCTUATION = bytes.maketrans(b"[],", b"   ")
_NOT_AN_ID = re.compile(rb"[^\d\s-]|\d{11}|\S-|-(?!\d)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model_argument(parser)
    parser.add_argument(
        "ids",
        nargs="*",
        default=["-"],
        metavar="FILE",
        help="ids as text, a .bin or .npy token file, or a folder of shards; - is standard input",
    )
    parser.add_argument("--skip-special", action="store_true", help="leave out special tokens")
    parser.add_argument(
        "--skip-invalid", action="store_true", help="leave out ids that have no token, such as -100"
    )
    parser.add_argument(
        "--document", choices=("line", "file"), help="with 'line', a newline ends each document"
    )


def run(args: argparse.Namespace) -> int:
    tok = flags.load_model(args)
    document = args.document or corpus.default_document(tok.mode)
    for name in args.ids:
        texts = _decoded(name, tok, flags.given(args, "skip_special", "skip_invalid"))
        if args.document is None and document == "line" and holds_tokens(name):
            texts = _each_on_a_new_line(texts)
        elif document == "line":
            texts = (text + b"\n" for text in texts)
        for text in texts:
            _print(text)
    return 0


def _decoded(name: str, tok: Tokenizer, options: dict[str, Any]) -> Iterator[bytes]:
    for place, ids in _documents(name, tok):
        try:
            yield tok.decode_bytes(ids, **options)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None


def _each_on_a_new_line(texts: Iterable[bytes]) -> Iterator[bytes]:
    """Give back lines and files alike, since a token file does not say which its documents are.

    A line lost its line feed when it was read. A text that has one is a file or a record: it is
    given as it is, and parted from the next by a line feed only if it does not end in one.
    """
    owed = b""
    for text in texts:
        if b"\n" not in text:
            text += b"\n"
        yield owed + text
        owed = b"" if text.endswith(b"\n") else b"\n"


def _print(data: bytes) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(data)
        return
    # Ids may spell escape sequences, which must not run.
    text = re.sub(r"[^\n\t]+", lambda run: printable(run[0]), data.decode(errors="replace"))
    sys.stdout.buffer.write((text.removesuffix("\n") + "\n").encode(sys.stdout.encoding, "replace"))
    sys.stdout.buffer.flush()


def _documents(name: str, tok: Tokenizer) -> Iterator[tuple[str, Sequence[int]]]:
    if holds_tokens(name):
        for number, ids in enumerate(read_documents(name, tok), 1):
            yield f"{name}, document {number}", ids
        return
    for part in corpus.find(name):
        lines = corpus.documents(part.path, corpus.Reading(input_format="text"))
        for number, line in enumerate(lines, 1):
            place = f"{part.name}, line {number}"
            text = line.translate(_PUNCTUATION)
            if _NOT_AN_ID.search(text):
                bad = next(word for word in text.split() if _NOT_AN_ID.search(word))
                raise ValueError(f"{place}: {bad.decode()[:40]!r} is not an id")
            yield place, list(map(int, text.split()))
