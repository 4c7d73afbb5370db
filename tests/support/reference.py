"""Slow, obvious twins of the core's fast paths, and the reference libraries set up to compare."""

import io
import os
from collections import Counter
from functools import cache
from itertools import pairwise, repeat
from math import inf
from unittest import mock

import regex
import sentencepiece
import tiktoken
import tiktoken.load

import bpecore

# ---- Splitting ----

# As their publishers write them, so that a slip in the package's own copy shows.
PATTERNS = {
    "gpt2": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "llama3": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "qwen2": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "o200k": r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "tekken": r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "qwen3.5": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "kimi": r"[\p{Han}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*"
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+"
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}
# The scanners that stand for several regexes in turn.
SEQUENCES = {
    "digits-gpt2": [r"\p{N}", PATTERNS["gpt2"]],
    "deepseek": [
        r"\p{N}{1,3}",
        "[一-龥\u3040-ゟ゠-ヿ]+",
        "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+"
        "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*"
        "|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
    ],
}


@cache
def _splitter(pattern):
    """A regex whose `split` keeps the matches. Only version 1 of the syntax knows `&&`."""
    return regex.compile(f"({pattern})", regex.V1 if "&&" in pattern else regex.V0)


def split(pattern, data):
    """The words of `data`. A byte that is not UTF-8 is one character of no class."""
    if pattern is None:
        return [data] if data else []
    words = [data.decode(errors="surrogateescape")]
    for step in SEQUENCES.get(pattern) or [PATTERNS.get(pattern, pattern)]:
        words = [part for word in words for part in _splitter(step).split(word) if part]
    return [word.encode(errors="surrogateescape") for word in words]


# ---- Merging ----


def _merge(parts, priority):
    """Keep joining the pair of lowest priority, the leftmost of equals. Infinity never joins."""
    keys = [priority(*pair) for pair in pairwise(parts)]
    while keys and (best := min(keys)) < float("inf"):
        at = keys.index(best)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
        del keys[at]
        for i in range(max(at - 1, 0), min(at + 1, len(keys))):
            keys[i] = priority(parts[i], parts[i + 1])
    return parts


def _bytes(word):
    return [bytes([byte]) for byte in word]


def merge_by_rank(ranks, word):
    if word in ranks:
        return [word]
    return _merge(_bytes(word), lambda a, b: ranks.get(a + b, float("inf")))


def merge_by_list(merges, word):
    places = {pair: place for place, pair in enumerate(merges)}
    return _merge(_bytes(word), lambda a, b: places.get((a, b), float("inf")))


def merge_by_score(scores, text):
    return _merge(list(text), lambda a, b: -scores.get(a + b, float("-inf")))


# ---- Training ----


def _replace(symbols, pair, new):
    out = []
    for symbol in symbols:
        if out and (out[-1], symbol) == pair:
            out[-1] = new
        else:
            out.append(symbol)
    return out


def train_bytes(documents, count, pattern, *, weights=None, longest=inf, least=0, earlier=()):
    """Up to `count` merges, each with how often it occurs. Ties go to the pair met first.

    `weights` has one for each document, and `earlier` are the merges of a base.
    """
    words = Counter()
    for text, weight in zip(documents, weights or repeat(1), strict=False):
        for word in split(pattern, text):
            words[word] += weight
    spelled, learned = {word: list(word) for word in words}, {}
    tokens = _bytes(range(256))

    def apply(pair):
        for word, symbols in spelled.items():
            spelled[word] = _replace(symbols, pair, len(tokens))
        tokens.append(tokens[pair[0]] + tokens[pair[1]])

    for pair in earlier:
        apply(pair)
    for _ in range(count):
        pairs = Counter()
        for word, weight in words.items():
            for pair in pairwise(spelled[word]):
                pairs[pair] += weight
        allowed = [(a, b) for a, b in pairs if len(tokens[a]) + len(tokens[b]) <= longest]
        best = max(allowed, key=pairs.get, default=None)
        if best is None or pairs[best] < least:
            break
        learned[best] = pairs[best]
        apply(best)
    return learned


# ---- The reference libraries ----

SENTENCEPIECE_MODELS = ("llama2.model", "mistral-v1.model", "mistral-v3.model")
TIKTOKEN_MODELS = {
    "gpt2": "gpt2",
    "p50k_base.tiktoken": "gpt2",
    "cl100k_base.tiktoken": "cl100k",
    "o200k_base.tiktoken": "o200k",
    "llama3.tiktoken": "llama3",
}
MODELS = (*SENTENCEPIECE_MODELS, *TIKTOKEN_MODELS)


@cache
def encoder(path):
    """The function from text to ids that a published model's own library gives."""
    if path.name in SENTENCEPIECE_MODELS:
        return sentencepiece.SentencePieceProcessor(model_file=str(path)).encode
    if path.is_dir():
        files = str(path / "merges.txt"), str(path / "vocab.json")
        ranks = tiktoken.load.data_gym_to_mergeable_bpe_ranks(*files)
    else:
        ranks = tiktoken.load.load_tiktoken_bpe(str(path))
    return tiktoken_encoding(PATTERNS[TIKTOKEN_MODELS[path.name]], ranks).encode_ordinary


def tiktoken_encoding(pattern, ranks):
    return tiktoken.Encoding("local", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})


def train_sentencepiece(lines, **options):
    """A processor trained with LLaMA's options, except where `options` differ."""
    llama = {
        "model_type": "bpe",
        "character_coverage": 0.99995,
        "byte_fallback": True,
        "split_digits": True,
        "allow_whitespace_only_pieces": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "max_sentence_length": 1 << 30,
        "num_threads": 1,
        "minloglevel": 2,
    }
    out = io.BytesIO()
    train = sentencepiece.SentencePieceTrainer.train
    train(sentence_iterator=iter(lines), model_writer=out, **llama | options)
    return sentencepiece.SentencePieceProcessor(model_proto=out.getvalue())


def pieces(processor):
    """Each piece with its score, spelled out so that -0.0 differs from 0.0."""
    return [(processor.id_to_piece(i), repr(processor.get_score(i))) for i in range(len(processor))]


def as_sentencepiece(tok):
    return sentencepiece.SentencePieceProcessor(model_proto=tok.to_bytes())


def portable(tok):
    """The same tokenizer with no SIMD."""
    with mock.patch.dict(os.environ, BPECORE_PORTABLE="1"):
        return bpecore.Tokenizer(tok.to_bytes())
