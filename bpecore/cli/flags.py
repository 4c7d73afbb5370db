"""Arguments that several commands share, and loading the models that they name."""

from __future__ import annotations

import argparse
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from .. import corpus
from .._util import require
from .._util.warning import warn
from ..errors import ModelError
from ..loader import load
from ..storage.stores import is_url, redacted

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..tokenizer import Tokenizer

FILES_HELP = "files, folders or quoted globs; - is standard input"
_READING = ("document", "field", "encoding", "input_format", "skip_bad_records")
# Names that the files of many models share.
_COMMON_STEMS = ("tokenizer", "tiktoken", "tekken", "spiece", "vocab", "merges", "encoder")
_HUB_CACHE = re.compile(r"/models--([^/]+)/snapshots/")


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set, so that each default lives only in the Python API."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def warn_if_given(args: argparse.Namespace, *names: str, idle: str) -> None:
    """Say so if the user set an option that has no effect in this run. `idle` says why."""
    for name in given(args, *names):
        warn(f"--{name.replace('_', '-')} has no effect {idle}")


def corpus_paths(args: argparse.Namespace, *, local_only: bool = False) -> Iterator[str]:
    """Yield the path of each file of the command's corpus, if it has one."""
    for names in given(args, "files", "on").values():
        for name in names:
            if not (local_only and is_url(name)):
                yield from (part.path for part in corpus.find(name))


def local_inputs(args: argparse.Namespace) -> Iterator[str]:
    """Yield the path of each local file that the command reads, or "-" for standard input."""
    yield from given(args, "model", "base", "chat_template").values()
    for names in given(args, "models", "ids").values():
        yield from names
    yield from corpus_paths(args, local_only=True)


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a tokenizer in any supported format")
    group = parser.add_argument_group("loading the model")
    group.add_argument(
        "--pattern",
        action="append",
        help="the split pattern, for a format that holds none: a name, a regex or 'none'; "
        "several split in turn",
    )
    group.add_argument(
        "--special-tokens",
        action="append",
        type=_name_and_id,
        metavar="NAME=ID",
        help="a special token, for a format that holds none; may be repeated",
    )
    group.add_argument("--sha256", metavar="HEX", help="refuse a file with another checksum")


def _name_and_id(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=ID, such as '<|end|>=50256'")
    return name, int(number)


def pattern_option(args: argparse.Namespace) -> dict[str, Any]:
    patterns = given(args, "pattern").get("pattern")
    if patterns is None:
        return {}
    if patterns in (["none"], ["None"]):
        return {"pattern": None}
    return {"pattern": patterns[0] if len(patterns) == 1 else patterns}


def load_model(args: argparse.Namespace) -> Tokenizer:
    options = pattern_option(args) | given(args, "sha256")
    for name, token in args.special_tokens or ():
        first = options.setdefault("special_tokens", {}).setdefault(name, token)
        if first != token:
            raise ValueError(f"--special-tokens gives {name!r} two ids, {first} and {token}")
    return load(args.model, **options)


def model_name(path: str) -> str:
    """Name a model by its file, and by its folder too if the file's name says nothing."""
    if is_url(path):
        return redacted(path).partition("://")[2]
    file = Path(os.path.abspath(path))
    if cached := _HUB_CACHE.search(file.as_posix()):
        return cached[1].replace("--", "/")
    if file.name.partition(".")[0] in _COMMON_STEMS:
        return f"{file.parent.name}/{file.name}"
    return file.name


def add_models_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="in any supported format")
    parser.add_argument(
        "--pattern", action="append", help="the split pattern, for each model that holds none"
    )


def load_models(args: argparse.Namespace) -> dict[str, Tokenizer]:
    """Load each model under its name, with `--pattern` only if it does not load without."""
    paths = list(dict.fromkeys(args.models))
    names = [model_name(path) for path in paths]
    if len(set(names)) < len(names):
        names = list(map(redacted, paths))
    models = {}
    pattern_used = False
    for name, path in zip(names, paths, strict=True):
        try:
            models[name] = load(path)
        except ModelError:
            if args.pattern is None:
                raise
            models[name] = load(path, **pattern_option(args))
            pattern_used = True
    if not pattern_used:
        warn_if_given(args, "pattern", idle="here, since every model has its own")
    return models


def add_allowed_special_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allowed-special",
        action="append",
        default=[],
        metavar="TOKEN",
        help="read this special token's text as its id; may be repeated, or be 'all'",
    )


def allowed_special(args: argparse.Namespace) -> Literal["all"] | list[str]:
    return "all" if "all" in args.allowed_special else args.allowed_special


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the corpus")
    group.add_argument("--document", choices=("line", "file"), help="what a document of text is")
    group.add_argument(
        "--field",
        metavar="NAME",
        help="the key or column with the text, or a path such as meta.body (default: text)",
    )
    group.add_argument(
        "--encoding", metavar="NAME", help="such as cp1252, or 'binary' (default: utf-8)"
    )
    group.add_argument(
        "--input-format",
        choices=("auto", "text", "jsonl", "json", "csv", "tsv"),
        help="csv is any table with a header, and tsv is text, a tab and a weight (default: auto)",
    )
    group.add_argument(
        "--skip-bad-records",
        action="store_true",
        default=None,
        help="pass over records that cannot be read, and say how many",
    )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords for `corpus.Reading`. `document` is absent unless the user chose one."""
    return given(args, *_READING)


def add_work_arguments(parser: argparse.ArgumentParser, *, cluster: bool = True) -> None:
    group = parser.add_argument_group("running")
    group.add_argument("--threads", type=int, metavar="N", help="default: one for each core")
    if cluster:
        group.add_argument("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")
    add_progress_argument(group)


def add_progress_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show progress (default: if standard error is a terminal)",
    )


def add_analysis_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--on", nargs="+", action="extend", required=True, metavar="FILE", help=FILES_HELP
    )
    add_reading_arguments(parser)
    add_work_arguments(parser, cluster=False)


def analysis_options(args: argparse.Namespace) -> dict[str, Any]:
    return reading_options(args) | {"threads": args.threads, "progress": wants_progress(args)}


def wants_progress(args: argparse.Namespace) -> bool:
    return sys.stderr.isatty() if args.progress is None else bool(args.progress)


@contextmanager
def connect(args: argparse.Namespace) -> Iterator[Executor | None]:
    """Yield the executor that `--scheduler` names, if any."""
    if args.scheduler is None:
        yield None
        return
    if not args.scheduler.strip():  # Dask would start a cluster of its own
        raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    distributed = require("distributed", "dask", "--scheduler")
    try:  # a client that fails on its address takes a minute to clean up
        distributed.comm.resolve_address(args.scheduler)
    except (ValueError, OSError) as error:
        raise ValueError(f"--scheduler {args.scheduler}: {error}") from None
    for name in ("distributed", "distributed.client"):  # they log tracebacks of what they raise
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with distributed.Client(args.scheduler, set_as_default=False, timeout=10) as client:
        if not client.nthreads():
            print("bpecore: waiting for a worker to join the cluster", file=sys.stderr)
        try:
            yield client.get_executor()
        except distributed.KilledWorker as error:
            raise OSError(f"the cluster gave up: {error}") from None
