"""One text's tokens, the merges that made them, and what may surprise its author."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, groupby
from typing import Literal

from .._native import to_utf8
from .._util.arguments import switch
from .._util.text import counted
from ..model import Kind
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of
from .merges import Data, Merges

_LONGEST_REPLAY = 500  # symbols; each step lists the whole word, so the result grows as the square


def explain(
    tok: Tokenizer,
    text: str | bytes,
    *,
    steps: bool = False,
    allowed_special: Literal["all"] | Collection[str] = (),
) -> Data:
    """Return the `tokens` of `text` and `warnings` about it; with `steps`, its `words` too.

    Each word has the `symbols` that it starts as, and `steps` that each give its `tokens` after one
    merge and the index `at` which the new token stands. That needs a BPE model.
    """
    merges = Merges(tok)
    ids = tok.encode(text, allowed_special=allowed_special)
    warnings = warnings_about(merges, to_utf8(text), ids, 'pass allowed_special="all"')
    result: Data = {"tokens": merges.describe_all(ids), "warnings": list(warnings)}
    if switch("steps", steps):
        merges.model.require_merges("replaying merges with steps=True")
        result["words"] = [steps_of(merges, word) for word in words(merges, text, allowed_special)]
    return result


def warnings_about(merges: Merges, data: bytes, ids: Sequence[int], allow: str) -> Iterator[str]:
    """Say what may surprise a text's author. `allow` tells how to let special tokens match."""
    tok = merges.tok
    if data.endswith(b" ") and ids and tok.token_bytes(ids[-1]).isspace():
        yield (
            "the text ends in a space. A space usually starts the next word's token, so a model "
            "continues such a prompt badly: remove it"
        )
    elif data.endswith(b" "):
        yield "the text ends in a space, which this model drops or joins to the token before"
    used = set(ids)
    for name, i in tok.special_tokens.items():
        if i not in used and to_utf8(name) in data:
            yield (
                f"{name!r} spells special token {i}, but is encoded as ordinary text: "
                f"{allow} to match it"
            )
    if unknown := sum(merges.model.kinds[i] == Kind.UNKNOWN for i in ids):
        yield f"the model lacks some of these characters: {counted(unknown, 'unknown token')}"


def words(
    merges: Merges, text: str | bytes, allowed_special: str | Collection[str] = ()
) -> Iterator[list[int]]:
    """Group a text's tokens into the model's words.

    Spaces also part the words of a model that has no pattern, or that merges across spaces as
    SentencePiece does. No merge crosses a token's end, so each group still merges on its own.
    """
    model = merges.model
    encoding, data = encoding_of(merges.tok, allowed_special=allowed_special), to_utf8(text)
    starts = [word.start for word in encoding.words(data)]
    for _, spans in groupby(encoding.spans(data), lambda span: bisect_right(starts, span[1])):
        word = [i for i, _, _ in spans]
        if model.subword_prefix or (model.patterns and model.mode == "byte"):
            yield word
        else:
            yield from _between_spaces(merges, word)


def _between_spaces(merges: Merges, ids: Sequence[int]) -> Iterator[list[int]]:
    model = merges.model
    at_spaces = r"\S+ *|\s" if model.option("treat_whitespace_as_suffix") else r" *\S+|\s"

    def is_text(i: int) -> bool:
        return model.kinds[i] in (Kind.NORMAL, Kind.BYTE) and i not in model.added

    for ordinary, group in groupby(ids, is_text):
        if not ordinary:
            yield from ([i] for i in group)
            continue
        run = list(group)
        spelled = [merges.bytes_of(i) for i in run]
        found = re.findall(at_spaces, b"".join(spelled).decode(errors="surrogateescape"))
        ends = set(accumulate(len(word.encode(errors="surrogateescape")) for word in found))
        start = offset = 0
        for end, token in enumerate(spelled, 1):
            offset += len(token)
            if offset in ends or end == len(run):
                yield run[start:end]
                start = end


def steps_of(merges: Merges, word: list[int]) -> Data:
    """Replay the merges that end in these tokens."""
    symbols, final = merges.symbols(word), merges.describe_all(word)
    replay = merges.replay(symbols) if len(symbols) <= _LONGEST_REPLAY else iter(())
    start = merges.describe_all(symbols)
    steps: list[Data] = [{"at": at, "tokens": merges.describe_all(now)} for at, now in replay]
    if (steps[-1]["tokens"] if steps else start) != final:
        if len(symbols) > _LONGEST_REPLAY:
            reason = f"too long to replay: over {_LONGEST_REPLAY} symbols"
        elif len(word) == 1:
            reason = "the whole word is a token, which no merge makes"
        else:
            reason = "unused tokens are split again"
        steps.append({"at": None, "tokens": final, "reason": reason})
    return {"symbols": start, "steps": steps}
