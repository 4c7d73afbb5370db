"""Which encoding each of OpenAI's models uses."""

from __future__ import annotations

from ..formats.openai import MODEL_PREFIX_TO_ENCODING, MODEL_TO_ENCODING, encoding_name_for_model
from .core import Encoding
from .registry import get_encoding

__all__ = [
    "MODEL_PREFIX_TO_ENCODING",
    "MODEL_TO_ENCODING",
    "encoding_for_model",
    "encoding_name_for_model",
]


def encoding_for_model(model_name: str) -> Encoding:
    """Return a model's encoding. An unknown model is a `KeyError`."""
    return get_encoding(encoding_name_for_model(model_name))
