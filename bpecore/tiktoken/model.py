"""Which encoding each of OpenAI's models uses."""

from __future__ import annotations

from .core import Encoding
from .registry import get_encoding


def _by_model(**models: str) -> dict[str, str]:
    return {name: encoding for encoding, names in models.items() for name in names.split()}


MODEL_TO_ENCODING = _by_model(
    o200k_base="gpt-5 gpt-4.1 gpt-4o o1 o3 o4-mini",
    cl100k_base="""
        gpt-4 gpt-3.5 gpt-3.5-turbo gpt-35-turbo babbage-002 davinci-002
        text-embedding-3-large text-embedding-3-small text-embedding-ada-002
    """,
    p50k_base="""
        text-davinci-002 text-davinci-003 cushman-codex davinci-codex
        code-cushman-001 code-cushman-002 code-davinci-001 code-davinci-002
    """,
    p50k_edit="code-davinci-edit-001 text-davinci-edit-001",
    r50k_base="""
        ada text-ada-001 text-similarity-ada-001 text-search-ada-doc-001
        babbage text-babbage-001 text-similarity-babbage-001 text-search-babbage-doc-001
        curie text-curie-001 text-similarity-curie-001 text-search-curie-doc-001
        davinci text-davinci-001 text-similarity-davinci-001 text-search-davinci-doc-001
        code-search-ada-code-001 code-search-babbage-code-001
    """,
    gpt2="gpt-2 gpt2",
)
# For dated and fine-tuned versions. The first that fits counts, so "ft:gpt-4o" precedes "ft:gpt-4".
MODEL_PREFIX_TO_ENCODING = _by_model(
    o200k_harmony="gpt-oss-",
    o200k_base="gpt-5 gpt-4.5- gpt-4.1- gpt-4o- chatgpt-4o- o1- o3- o4-mini- ft:gpt-4o",
    cl100k_base="""
        gpt-4- gpt-3.5-turbo- gpt-35-turbo- ft:gpt-4 ft:gpt-3.5-turbo ft:babbage-002 ft:davinci-002
    """,
)


def encoding_name_for_model(model_name: str) -> str:
    """Return the name of a model's encoding. An unknown model is a `KeyError`."""
    if model_name in MODEL_TO_ENCODING:
        return MODEL_TO_ENCODING[model_name]
    for prefix, name in MODEL_PREFIX_TO_ENCODING.items():
        if model_name.startswith(prefix):
            return name
    raise KeyError(f"the model {model_name} is unknown: name its encoding with get_encoding")


def encoding_for_model(model_name: str) -> Encoding:
    """Return a model's encoding. An unknown model is a `KeyError`."""
    return get_encoding(encoding_name_for_model(model_name))
