"""What the writers share.

A writer returns its files by their paths. It raises `ModelError` for a model that its format cannot
hold at all. If the format's library would run the model, but give other ids on some text, the
writer appends a sentence to `differences` that names that text and any way out. `registry.export`
then refuses the export or warns, as the caller chose.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..errors import ModelError
from ..model import Added, Behavior, Joining, Kind, Model, Prefix, Split, Strip, configuration
from ..model.alphabet import spell
from ..model.step_types import Pattern
from ..model.tokens import ids_of_kind, text_of
from ..steps.pattern_names import leaves_no_gaps
from ..storage.atomic import write_atomically
from .reading import decode

Differences = list[str]
Pair = tuple[int, int]


def shown(token: bytes) -> str:
    return repr(token.decode(errors="backslashreplace")[:40])


def token_names(model: Model) -> list[str]:
    """Spell each token as Hugging Face's files do; an id with no token gets ""."""
    names = [
        spell(token) if model.mode == "byte" and kind == Kind.NORMAL else decode(token)
        for token, kind in zip(model.tokens, model.kinds, strict=True)
    ]
    for i in ids_of_kind(model.kinds, Kind.USER_DEFINED):
        names[i] = text_of(model, i)
    if model.algorithm == "wordpiece":
        for i in ids_of_kind(model.kinds, Kind.UNUSED):
            names[i] = ""
    for name, count in Counter(filter(None, names)).items():
        if count > 1 and not model.double_scores:  # a Unigram `vocab` is a list, and may repeat
            raise ModelError(f"two tokens would both be spelled {name!r}: rename one")
    return names


def write_vocab_listing(model: Model, path: str | os.PathLike[str]) -> None:
    """Write SentencePiece's `.vocab` file: each piece with its score. It is never read back."""
    if model.mode != "codepoint":
        raise ModelError("a .vocab file lists a codepoint model's pieces; this is a byte model")
    lines = model.tokens
    if model.option("vocabulary_output_piece_score"):
        lines = [b"%s\t%g" % entry for entry in zip(model.tokens, model.scores, strict=True)]
    write_atomically(path, b"".join(line + b"\n" for line in lines))


# ---- Chats ----


def is_for_chat(model: Model, config: Mapping[str, Any], added_ids: Iterable[int]) -> bool:
    """Tell whether special or added tokens are meant to stand inside a text.

    BOS, EOS, unknown and pad alone are not, so text that spells them may get other ids.
    """
    roles = {configuration.role_id(model, role) for role in configuration.USUAL_ROLES}
    return bool(config.get("chat_template")) or not roles.issuperset(added_ids)


def extra_spaces(library: str) -> str:
    """Describe what a library does to a chat if the model has a dummy prefix."""
    return (
        f"{library} puts a ▁ after each special or added token, and this model does not, so a "
        "chat gets other ids there. To make training and serving agree, train on and export "
        "tok.with_config(add_prefix_space=False)"
    )


# ---- Formats that hold only bytes, merges and one pattern ----


def require_plain_bytes(model: Model) -> None:
    """Refuse a model that needs more than such a format holds."""
    ordinary = [i for i, flags in model.added.items() if flags != Added.SPECIAL]
    if Kind.USER_DEFINED in model.kinds:
        ordinary.append(model.kinds.index(Kind.USER_DEFINED))
    if model.algorithm != "bpe":
        reason = f"is a {model.algorithm} model and has no merges"
    elif model.mode != "byte":
        reason = "merges characters, not bytes"
    elif model.normalizers:
        first = model.normalizers[0]
        reason = f"normalizes text to {first}" if isinstance(first, str) else "normalizes text"
    elif model.word_suffix or model.subword_prefix or model.joining != Joining.PLAIN:
        reason = "marks the starts or ends of words"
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
    raise ModelError(f'this model {reason}, which the format cannot express: use "huggingface"')


def _only_decodes(model: Model, i: int) -> bool:
    return model.kinds[i] == Kind.UNUSED and bool(model.tokens[i])


def _keeps_only_matches(step: Pattern) -> bool:
    return isinstance(step, Split) and step == Split(step.pattern, Behavior.REMOVED, invert=True)


def only_pattern(model: Model) -> str:
    """Return the regex of a model that `require_plain_bytes` accepts, or "" if it has none."""
    return "".join(step if isinstance(step, str) else step.pattern for step in model.patterns)


def check_gaps(model: Model, library: str, differences: Differences) -> None:
    if any(isinstance(step, str) and not leaves_no_gaps(step) for step in model.patterns):
        differences.append(
            f"{library} drops any text that the pattern does not match, while bpecore encodes it: "
            'use "huggingface"'
        )


# ---- Ranks and merge lists ----


def unbuilt_tokens(model: Model, built: Mapping[int, Pair]) -> list[bytes]:
    """List the tokens that merging never builds, given the `last_merges`.

    A library that looks up whole words gives such a token, and one that only merges does not.
    """
    unbuilt = [token for token, i in model.normal_ids().items() if i not in built]
    return [token for token in unbuilt if len(model.symbols_of(token)) > 1]


def merges_by_rank(model: Model) -> dict[int, Pair]:
    """Return the `last_merges` of a byte model when its ids are ranks.

    Refuse a merge list that acts otherwise. The two agree if they order those merges alike.
    """
    built = replace(model, merges=None).last_merges()
    if model.merges is None:
        return built
    place = {pair: n for n, pair in enumerate(model.merges)}
    last = -1
    for i, pair in built.items():
        if place.get(pair, -1) <= last:
            raise ModelError(
                f"its ids are not in the order of its merges, from {shown(model.tokens[i])} "
                f'(id {i}) on, so they cannot serve as ranks: use "huggingface"'
            )
        last = place[pair]
    return built


def merge_list(model: Model) -> list[Pair]:
    """Return merges that give a byte model's ids with no look-up of whole words."""
    if model.merges is not None and not model.whole_words:
        return list(model.merges)
    built = merges_by_rank(model)
    if model.whole_words and (unbuilt := unbuilt_tokens(model, built)):
        raise ModelError(
            f"no merge builds {len(unbuilt)} of its tokens, such as {shown(unbuilt[0])}, "
            'and the format cannot look up whole words: use "huggingface" or "tiktoken"'
        )
    return list(built.values())
