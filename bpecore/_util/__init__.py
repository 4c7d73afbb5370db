"""Plumbing that knows nothing of tokenizers. Internal."""

from .imports import fork_waits, import_module, import_on_use, public, publish

__all__ = ["fork_waits", "import_module", "import_on_use", "public", "publish"]
