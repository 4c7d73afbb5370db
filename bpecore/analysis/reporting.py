"""Everything about one tokenizer on one corpus, as data."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, combinations, islice, takewhile
from pathlib import PurePath
from typing import Any

from .. import corpus
from .._util.text import printable
from ..model.known_patterns import scanner_for
from ..tokenizer import Tokenizer
from .auditing import findings
from .curve import Curve, dense_sizes, round_sizes
from .explaining import words
from .merges import Data, Merges, Piece
from .scripts import script_costs
from .survey import Texts, survey

_NUMBERS = ("7", "42", "127", "677", "2024", "12345", "1234567890", "3.14159", "1,000,000")
_INDENTS = (" " * 2, " " * 4, " " * 8, " " * 12, " " * 16, " " * 32, "\t", "\t\t")
_FIRST_MERGES, _WORDS, _WORD_BYTES, _PASSAGES, _PASSAGE_BYTES = 60, 12, 24, 3, 480
_SMALL_MODEL = 4096  # merges, up to which the slider stops at each
_NAMED_FILES = 3


def report(
    tok: Tokenizer,
    files: corpus.Files = (),
    *,
    texts: Texts = None,
    threads: int | None = None,
    progress: bool = False,
    **reading: Any,
) -> Data:
    """Return the data of the report page, from one pass over the corpus. See `report_html`."""
    merges = Merges(tok)
    curve = Curve(merges)
    found = survey(tok, files, texts, reading, threads, progress, curve.smaller)
    windows = [window for window in found.sample.windows if window]
    made = (i for i in merges.learned if i in merges.parts)
    sample_words = _sample_words(merges, windows)
    stages = [_stages(merges, word) for word in sample_words]
    changes = (stage["vocab_size"] for word in stages for stage in word)
    return {
        "model": describe_model(merges),
        "corpus": {
            "name": _corpus_name(found.files),
            "files": len(found.files),
            "documents": found.documents,
            "bytes": found.size,
            "tokens": sum(found.counts),
            "distinct_tokens": sum(map(bool, found.counts)),
        },
        "curve": curve.points(found),
        "round_sizes": round_sizes(merges),
        "first_merges": [_merge(merges, i) for i in islice(made, _FIRST_MERGES)],
        "stops": [_stop(merges, size) for size in _slider_sizes(merges, changes)],
        "words": stages,
        "spellings": [merges.spelling(word).decode(errors="replace") for word in sample_words],
        "passages": [_passage(merges, window) for window in _spaced(windows, _PASSAGES)],
        "scripts": script_costs(tok, (text for window in windows for text in window)),
        "numbers": [*_probes(merges, _NUMBERS)],
        "indentation": [*_probes(merges, [f"if x:\n{indent}return" for indent in _INDENTS])],
        "audit": findings(merges, found),
    }


def describe_model(merges: Merges) -> Data:
    tok, patterns = merges.tok, merges.model.patterns
    return {
        "mode": tok.mode,
        "vocab_size": tok.vocab_size,
        "pattern": (scanner_for(patterns) or "custom") if patterns else None,
        "special_tokens": len(tok.special_tokens),
        "whole_words": merges.model.whole_words,
    }


def _corpus_name(files: Sequence[str]) -> str | None:
    """Name a few files, or the folder of many. A page gets shared, so it holds no full path."""
    name = ", ".join(map(os.path.basename, files[:_NAMED_FILES]))
    if len(files) > _NAMED_FILES:
        ancestries = zip(*(PurePath(file).parent.parts for file in files), strict=False)
        shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, ancestries)]
        folder = PurePath(*shared).name
        name = f"{folder}/" if folder.strip(".") else f"{name}, …"
    return printable(name) or None


def _slider_sizes(merges: Merges, changes: Iterable[int]) -> Iterable[int]:
    """Stop at every merge of a small model, and in a large one wherever a sample word changes."""
    if len(merges.learned) <= _SMALL_MODEL:
        return range(merges.smallest, merges.tok.vocab_size + 1)
    return sorted({*dense_sizes(merges), *changes})


def _spaced(items: Sequence[Any], count: int) -> list[Any]:
    """Pick the middle item from each of `count` equal parts."""
    count = min(count, len(items))
    return [items[(2 * n + 1) * len(items) // (2 * count)] for n in range(count)]


def _merge(merges: Merges, token: int) -> Data:
    text, tokens = merges.model.tokens[token], merges.model.tokens
    # Only a single character can be a part without an id.
    left = merges.parts[token][0]
    cut = len(tokens[left] if left < len(tokens) else text.decode()[0].encode())
    return merges.describe(token) | {"parts": merges.describe_all([text[:cut], text[cut:]])}


def _stop(merges: Merges, size: int) -> Data:
    newest = merges.learned[size - merges.smallest - 1] if size > merges.smallest else None
    known = newest is not None and merges.model.tokens[newest]
    return {"vocab_size": size, "newest": merges.describe(newest or 0) if known else None}


def _sample_words(merges: Merges, windows: Sequence[list[str]]) -> list[tuple[int, ...]]:
    """Pick longer words of the corpus, from the common to the rare."""
    seen: Counter[tuple[int, ...]] = Counter()
    for window in _spaced(windows, 32):
        for text in window:
            seen.update(map(tuple, words(merges, text)))
    fitting, others = [], []
    for word, _ in seen.most_common():
        spelled = [merges.tok.token_bytes(i) for i in word]
        keep = sum(size <= _WORD_BYTES for size in accumulate(map(len, spelled)))
        text = merges.spelling(word[:keep]).decode(errors="replace").strip()
        if len(text.encode()) >= 7 and text.isalpha():
            fitting.append(word[:keep])
        elif len(text) > 1:
            others.append(word[:keep])
    ranked = list(dict.fromkeys(fitting if len(fitting) >= _WORDS else fitting + others))
    if len(ranked) <= _WORDS:
        return ranked
    spare = len(ranked) - _WORDS
    return [ranked[n + round(spare * (n / _WORDS) ** 3)] for n in range(_WORDS)]


def _stages(merges: Merges, word: Sequence[int]) -> list[Data]:
    """List each vocabulary size at which a word's tokens change, with the new tokens."""
    symbols = merges.symbols(word)

    def size_of(pieces: Sequence[Piece]) -> int | None:
        text = [piece for piece in pieces if isinstance(piece, bytes)]
        token = merges.ids.get(b"".join(text), -1) if len(text) == len(pieces) else -1
        return merges.size_with.get(token)

    sizes = {size_of(symbols[a:b]) for a, b in combinations(range(len(symbols) + 1), 2)}
    whole = size_of(symbols) if merges.model.whole_words else None
    stages: list[Data] = []
    for size in sorted({merges.smallest, *filter(None, sizes)}):
        pieces: Sequence[Piece] = merges.merged(symbols, size)
        if whole and size >= whole:
            pieces = [merges.learned[whole - merges.smallest - 1]]
        tokens = merges.describe_all(pieces)
        if not stages or tokens != stages[-1]["tokens"]:
            stages.append({"vocab_size": size, "tokens": tokens})
    return stages


def _passage(merges: Merges, window: Sequence[str]) -> list[list[Data]]:
    """Return the tokens of a window's first few lines, by document."""
    documents: list[list[Data]] = []
    room, lines = _PASSAGE_BYTES, 8
    for text in window:
        head = b"".join(text.encode().splitlines(keepends=True)[:lines])
        if len(head) > room:  # end on a whole word, if there is one
            head = head[:room].rpartition(b" ")[0] or head[:room]
        documents.append(merges.describe_all(merges.tok.encode(head.decode(errors="ignore"))))
        room, lines = room - len(text.encode()), lines - len(text.splitlines())
        if room <= 0 or lines <= 0:
            break
    return list(filter(None, documents))


def _probes(merges: Merges, texts: Sequence[str]) -> Iterator[Data]:
    for text in texts:
        try:
            yield {"text": text, "tokens": merges.describe_all(merges.tok.encode(text))}
        except ValueError:  # a rank file may lack some bytes, and then has no answer to show
            continue
