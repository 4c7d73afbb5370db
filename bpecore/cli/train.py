"""Learn a tokenizer from a corpus.

The default is a codepoint model with LLaMA's options, learned from lines. --mode byte learns a
GPT-style model from whole files, and --algorithm unigram a model like T5's.
"""

from __future__ import annotations

import argparse
import errno
import os
import re
import sys
from collections import Counter

from .. import load, trainer
from .._util.text import counted, printable, table
from ..formats.writing import write_vocab_listing
from ..model import file_schema
from ..model.step_types import NORMAL_FORMS
from ..storage.overwriting import check_model_name, check_output
from ..storage.stores import is_url, location, redacted, store_of
from ..tokenizer.internal import model_of
from ..trainer.train_options import BYTE_OPTIONS, ROLES
from . import flags

_FIELDS = file_schema.TRAINER | file_schema.NORMALIZER
_METAVARS = {int: "N", float: "X", str: "TEXT"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... -o MODEL --vocab-size N [options]"
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help=flags.FILES_HELP)
    add("-o", "--output", required=True, metavar="MODEL", help="the .model file to write")
    add("--vocab-size", required=True, type=int, metavar="N", help="counting every token")
    add("--mode", choices=("codepoint", "byte"), help="default: codepoint, or the base's")
    add("--algorithm", choices=("bpe", "unigram"), help="default: bpe")
    add("--special-tokens", nargs="+", action="extend", metavar="TOKEN", help="such as '<|end|>'")
    for role in ROLES:
        name = role.removesuffix("_token").upper()
        add(f"--{role.replace('_', '-')}", metavar="TOKEN", help=f"the special token for {name}")
    add("--min-frequency", type=int, metavar="N", help="stop at the first pair rarer than this")
    add("--base", metavar="MODEL", help="a tokenizer to add tokens to")
    add(
        "--hard-vocab-limit",
        action=argparse.BooleanOptionalAction,
        help="whether a size that the corpus cannot reach is an error (default: yes)",
    )
    add("--vocab", action="store_true", help="also write SentencePiece's .vocab beside the model")
    add("--trace", action="store_true", help="print each merge, its count and the corpus length")
    _add_mix_arguments(parser.add_argument_group("mixing sources; each FILE is one"))
    flags.add_reading_arguments(parser)
    flags.add_work_arguments(parser)
    _add_byte_arguments(parser.add_argument_group("byte options"))
    group = parser.add_argument_group("codepoint options, named as in SentencePiece")
    for name in trainer.CODEPOINT_OPTIONS:
        _add_codepoint_option(group, name)


def _add_mix_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--weights",
        nargs="+",
        action="extend",
        type=float,
        metavar="X",
        help="one for each FILE, by which its counts are multiplied",
    )
    group.add_argument(
        "--balance",
        action="store_true",
        default=None,
        help="take the weights as shares of the text, whatever the sources' sizes",
    )
    group.add_argument(
        "--max-bytes", type=int, metavar="N", help="take an even sample of each larger source"
    )


def _add_byte_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--pattern",
        action="append",
        help="a name such as gpt2, a regex or 'none' (default: llama3, or the base's); "
        "several split in turn",
    )
    group.add_argument("--normalization", choices=NORMAL_FORMS, help="default: none")
    group.add_argument("--max-token-length", type=int, metavar="N", help="in bytes")


def _add_codepoint_option(group: argparse._ArgumentGroup, name: str) -> None:
    flag = f"--{name.replace('_', '-')}"
    field = _FIELDS.get(name)
    default = trainer.CODEPOINT_DEFAULTS.get(name, field.default if field else "")
    if field and field.type is bool:
        shown = f"default: {'yes' if default else 'no'}"
        group.add_argument(flag, action=argparse.BooleanOptionalAction, help=shown)
    elif field and field.repeated:
        shown = "in byte mode too" if name in BYTE_OPTIONS else ""
        group.add_argument(flag, nargs="+", action="extend", metavar="TOKEN", help=shown)
    else:
        kind = field.type if field else str
        metavar = "FILE" if name.endswith("_tsv") else _METAVARS[kind]
        shown = f"default: {default!r}" if default != "" else ""
        group.add_argument(flag, type=kind, metavar=metavar, help=shown)


def run(args: argparse.Namespace) -> int:
    options = flags.given(
        args, "mode", "algorithm", "special_tokens", "hard_vocab_limit", "threads"
    )
    options |= flags.given(args, *trainer.CODEPOINT_OPTIONS) | flags.reading_options(args)
    options |= flags.given(args, "balance", "max_bytes", "min_frequency", *ROLES)
    options |= flags.given(args, *BYTE_OPTIONS) | flags.pattern_option(args)
    if args.base is not None:  # a rank file cannot be loaded without a pattern
        options["base"] = load(args.base, **flags.pattern_option(args))
    for name in ("special_tokens", "control_symbols", "user_defined_symbols"):
        for token in options.get(name, ()):
            _check_token(f"--{name.replace('_', '-')}", token)
    check_model_name(args.output)
    outputs = [args.output]
    if args.vocab:
        if (options["base"].mode if "base" in options else args.mode) == "byte":
            raise ValueError("--vocab is for codepoint models: a byte model has no .vocab file")
        outputs.append(f"{args.output.removesuffix('.model')}.vocab")
    for path, kind in zip(outputs, (".model file", ".vocab listing"), strict=False):
        _check_folder(path)
        check_output(path, kind, flags.corpus_paths(args))

    merges: list[trainer.Merge] = []
    sources: list[trainer.Source] = []
    if flags.given(args, "weights", "balance", "max_bytes"):
        options["on_source"] = sources.append
    files = args.files if args.weights is None else _weighted(args.files, args.weights)
    with flags.connect(args) as executor:
        tok = trainer.train(
            files,
            vocab_size=args.vocab_size,
            executor=executor,
            progress=flags.wants_progress(args),
            on_merge=merges.append if args.trace else None,
            **options,
        )
    tok.save(args.output)  # first, so that `--trace | head` still leaves the model
    if args.vocab:
        write_vocab_listing(model_of(tok), outputs[1])
    kind = "Unigram" if tok.algorithm == "unigram" else tok.mode
    summary = f"a {kind} model of {counted(tok.vocab_size, 'token')}"
    if tok.vocab_size < args.vocab_size:
        summary += ", which is all that this corpus gives"
    print(printable(redacted(f"wrote {' and '.join(outputs)}: {summary}")), file=sys.stderr)
    if sources:  # standard output is for the trace, if there is one
        print(_mix_table(sources), file=sys.stderr if args.trace else sys.stdout)
    if args.trace:
        print("id\tleft\tright\ttoken\tcount\tlength")
        for merge in merges:
            texts = tok.id_to_token(merge.left), tok.id_to_token(merge.right), merge.token
            print(merge.id, *map(printable, texts), merge.count, merge.length, sep="\t")
    return 0


def _weighted(files: list[str], weights: list[float]) -> dict[str, float]:
    if len(weights) != len(files):
        raise ValueError(
            f"--weights has {counted(len(weights), 'number')} for {counted(len(files), 'source')}: "
            "give one for each FILE, and put a glob in quotes to make it one source"
        )
    for name, times in Counter(files).items():
        if times > 1:
            raise ValueError(f"{name} is named {times} times: name it once, with all its weight")
    return dict(zip(files, weights, strict=True))


def _mix_table(sources: list[trainer.Source]) -> str:
    rows = [["source", "bytes", "sampled", "share", "bytes/token"]]
    for name, size, sampled, share, bytes_per_token in sources:
        rows.append([name, f"{size:,}", f"{sampled:,}", f"{share:.1%}", f"{bytes_per_token:.2f}"])
    return table(rows, labels=1)


def _check_token(flag: str, token: str) -> None:
    """Refuse what is likely meant as something else. In Python, any text may be a token."""
    if os.path.isfile(token):
        advice = "name the corpus's files before this option"
    elif re.search(r"[>\]], ?[<\[]", token):
        advice = "part several tokens with spaces, not commas"
    elif re.search(r"[>\]]=\d+$", token):
        advice = "training chooses the ids, so give only the name"
    else:
        return
    raise ValueError(f"{flag} would take {token!r} as the text of one token: {advice}")


def _check_folder(path: str) -> None:
    """Find a wrong name now, not after hours of training."""
    path = location(path)
    store = store_of(path)
    folder = "/".join(path.split("/")[:3]) if is_url(path) else os.path.dirname(path) or "."
    if store.is_folder(path) or not store.split(path)[1]:
        raise ValueError(f"-o needs the name of a file, such as my.model, not the folder {path!r}")
    if not store.is_folder(folder):
        raise FileNotFoundError(errno.ENOENT, "No such folder for the model", folder)
    if not is_url(path) and not os.path.exists(path) and not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, "Cannot write to the folder", folder)
