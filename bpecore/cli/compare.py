"""Compare what the same files cost under several tokenizers.

A folder or a quoted glob counts as one file. Words are what whitespace separates. "Fallback" is
the share of byte-fallback tokens, or in a byte model of lone bytes of longer characters.
"""

from __future__ import annotations

import argparse
import json

from .._util.text import table
from ..analysis import compare
from .flags import (
    add_allowed_special_argument,
    add_analysis_arguments,
    add_models_argument,
    allowed_special,
    analysis_options,
    load_models,
)

_COLUMNS = {
    "tokens": ("tokens", ","),
    "bytes/token": ("bytes_per_token", ".2f"),
    "tokens/word": ("tokens_per_word", ".2f"),
    "fallback": ("byte_fallback_share", ".2%"),
    "unknown": ("unknown_share", ".2%"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_models_argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the tables")
    add_allowed_special_argument(parser)
    add_analysis_arguments(parser)


def run(args: argparse.Namespace) -> int:
    models = load_models(args)
    result = compare(
        models, args.on, allowed_special=allowed_special(args), **analysis_options(args)
    )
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


def _cell(value: float | None, spec: str) -> str:
    if value is None:
        return "-"
    return "<0.01%" if spec == ".2%" and 0 < value < 0.0001 else format(value, spec)
