"""Naming the models on a command line, and loading several."""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path

from .. import ModelError, Tokenizer, load
from .flags import pattern_option, warn_if_given

# Names that the files of many models share.
_COMMON_STEMS = ("tokenizer", "tiktoken", "tekken", "spiece", "vocab", "merges", "encoder")
_HUB_CACHE = re.compile(r"/models--([^/]+)/snapshots/")


def model_name(path: str) -> str:
    """Name a model by its file, and by its folder too if the file's name says nothing."""
    if path.startswith(("hf://", "tiktoken://")):
        return path.partition("://")[2]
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
        names = paths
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
