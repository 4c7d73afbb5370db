"""What the page of `bpecore play` shows: a text's tokens under each model, and one token's past."""

from __future__ import annotations

import secrets
import threading
import warnings
from collections.abc import Mapping

from ..model import Kind
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of
from .explaining import steps_of, warnings_about
from .merges import Data, Merges
from .page import page
from .reporting import describe_model

MAX_TEXT = 100_000  # bytes


class Playground:
    def __init__(self, models: Mapping[str, Tokenizer]) -> None:
        self.run = secrets.token_hex(8)  # tells this server's pages from an earlier one's
        self._names = list(models)
        self._models = [Merges(tok) for tok in models.values()]
        self._catching_warnings = threading.Lock()  # `catch_warnings` is for one thread at a time

    def page(self) -> str:
        models = [
            describe_model(merges) | {"name": name, "example": _special_example(merges.tok)}
            for name, merges in zip(self._names, self._models, strict=True)
        ]
        data = {"models": models, "max_text": MAX_TEXT, "run": self.run}
        return page("play", ", ".join(self._names), data)

    def encode(self, data: bytes, *, special: bool) -> list[Data]:
        """Return each model's tokens and warnings, or the `error` with which it refuses a text."""
        results = []
        for merges in self._models:
            with self._catching_warnings, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    result = _encoded(merges, data, special)
                except ValueError as error:  # a rank file may lack some bytes
                    result = {"spans": [], "tokens": {}, "warnings": [], "error": str(error)}
            result["warnings"] += [str(warning.message) for warning in caught]
            results.append(result)
        return results

    def token(self, model: int, token: int) -> Data:
        """Return a token's bytes, its kind, and the merges that make it."""
        if not 0 <= model < len(self._models):
            raise ValueError(f"there is no model {model}")
        merges = self._models[model]
        data = merges.spelling([token])  # raises for an id that has no token
        return steps_of(merges, [token]) | {
            "name": merges.tok.id_to_token(token),
            "kind": _kind(merges, token),
            "bytes": list(data),
        }


def _special_example(tok: Tokenizer) -> str | None:
    """Pick a special token for the page's example, by preference the one that ends a text."""
    names = {i: name for name, i in tok.special_tokens.items()}
    return names[tok.eos_id] if tok.eos_id in names else next(iter(names.values()), None)


def _encoded(merges: Merges, data: bytes, special: bool) -> Data:
    spans = encoding_of(merges.tok, allowed_special="all" if special else ()).spans(data)
    ids = [i for i, _, _ in spans]
    return {
        "spans": spans,
        "tokens": {i: merges.describe(i) for i in set(ids)},
        "warnings": list(warnings_about(merges, data, ids, "turn on “Match special tokens”")),
    }


def _kind(merges: Merges, token: int) -> str:
    kind = merges.model.kinds[token]
    if kind == Kind.UNKNOWN:
        return "unknown"
    if token in merges.tok.special_tokens.values():
        return "special"
    if kind == Kind.USER_DEFINED or token in merges.model.added:
        return "added"
    return "fallback" if kind == Kind.BYTE else "ordinary"
