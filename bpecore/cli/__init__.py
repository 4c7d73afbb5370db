"""The command line. Each command is a module with `add_arguments(parser)` and `run(args)`."""

from .program import COMMANDS, main

__all__ = ["COMMANDS", "main"]
