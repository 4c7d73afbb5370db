"""Compare what the same files cost under several tokenizers.

A folder or a quoted glob counts as one file. Words are what whitespace separates. "Fallback" is
the share of byte-fallback tokens, or in a byte model of lone bytes of longer characters.
"""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Sequence

from .. import ModelError, Tokenizer, load
from ..analysis import compare
from ._options import add_analysis_arguments, analysis_options, pattern_option, warn_if_given
from ._table import table

_COLUMNS = {
    "tokens": ("tokens", ","),
    "bytes/token": ("bytes_per_token", ".2f"),
    "tokens/word": ("tokens_per_word", ".2f"),
    "fallback": ("byte_fallback_share", ".2%"),
    "unknown": ("unknown_share", ".2%"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="in any supported format")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the tables")
    parser.add_argument(
        "--pattern", action="append", help="the split pattern, for each model that holds none"
    )
    add_analysis_arguments(parser)


def run(args: argparse.Namespace) -> int:
    paths = list(dict.fromkeys(args.models))
    models = dict(zip(_names(paths), _load_all(paths, args), strict=True))
    result = compare(models, args.on, **analysis_options(args))
    if args.json:
        print(json.dumps(result, indent=2))
        return 0
    rows = [["file", "model", *_COLUMNS, "round trip"]]
    for n, row in enumerate(result["results"]):
        cells = (_cell(row[key], spec) for key, spec in _COLUMNS.values())
        file = row["file"] if n % len(models) == 0 else ""
        rows.append([file, row["model"], *cells, "yes" if row["round_trips"] else "no"])
    print(table(rows, labels=2))
    if result["overlap"]:
        rows = [["vocabulary", "and", "shared tokens", "of the first", "of the second"]]
        for pair in result["overlap"]:
            shares = (_cell(share, ".1%") for share in pair["shares"])
            rows.append([*pair["models"], f"{pair['shared']:,}", *shares])
        print("\n" + table(rows, labels=2))
    return 0


def _names(paths: Sequence[str]) -> Sequence[str]:
    """Name models by their files' names, if that tells them apart."""
    names = [os.path.basename(os.path.abspath(path)) for path in paths]
    return names if len(set(names)) == len(names) else paths


def _load_all(paths: Sequence[str], args: argparse.Namespace) -> list[Tokenizer]:
    """Load each model, with `--pattern` only if it does not load without."""
    models = []
    pattern_used = False
    for path in paths:
        try:
            models.append(load(path))
        except ModelError:
            if args.pattern is None:
                raise
            models.append(load(path, **pattern_option(args)))
            pattern_used = True
    if not pattern_used:
        warn_if_given(args, "pattern", idle="here, since every model has its own")
    return models


def _cell(value: float | None, spec: str) -> str:
    if value is None:
        return "-"
    return "<0.01%" if spec == ".2%" and 0 < value < 0.0001 else format(value, spec)
