"""Change a tokenizer's vocabulary or configuration.

The edits apply in this order, whatever theirs on the command line: shrink, rename, add special
tokens, add tokens, configure. TARGET is written as `bpecore convert` writes it. If it is the folder
that MODEL names, that folder is brought up to date.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from ..formats.reading import template_text
from ..storage import model_files, publishing
from ..storage.atomic import write_atomically
from ..storage.overwriting import check_output, is_same_file
from ..tokenizer import Tokenizer
from . import convert, flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    convert.add_arguments(parser)
    edits = parser.add_argument_group("edits; those that name tokens or keys may be repeated")
    edits.add_argument(
        "--add-token", action="append", metavar="TEXT", help="add a token that always matches"
    )
    edits.add_argument(
        "--add-special-token", action="append", metavar="TEXT", help="add a special token"
    )
    edits.add_argument(
        "--rename",
        action="append",
        nargs=2,
        metavar=("OLD", "NEW"),
        help="give a special, added or placeholder token another text",
    )
    edits.add_argument(
        "--config",
        action="append",
        type=_key_and_value,
        metavar="KEY=VALUE",
        help="set a key of tokenizer_config.json; the value is JSON, or else text",
    )
    edits.add_argument("--chat-template", metavar="FILE", help="take the template from this file")
    edits.add_argument("--shrink", type=int, metavar="SIZE", help="drop tokens until SIZE are left")
    edits.add_argument(
        "--on",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="with --shrink, drop the tokens that this corpus needs least",
    )
    edits.add_argument(
        "--id-map", metavar="FILE", help="with --shrink, write each old id's new id as JSON"
    )
    flags.add_reading_arguments(parser)
    flags.add_work_arguments(parser, cluster=False)


def _key_and_value(text: str) -> tuple[str, Any]:
    key, sign, value = text.partition("=")
    if not key or not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, such as 'pad_token=<pad>'")
    try:
        return key, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    except ValueError:
        return key, value


def run(args: argparse.Namespace) -> int:
    keys = dict(args.config or ())
    if args.chat_template is not None:
        try:
            keys["chat_template"] = template_text(Path(args.chat_template).read_bytes())
        except ValueError as error:
            raise ValueError(f"{args.chat_template}: {error}") from None
    if not (keys or flags.given(args, "shrink", "rename", "add_token", "add_special_token")):
        raise ValueError("name an edit, such as --add-token TEXT; `bpecore convert` only converts")
    if args.shrink is None and (args.on or args.id_map):
        raise ValueError("--on and --id-map go with --shrink SIZE")
    if model_files.is_folder(args.target) and is_same_file(args.model, args.target):
        args.to = args.to or "huggingface"
        publishing.recover(args.target)  # an earlier edit may have been killed
    format = convert.target_format(args)
    _check_outputs(args, format)
    old = flags.load_model(args)
    tok = shrunk = _shrunk(old, args)
    if args.rename:
        tok = tok.rename(dict(args.rename))
    if args.add_special_token:
        tok = tok.with_special_tokens(args.add_special_token)
    if args.add_token:
        tok = tok.with_tokens(args.add_token)
    if keys:
        tok = tok.with_config(**keys)
    if args.id_map is not None:  # first, since nothing can tell it once MODEL is replaced
        write_atomically(args.id_map, json.dumps(shrunk.ids_from(old)).encode())
    convert.write(tok, args.target, format, compact=args.compact, exact=not args.inexact)
    return 0


def _check_outputs(args: argparse.Namespace, format: str) -> None:
    for path, kind in convert.outputs(args.target, format).items():
        check_output(path, kind, flags.corpus_paths(args))  # it may be MODEL itself
        if args.id_map is not None and is_same_file(args.id_map, path):
            raise ValueError(f"--id-map and the edited tokenizer would both be {path}: rename one")
    if args.id_map is not None:
        check_output(args.id_map, "id map", flags.corpus_paths(args))


def _shrunk(tok: Tokenizer, args: argparse.Namespace) -> Tokenizer:
    if args.on:
        return tok.shrink(args.shrink, on=args.on, **flags.analysis_options(args))
    if unused := flags.reading_options(args) | flags.given(args, "threads"):
        raise ValueError(f"--{next(iter(unused)).replace('_', '-')} goes with --on FILE")
    return tok if args.shrink is None else tok.shrink(args.shrink)
