"""Turn ids back into text.

Reads a line of ids for each document, as `encode` prints them or as a Python list, or a token
file. Documents are printed as lines for a codepoint model and end to end for a byte model,
unless --document says otherwise.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator, Sequence

from .. import corpus
from .._util.text import printable
from ..tokenfile.reader import holds_tokens, read_documents
from . import flags

_PUNCTUATION = bytes.maketrans(b"[],", b"   ")
_NOT_AN_ID = re.compile(rb"[^\d\s-]|\d{11}|\S-|-(?!\d)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model_argument(parser)
    parser.add_argument(
        "files",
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
    end = b"\n" if (args.document or corpus.default_document(tok.mode)) == "line" else b""
    skips = flags.given(args, "skip_special", "skip_invalid")
    on_terminal = sys.stdout.isatty()
    for name in args.files:
        for place, ids in _documents(name, tok.vocab_size):
            try:
                data = tok.decode_bytes(ids, **skips) + end
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None
            sys.stdout.buffer.write(_for_terminal(data) if on_terminal else data)
            if on_terminal:
                sys.stdout.buffer.flush()
    return 0


def _documents(name: str, vocab_size: int) -> Iterator[tuple[str, Sequence[int]]]:
    if holds_tokens(name):
        for number, ids in enumerate(read_documents(name, vocab_size), 1):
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


def _for_terminal(data: bytes) -> bytes:
    """Ids may spell escape sequences, which must not run."""
    text = re.sub(r"[^\n\t]+", lambda run: printable(run[0]), data.decode(errors="replace"))
    return (text.removesuffix("\n") + "\n").encode(sys.stdout.encoding, "replace")
