"""Tokens that a language model would see too seldom to learn."""

from __future__ import annotations

from typing import Any

from .. import corpus
from .._util.arguments import whole_number
from ..model import Kind
from ..tokenizer import Tokenizer
from .merges import Data, Merges
from .survey import ENOUGH_DOCUMENTS, Survey, Texts, survey

RARE_BELOW, FEW_DOCUMENTS = 10, 3


def unreachable_tokens(tok: Tokenizer) -> list[Data]:
    """Return the ordinary tokens that no sequence of merges makes, whatever the text."""
    merges = Merges(tok)
    return merges.describe_all(_unreachable(merges))


def audit(
    tok: Tokenizer,
    files: corpus.Files = (),
    *,
    texts: Texts = None,
    rare_below: int = RARE_BELOW,
    few_documents: int = FEW_DOCUMENTS,
    threads: int | None = None,
    progress: bool = False,
    **reading: Any,
) -> Data:
    """Return the tokens that are `unreachable`, `unused`, `rare` or `concentrated` on a corpus.

    A rare token has fewer than `rare_below` uses. A concentrated one has more, but all in at most
    `few_documents` documents, or nine in ten of them in one.
    """
    rare_below = whole_number("rare_below", rare_below, 1)
    few_documents = whole_number("few_documents", few_documents, 1)
    merges = Merges(tok)
    found = survey(tok, files, texts, reading, threads, progress)
    return findings(merges, found, rare_below, few_documents)


def _unreachable(merges: Merges) -> list[int]:
    ordinary = (i for i in merges.learned if merges.model.kinds[i] == Kind.NORMAL)
    return sorted(i for i in ordinary if i not in merges.parts)


def findings(
    merges: Merges, found: Survey, rare_below: int = RARE_BELOW, few_documents: int = FEW_DOCUMENTS
) -> Data:
    model = merges.model
    counts = found.uses.counts()
    specials = set(merges.tok.special_tokens.values())
    suffix = model.word_suffix.encode()
    # Single bytes and special tokens are there by design, whether or not a corpus needs them.
    audited = [
        i
        for i, kind in enumerate(model.kinds)
        if kind in (Kind.NORMAL, Kind.USER_DEFINED)
        and i not in specials
        and (model.mode == "codepoint" or len(model.tokens[i].removesuffix(suffix)) != 1)
    ]
    steps = merges.ancestors(i for i, count in enumerate(counts) if count)

    def entry(i: int) -> Data:
        documents, most = found.uses.spread(i)
        uses = {"count": counts[i], "documents": documents, "most_in_one": most}
        return merges.describe(i) | uses | {"intermediate": i in steps}

    def is_concentrated(i: int) -> bool:
        documents, most = found.uses.spread(i)
        return documents <= few_documents or 10 * most >= 9 * counts[i]

    rare = sorted((i for i in audited if 0 < counts[i] < rare_below), key=counts.__getitem__)
    common = sorted((i for i in audited if counts[i] >= rare_below), key=lambda i: -counts[i])
    can_tell = found.units >= ENOUGH_DOCUMENTS
    return {
        "audited": len(audited),
        "documents": found.units,
        "document": found.unit,
        "rare_below": rare_below,
        "few_documents": few_documents,
        "unreachable": [entry(i) for i in _unreachable(merges)],
        "unused": [entry(i) for i in audited if not counts[i]],
        "rare": [entry(i) for i in rare],
        "concentrated": [entry(i) for i in common if is_concentrated(i)] if can_tell else None,
    }
