"""Count the tokens of each file, and print their total.

A file is counted as `encode -o` writes it: plain text whole, and a file of records by the text of
each record. Binary files are skipped with a warning.
"""

from __future__ import annotations

import argparse
import json
from itertools import repeat

from .. import corpus
from .._util.text import printable
from .._util.warning import warn
from ..tokenizer.internal import Encoding, encoding_of
from . import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model_argument(parser)
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=flags.FILES_HELP)
    flags.add_allowed_special_argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the rows")
    flags.add_reading_arguments(parser)
    flags.add_work_arguments(parser, cluster=False)


def run(args: argparse.Namespace) -> int:
    encoder = encoding_of(flags.load_model(args), allowed_special=flags.allowed_special(args))
    reading = corpus.Reading(**flags.reading_options(args), default_document="file")
    progress = flags.wants_progress(args)
    with corpus.open_corpus(args.files, reading, threads=args.threads, progress=progress) as source:
        counts = list(source.run(_count, [[part] for part in source.parts], repeat((encoder,))))
    rows, skipped = [], []
    for part, count in zip(source.parts, counts, strict=True):
        name = "-" if part.path == "-" else part.name
        if count is None:
            warn(f"skipped {part.name}, which is a binary file")
            skipped.append(name)
        else:
            rows.append((name, count))
    total = sum(count for _, count in rows)
    if args.json:
        files = [{"path": name, "tokens": count} for name, count in rows]
        print(json.dumps({"files": files, "skipped": skipped, "total": total}, indent=2))
    else:
        for name, count in [*rows, ("total", total)]:
            print(f"{count:>{len(str(total))}} {printable(name)}")
    return 0


def _count(file: corpus.Corpus, encoder: Encoding) -> int | None:
    """Return the number of tokens, or None for a binary file."""
    try:
        return sum(file.map(lambda block: len(encoder.block(block)[0]), encoder.boundary))
    except corpus.BinaryFileError:
        return None
