"""What the writers share: checks that a format can hold a model, and merges from ranks.

A merge list and a ranking agree when they order each token's last merge alike.
"""

from __future__ import annotations

from collections.abc import Mapping

from .._util.warning import warn
from ..errors import ModelError
from ..model import Added, Behavior, Joining, Kind, Model, Prefix, Split, Strip
from ..model.last_merge import last_cut
from ..model.step_types import Pattern
from ..steps.pattern_names import leaves_no_gaps


def shown(token: bytes) -> str:
    return repr(token.decode(errors="backslashreplace")[:40])


def require_plain_bytes(model: Model) -> None:
    """Refuse what only tokenizer.json can say besides bytes, merges and one pattern."""
    ordinary = [i for i, flags in model.added.items() if flags != Added.SPECIAL]
    if Kind.USER_DEFINED in model.kinds:
        ordinary.append(model.kinds.index(Kind.USER_DEFINED))
    if model.mode != "byte":
        reason = "merges characters, not bytes"
    elif model.normalizers:
        first = model.normalizers[0]
        reason = f"normalizes text to {first}" if isinstance(first, str) else "normalizes text"
    elif model.word_suffix or model.joining != Joining.PLAIN:
        reason = "marks the ends of words"
    elif not all(isinstance(step, str) or _keeps_only_matches(step) for step in model.patterns):
        reason = "does more at a pattern's matches than split there"
    elif model.prefix != Prefix.SPEC or model.strip not in (Strip.SPEC, Strip.NONE):
        reason = "puts a space before the text"
    elif len(model.patterns) > 1:
        reason = "splits with several patterns in turn"
    elif ordinary:
        reason = f"has its own rule for matching the token {shown(model.tokens[ordinary[0]])}"
    elif unused := [token for i, token in enumerate(model.tokens) if _only_decodes(model, i)]:
        reason = f"has the token {shown(unused[0])} only for decoding"
    elif missing := {bytes([b]) for b in range(256)}.difference(model.normal_ids()):
        reason = f"has no token for the byte 0x{min(missing).hex()}"
    else:
        return
    raise ModelError(f'this model {reason}, which the format cannot say: use "huggingface"')


def _only_decodes(model: Model, i: int) -> bool:
    return model.kinds[i] == Kind.UNUSED and bool(model.tokens[i])


def _keeps_only_matches(step: Pattern) -> bool:
    return isinstance(step, Split) and step == Split(step.pattern, Behavior.REMOVED, invert=True)


def only_pattern(model: Model) -> str:
    """Return the regex of a model that `require_plain_bytes` accepts, or "" if it has none."""
    return "".join(step if isinstance(step, str) else step.pattern for step in model.patterns)


def warn_of_gaps(model: Model, library: str) -> None:
    if any(isinstance(step, str) and not leaves_no_gaps(step) for step in model.patterns):
        warn(f"{library} drops any text that the pattern does not match, while bpecore encodes it")


def merges_by_rank(model: Model) -> dict[int, tuple[int, int] | None]:
    """Map each token of several bytes to its last merge when ids are ranks."""
    ranks = model.normal_ids()

    def last_merge(token: bytes) -> tuple[int, int] | None:
        cut = last_cut(token, lambda left, right: ranks.get(left + right))
        return None if cut is None else (ranks[token[:cut]], ranks[token[cut:]])

    return {i: last_merge(token) for token, i in ranks.items() if len(token) > 1}


def merge_list(model: Model) -> list[tuple[int, int]]:
    """Return merges that give the model's ids with no look-up of whole words."""
    if model.merges is not None and not model.whole_words:
        return list(model.merges)
    real = merges_by_rank(model)
    if model.merges is not None:
        require_rank_order(model, real)
    lost = [i for i, pair in real.items() if pair is None]
    if lost and model.whole_words:
        raise ModelError(
            f"no merge builds {len(lost)} of its tokens, such as {shown(model.tokens[lost[0]])}, "
            'and the format cannot look up whole words: use "huggingface" or "tiktoken"'
        )
    return [pair for pair in real.values() if pair]


def require_rank_order(model: Model, real: Mapping[int, tuple[int, int] | None]) -> None:
    """Refuse a merge list that does not act as ranking by id does."""
    priority = {pair: n for n, pair in enumerate(model.merges or ())}
    last = -1
    for i, pair in real.items():
        if pair is not None:
            if priority.get(pair, -1) <= last:
                raise ModelError(
                    f"its ids are not in the order of its merges, from {shown(model.tokens[i])} "
                    f'(id {i}) on, so they cannot serve as ranks: use "huggingface"'
                )
            last = priority[pair]
