"""Other libraries' tokenizer files, to and from `Model`. Internal: use `load` and `export`."""

from .reading import Request
from .registry import FORMATS, complete, export, read

__all__ = ["FORMATS", "Request", "complete", "export", "read"]
