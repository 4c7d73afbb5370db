"""Plumbing that knows nothing of tokenizers. Internal."""

from .imports import fork_waits, import_module, import_on_use, public, publish, require

__all__ = ["fork_waits", "import_module", "import_on_use", "public", "publish", "require"]
__version__ = "0.2.0"  # here, where any layer and the build can read it
