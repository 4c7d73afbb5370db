"""Turn text into ids.

Prints a line of ids for each document, or with -o writes a token file. A plain file is one
document, except that a codepoint model prints ids for each line. --document overrides both.
"""

from __future__ import annotations

import argparse
import re
import sys
from typing import TYPE_CHECKING, Any

from .. import corpus
from .._util.text import counted, printable
from ..storage.stores import location, redacted
from ..tokenfile import encode_files
from ..tokenfile.jobs import encode_in_turn
from ..tokenizer.internal import encoding_of
from . import flags

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

_NEED_OUTPUT = ("dtype", "index", "shard_size", "scheduler")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model_argument(parser)
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=flags.FILES_HELP)
    parser.add_argument(
        "-o", "--output", help="a .bin or .npy file, or a folder for shards; may be a URL"
    )
    for marker, verb in (("bos", "begin"), ("eos", "end")):
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument(
            f"--{marker}", action="store_true", help=f"{verb} each document with {marker.upper()}"
        )
        choice.add_argument(
            f"--{marker}-token",
            dest=marker,
            metavar="TOKEN",
            help=f"{verb} each document with this special token",
        )
    flags.add_allowed_special_argument(parser)
    parser.add_argument(
        "--lossless", action="store_true", help="keep a literal U+2581 and invalid bytes"
    )
    parser.add_argument("--dtype", help="uint16 or uint32 (default: the narrower that fits)")
    parser.add_argument(
        "--index", choices=("megatron",), help="also write Megatron-LM's .idx beside each .bin"
    )
    parser.add_argument(
        "--shard-size", type=_size, metavar="BYTES", help="of input per shard (default: 256M)"
    )
    flags.add_reading_arguments(parser)
    flags.add_work_arguments(parser)


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+) ?(?:([KMG])I?)?B?", text.upper())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500000, 64M or 1G")
    return int(match[1]) << 10 * " KMG".index(match[2] or " ")


def run(args: argparse.Namespace) -> int:
    tok = flags.load_model(args)
    options = flags.given(args, "bos", "eos", "lossless")
    options["allowed_special"] = flags.allowed_special(args)
    if args.output in (None, "-"):
        for name in flags.given(args, *_NEED_OUTPUT):
            raise ValueError(f"--{name.replace('_', '-')} is for a token file: name one with -o")
        _print_ids(tok, options, args)
        return 0
    options |= flags.given(args, "dtype", "index", "shard_size", "threads")
    options |= flags.reading_options(args)
    progress = flags.wants_progress(args)
    with flags.connect(args) as executor:
        done = encode_files(
            tok, args.files, args.output, executor=executor, progress=progress, **options
        )
    summary = f"{counted(done.tokens, 'token')} as {done.dtype}"
    summary += f" from {counted(done.documents, 'document')}"
    if done.paths != (location(args.output),):
        summary += f" in {counted(len(done.paths), 'shard')}"
        summary += f" ({done.reused:,} kept from an earlier run)" if done.reused else ""
    print(printable(f"wrote {redacted(args.output)}: {summary}"), file=sys.stderr)
    return 0


def _print_ids(tok: Tokenizer, options: dict[str, Any], args: argparse.Namespace) -> None:
    default = corpus.default_document(tok.mode)
    reading = corpus.Reading(**flags.reading_options(args), default_document=default)
    encoder = encoding_of(tok, **options)
    # Unless asked for, a bar would only garble ids that go to the same terminal.
    progress = args.progress or (flags.wants_progress(args) and not sys.stdout.isatty())
    with corpus.open_corpus(args.files, reading, threads=args.threads, progress=progress) as source:
        gap = ""  # owed before the next ids, when a document goes on from an earlier block
        for ids, ends in encode_in_turn(encoder, source):
            words = list(map(str, ids))
            pieces, start = list[str](), 0
            for end in ends:
                pieces += gap if end > start else "", " ".join(words[start:end]), "\n"
                gap, start = "", end
            if start < len(words):
                pieces += gap, " ".join(words[start:])
                gap = " "
            sys.stdout.write("".join(pieces))
