"""The command line. Each command is a module with `add_arguments(parser)` and `run(args)`."""

from __future__ import annotations

import argparse
import io
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from .. import __version__
from .._util import import_module
from .._util.text import printable
from ..storage.overwriting import check_standard_output
from ..storage.stores import redacted
from . import flags

COMMANDS = (
    "train",
    "encode",
    "decode",
    "count",
    "compare",
    "convert",
    "edit",
    "play",
    "report",
    "show",
    "verify",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bpecore: error: {printable(redacted(message))} (see `{self.prog} --help`)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is one line, not a traceback."""
    argv = list(sys.argv[1:] if argv is None else argv)
    options: list[str] = []

    def say(level: str, message: str) -> None:
        with suppress(OSError):
            line = printable(redacted(_with_flags(message, options, argv)))
            print(f"bpecore: {level}: {line}", file=sys.stderr)

    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII locale must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), _terminate_cleanly():
            warnings.showwarning = lambda message, *_, **__: say("warning", str(message))
            args = _parse(argv)
            options += vars(args)
            check_standard_output(flags.local_inputs(args))
            status: int = args._run(args)
            sys.stdout.flush()
            return status
    except BrokenPipeError:
        status = 141  # what a shell shows for SIGPIPE
    except KeyboardInterrupt:
        status = 130
    except (ValueError, OSError, ImportError, MemoryError) as error:
        say("error", _describe(error))
        status = 1
    try:
        if status != 130:  # after Ctrl-C, a reader that has stalled must not hold us
            sys.stdout.flush()
    except OSError:  # Python would try again at exit, and print a traceback
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def _parse(argv: list[str]) -> argparse.Namespace:
    if argv and argv[0] in COMMANDS:  # only the chosen command is imported
        module = import_module(f"{__package__}.{argv[0]}")
        parser = _Parser(
            prog=f"bpecore {argv[0]}",
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(parser)
        parser.set_defaults(_run=module.run)
        # The intermixed parser lets files follow options, but loses the meaning of "--".
        return (parser.parse_args if "--" in argv else parser.parse_intermixed_args)(argv[1:])

    parser = _Parser(prog="bpecore", description="Train, run and inspect tokenizers.")
    parser.add_argument("--version", action="version", version=f"bpecore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in () if argv == ["--version"] else COMMANDS:
        manual = import_module(f"{__package__}.{name}").__doc__ or ""
        commands.add_parser(name, help=manual.partition("\n")[0])
    parser.parse_args(argv or ["--help"])
    parser.error("the command must come first")


@contextmanager
def _terminate_cleanly() -> Iterator[None]:
    """Make SIGTERM unwind the stack, so that unfinished files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"{error.filename}: {error.strerror}"
    return str(error) or ("out of memory" if isinstance(error, MemoryError) else repr(error))


def _with_flags(message: str, options: Sequence[str], argv: Sequence[str]) -> str:
    """Spell advice such as `hard_vocab_limit=False` as the command's flag."""

    def flag(match: re.Match[str]) -> str:
        is_typed = any(match[0] in word for word in argv if not word.startswith("--"))
        if match[1] not in options or is_typed or os.path.lexists(match[0]):
            return match[0]  # a file may be called threads=4.txt
        name, value = match[1].replace("_", "-"), match[2].strip('"')
        return {"True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {value}")

    return re.sub(r'(?<![^ `(])([a-z_]+)=("[^"]*"|[\w.]*\w)(?![\w/])', flag, message)
