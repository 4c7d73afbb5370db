"""Everything about one tokenizer on one corpus, as data and as a page.

A page is one HTML file. A script builds it from data, so a user's text is never markup.
"""

from __future__ import annotations

import base64
import hashlib
import html
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import accumulate, combinations, count, islice, pairwise, takewhile
from pathlib import Path, PurePath
from string import Template
from typing import Any

import regex

from .. import corpus
from .._util.text import printable
from ..model.known_patterns import scanner_for
from ..tokenizer import Tokenizer
from .curve import Curve, dense_sizes, round_sizes
from .explaining import words
from .merges import Data, Merges, Piece
from .survey import Texts, findings, survey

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
    curve = None if tok.algorithm == "wordpiece" else Curve(merges)
    smaller = curve.smaller if curve else tuple
    found = survey(tok, files, texts, reading, threads, progress, smaller)
    windows = [window for window in found.sample.windows if window]
    made = (i for i in merges.learned if i in merges.parts)
    sample_words = _sample_words(merges, windows) if merges.exist else []
    stages = [_stages(merges, word) for word in sample_words]
    changes = (stage["vocab_size"] for word in stages for stage in word)
    stops = _slider_sizes(merges, changes) if merges.exist else []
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
        "curve": curve.points(found) if curve else [],
        "round_sizes": round_sizes(merges),
        "first_merges": [_merge(merges, i) for i in islice(made, _FIRST_MERGES)],
        "stops": [_stop(merges, size) for size in stops],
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
        "algorithm": tok.algorithm,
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


def _spaced(items: Sequence[Any], most: int) -> list[Any]:
    """Pick the middle item from each of `most` equal parts."""
    parts = min(most, len(items))
    return [items[(2 * n + 1) * len(items) // (2 * parts)] for n in range(parts)]


def _merge(merges: Merges, token: int) -> Data:
    text, tokens = merges.model.tokens[token], merges.model.tokens
    left, right = merges.parts[token]
    parts: Sequence[Piece] = left, right
    if max(left, right) >= len(tokens):  # a single character can be a part without an id
        cut = len(tokens[left] if left < len(tokens) else text.decode()[0].encode())
        parts = text[:cut], text[cut:]
    return merges.describe(token) | {"parts": merges.describe_all(parts)}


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
        spelled = [merges.bytes_of(i) for i in word]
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
        token = merges.ids.get(reduce(merges.join, text), -1) if len(text) == len(pieces) else -1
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


# ---- What each writing system costs ----

_WRITING_SYSTEMS = (
    *("Latin", "Cyrillic", "Greek", "Armenian", "Georgian", "Hebrew", "Arabic", "Syriac", "Thaana"),
    *("Devanagari", "Bengali", "Gurmukhi", "Gujarati", "Oriya", "Tamil", "Telugu", "Kannada"),
    *("Malayalam", "Sinhala", "Thai", "Lao", "Tibetan", "Myanmar", "Khmer", "Mongolian"),
    *("Ethiopic", "Tifinagh", "Cherokee", "Han", "Hiragana", "Hangul", "Bopomofo"),
)
# A token belongs to the first of these that any of its characters does.
_CLASSES = {
    **{name: rf"\p{{Script={name}}}" for name in _WRITING_SYSTEMS},
    "Katakana": r"[\p{Script=Katakana}ー]",  # Unicode gives the long vowel mark no script
    "Other letters": r"[\p{L}\p{M}]",
    "Emoji": r"\p{Emoji_Presentation}",
    "Digits": r"\p{N}",
    "Punctuation": r"\S",
    "Whitespace": r"\s",
}
_CLASS = regex.compile("|".join(f"({pattern})" for pattern in _CLASSES.values()))
SCRIPTS = tuple(_CLASSES)


@cache
def _class_of(character: str) -> int:
    return next(match.lastindex or 0 for match in _CLASS.finditer(character)) - 1


def script_of(text: str) -> int:
    """Return the place in `SCRIPTS` of a token's script."""
    return min(map(_class_of, text or " "))


def script_costs(tok: Tokenizer, texts: Iterable[str]) -> list[Data]:
    """Count each script's tokens and the characters that they cover, from the most tokens."""
    spans: Counter[tuple[int, str, str]] = Counter()  # an id, its text and the next character
    for text in texts:
        spans.update((i, text[a:b], text[b : b + 1]) for i, _, a, b in tok.tokenize(text))

    tokens: Counter[str] = Counter()
    characters: Counter[str] = Counter()
    for (token, span, after), uses in spans.items():
        # A character is in the span of the token that ends it, but counts for all that spell it.
        ends_inside = not span or tok.token_bytes(token).decode(errors="replace")[-1:] == "\ufffd"
        name = SCRIPTS[script_of(span + after if ends_inside and not span.strip() else span)]
        tokens[name] += uses
        characters[name] += uses * len(span)
    return [
        {"script": s, "tokens": n, "characters": characters[s]} for s, n in tokens.most_common()
    ]


# ---- The page ----

# What the page shows beside each token of a finding.
_FIGURES = {
    "unreachable": (),
    "unused": (),
    "rare": ("count",),
    "concentrated": ("count", "documents"),
}
# "<" could close the data's element, and the others could steer a terminal that shows the page.
_NEEDS_ESCAPE = regex.compile(r"[<\p{Cc}\p{Bidi_Control}]")
_FIRST_SCRIPT_CODE = ord("A")
_FIRST_SEPARATOR = 0xA1  # from here on, characters need no escape and take two bytes


def page(name: str, title: str, data: Data) -> str:
    """Fill `name`.html with its data, and with its own style and script after the shared ones."""

    def read(file: str) -> str:
        return Path(__file__).with_name(file).read_text("utf-8")

    script = read("page.js") + read(f"{name}.js")
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return Template(read(f"{name}.html")).substitute(
        title=html.escape(printable(title)),
        style=read("page.css") + read(f"{name}.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=_NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", payload),
    )


def report_html(data: Data, *, title: str = "Tokenizer") -> str:
    """Return a page that needs no other file and no network, for the data that `report` gave."""
    audit = dict(data["audit"])
    for name in _FIGURES:
        if audit[name] is not None:
            audit[name] = _columns(sorted(audit[name], key=_suspicion), _FIGURES[name])
    audit["scripts"] = {chr(code): name for code, name in enumerate(SCRIPTS, _FIRST_SCRIPT_CODE)}
    return page("report", title, data | {"audit": audit})


def _suspicion(token: Data) -> tuple[bool, bool, bool, int, int]:
    """Sort long words first. Fragments, and steps towards a used token, are there for a reason."""
    text = token["text"]
    has_letters = any(map(str.isalpha, text))
    return (
        token["partial"],
        token["intermediate"],
        not has_letters,
        -len(text),
        token["id"],
    )


def _columns(tokens: Sequence[Data], numbers: Sequence[str]) -> Data:
    """Write a finding as columns, in which a token takes about 6 bytes more than its text."""
    texts = [token["text"] for token in tokens]
    characters = set("".join(texts))
    separator = next(chr(code) for code in count(_FIRST_SEPARATOR) if chr(code) not in characters)
    ids = [token["id"] for token in tokens]
    # The escapes of a fragment are no Latin letters, so it has no script.
    scripts = (
        " " if token["partial"] else chr(_FIRST_SCRIPT_CODE + script_of(token["text"]))
        for token in tokens
    )
    intermediate = [False, *(token["intermediate"] for token in tokens)]
    return {
        "separator": separator,
        "texts": separator.join(texts),
        "id_steps": [later - earlier for earlier, later in pairwise([0, *ids])],
        "scripts": "".join(scripts),
        "intermediate_flips": [n for n, (a, b) in enumerate(pairwise(intermediate)) if a != b],
    } | {name: [token[name] for token in tokens] for name in numbers}
