"""Convert a tokenizer to another format.

Without --to, a TARGET that ends in .model gets bpecore's own format, one that ends in
.tiktoken a rank file, and one that ends in .gguf a vocabulary for llama.cpp. "huggingface" and
"gpt2" write a folder.
"""

from __future__ import annotations

import argparse
import os
import sys

from .._util.text import counted, printable
from .._util.warning import warn
from ..formats import FORMATS
from ..model.known_patterns import scanner_for
from ..storage.overwriting import check_output
from ..storage.stores import redacted
from ..tokenizer import Tokenizer
from ..tokenizer.internal import model_of, uses_regex_package
from .flags import add_model_argument, load_model

_BY_SUFFIX = {".model": "model", ".tiktoken": "tiktoken", ".gguf": "gguf"}
_FILE_KINDS = {
    "model": ".model file",
    "tiktoken": "rank file",
    "gguf": "GGUF vocabulary",
    "minbpe": "minbpe model",
}
_FOLDER_FILES = {"huggingface": ["tokenizer.json"], "gpt2": ["vocab.json", "merges.txt"]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("target", metavar="TARGET", help="the file or folder to write")
    parser.add_argument("--to", choices=("model", *FORMATS), help="the format to write")
    parser.add_argument(
        "--compact", action="store_true", help="write the .model that is smallest to download"
    )
    parser.add_argument(
        "--inexact",
        action="store_true",
        help="write an export even if its library gives other ids, and warn of each difference",
    )


def run(args: argparse.Namespace) -> int:
    format = target_format(args)
    for path, kind in outputs(args.target, format).items():
        check_output(path, kind)
    write(load_model(args), args.target, format, compact=args.compact, exact=not args.inexact)
    return 0


def target_format(args: argparse.Namespace) -> str:
    format: str | None = args.to or _BY_SUFFIX.get(os.path.splitext(args.target)[1])
    if format is None:
        raise ValueError(
            f"the name {args.target!r} does not tell the format: add --to with one of "
            f"model, {', '.join(FORMATS)}"
        )
    if args.compact and format != "model":
        raise ValueError(f"--compact is a form of .model, and not of {format}: leave it out")
    if args.inexact and format == "model":
        raise ValueError("--inexact is for exports, and a .model is always exact: leave it out")
    return format


def outputs(target: str, format: str) -> dict[str, str]:
    """Return the kind of each file that is written without being read first, by its path."""
    if format in _FOLDER_FILES:
        return {os.path.join(target, name): name for name in _FOLDER_FILES[format]}
    kinds = {target: _FILE_KINDS[format]}
    if format == "minbpe" and target.endswith(".model"):
        kinds[target.removesuffix(".model") + ".vocab"] = ".vocab listing"
    return kinds


def write(tok: Tokenizer, target: str, format: str, *, compact: bool, exact: bool) -> None:
    if format == "model":
        tok.save(target, compact=compact)
        if uses_regex_package(tok):
            warn(
                "the C library cannot open this model, since no automaton can express one of its "
                "regexes: avoid back-references, and looking ahead or behind by over one character"
            )
    else:
        tok.export(target, format, exact=exact)
    report = f"wrote {redacted(target)}: {counted(tok.vocab_size, 'id')}, as {format}"
    if format == "tiktoken":
        patterns = model_of(tok).patterns
        report += (
            f". A rank file holds neither the pattern ({scanner_for(patterns) or patterns[0]}) "
            f"nor special tokens ({len(tok.special_tokens)} here): pass them when you load it"
        )
    print(printable(report), file=sys.stderr)
