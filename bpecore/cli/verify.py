"""Check round trips, and compare ids and text with sentencepiece, tiktoken or Hugging Face.

It runs on your files and on generated texts. At the first difference it prints the smallest
input that shows it, and exits with status 1. A change that the model itself implies, such as
normalization, is counted and is no fault.
"""

from __future__ import annotations

import argparse
from collections.abc import Generator
from contextlib import closing

from .. import _native, corpus
from .._util.text import counted, printable
from ..testing import verifying
from ..testing.references import Reference, Text, find_reference
from ..testing.verifying import Difference, Tally
from . import flags

_DEFAULT_FUZZ = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_model_argument(parser)
    parser.add_argument("files", nargs="*", metavar="FILE", help=flags.FILES_HELP)
    parser.add_argument(
        "--fuzz",
        type=int,
        metavar="N",
        help=f"also check N generated texts (default: {_DEFAULT_FUZZ} if there is no FILE)",
    )
    parser.add_argument(
        "--seed", type=int, metavar="N", help="for the generated texts (default: 0)"
    )
    flags.add_progress_argument(parser)
    flags.add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    fuzz = args.fuzz
    if fuzz is None:
        fuzz = 0 if args.files else _DEFAULT_FUZZ
    if fuzz < 0 or not (fuzz or args.files):
        raise ValueError("give a FILE, or --fuzz a number of texts above 0")
    if not fuzz:
        flags.warn_if_given(args, "seed", idle="without --fuzz")
    if not args.files:
        flags.warn_if_given(args, *flags.reading_options(args), idle="without a FILE")
    tokenizer = flags.load_model(args)
    sources: dict[str, Generator[Text, None, None]] = {}
    if args.files:
        reading = corpus.Reading(**flags.reading_options(args))
        found = corpus.documents(args.files, reading, progress=flags.wants_progress(args))
        sources["files"] = _as_texts(found)
    if fuzz:
        sources["generated"] = (
            text for text in verifying.generate(tokenizer, fuzz, args.seed or 0)
        )
    reference, reasons = find_reference(tokenizer, args.model)
    for reason in reasons:
        print(f"NOT CHECKED: ids and decoded text against a reference: {printable(reason)}")
    complete = not reasons
    for name, documents in sources.items():
        tally = verifying.Tally()
        with closing(documents):  # which ends the progress bar before anything is printed
            difference = verifying.verify(tokenizer, reference, documents, tally)
        if difference:
            print(f"{name}: text {tally.texts + 1:,} shows a difference")
            _print_difference(difference)
            return 1
        if not tally.texts:
            raise ValueError("the files hold no text to check")
        _print_tally(name, tally, reference)
        complete &= tally.compared == tally.texts
    print("OK" if complete else "OK, as far as checked")
    return 0


def _as_texts(documents: Generator[bytes, None, None]) -> Generator[Text, None, None]:
    with closing(documents):
        for document in documents:
            yield document if _native.utf8_error(document) >= 0 else document.decode()


def _print_tally(name: str, tally: Tally, reference: Reference | None) -> None:
    sizes = {"text": tally.texts, "byte": tally.size, "token": tally.tokens}
    print(f"{name}: " + ", ".join(counted(number, noun) for noun, number in sizes.items()))
    print(f"  round trip   {tally.texts - tally.losses.total():,} unchanged")
    for cause, number in tally.losses.most_common():
        print(f"               {number:,} changed as the model implies: {cause}")
    if reference and tally.compared:
        ours = tally.compared_size / tally.seconds / 1e6
        theirs = tally.compared_size / tally.reference_seconds / 1e6
        print(f"  ids, text    {tally.compared:,} equal to {reference.name}")
        print(f"  encoding     bpecore {ours:.1f} MB/s, {reference.name} {theirs:.1f} MB/s")
    if reference and (left := tally.texts - tally.compared):
        print(f"  NOT CHECKED  {counted(left, 'text')} that {reference.name} cannot encode")


def _print_difference(difference: Difference) -> None:
    rows = {
        "input": difference.text,
        "bpecore": difference.found,
        difference.source: difference.expected,
    }
    print(f"DIFFERENT {difference.what}")
    for label, value in rows.items():
        print(f"  {label:<{max(map(len, rows))}}  {printable(repr(value))}")
