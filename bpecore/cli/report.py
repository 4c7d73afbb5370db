"""Write a page that explains and audits a tokenizer on a corpus.

The page is one file that works offline. It has the corpus's length at each vocabulary size, the
merges, sample text, the cost of each script, and the tokens that are unreachable, rare or from
very few documents. It quotes passages of the corpus.
"""

from __future__ import annotations

import argparse
import json
import sys
from contextlib import nullcontext

from .._util.text import printable
from ..analysis import report, report_html
from ..storage.atomic import atomic_file
from ..storage.overwriting import check_output
from ..storage.stores import redacted
from .flags import (
    add_analysis_arguments,
    add_model_argument,
    analysis_options,
    corpus_paths,
    load_model,
    model_name,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument(
        "-o", "--output", metavar="PAGE", help="the HTML file; - is standard output"
    )
    parser.add_argument("--json", action="store_true", help="print the page's data as JSON")
    add_analysis_arguments(parser)


def run(args: argparse.Namespace) -> int:
    output = args.output
    if not output and not args.json:
        raise ValueError("say where the report goes: -o report.html, or --json")
    if args.json and output == "-":
        raise ValueError("--json and -o - would both write to standard output: choose one")
    tok = load_model(args)
    to_file = output and output != "-"
    is_json_file = args.json and output and output.lower().endswith(".json")
    if to_file:
        check_output(
            output, "report in JSON" if is_json_file else "report page", corpus_paths(args)
        )
    # The file is opened first, so that a wrong path is known before the corpus is read.
    with atomic_file(output) if to_file else nullcontext(sys.stdout.buffer) as file:
        data = report(tok, args.on, **analysis_options(args))
        if is_json_file:
            file.write(json.dumps(data).encode() + b"\n")
        else:
            if output:
                file.write(report_html(data, title=model_name(args.model)).encode())
            if args.json:
                print(json.dumps(data))
    if to_file:
        kinds = ("unreachable", "unused", "rare", "concentrated")
        found = [f"{len(data['audit'][k]):,} {k}" for k in kinds if data["audit"][k] is not None]
        summary = f"wrote {redacted(output)}: of {tok.vocab_size:,} tokens, {', '.join(found)}"
        print(printable(summary), file=sys.stderr)
    return 0
