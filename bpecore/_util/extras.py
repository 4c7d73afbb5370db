"""Optional dependencies, imported on first use."""

from __future__ import annotations

from typing import Any

from . import import_module


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say how to install the `extra` that `purpose` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module if module.startswith("backports.") else module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}: run `pip install {package}`, "
            f"or `pip install '.[{extra}]'` in bpecore's folder"
        ) from error
