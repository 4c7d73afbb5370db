"""Small models of every kind, trained on the spot, so that tests of a property need no download."""

import json
from dataclasses import replace
from functools import cache
from pydoc_data.topics import topics

from hypothesis import strategies as st

import bpecore
from bpecore import testing
from bpecore.model import Added, Prefix, Strip

LINES = [
    *"\n".join(topics.values())[:60_000].splitlines(keepends=True),
    *["中文的一是中文 안녕하세요 안녕 café été 🦊🦊 да нет да   \n\n"] * 30,
]
SPECIALS = ["<s>", "</s>", "<|end|>"]
_METASPACE = {
    "prefix": Prefix.START_IF_MISSING,
    "strip": Strip.ONE_SPACE,
    "patterns": ["▁?[^▁]+|▁"],
}


def _bytes(**options):
    return bpecore.train(
        texts=LINES, vocab_size=800, mode="byte", special_tokens=SPECIALS, **options
    )


def _codepoints(**options):
    return bpecore.train(texts=LINES, vocab_size=900, special_tokens=SPECIALS[2:], **options)


def _changed(name, **changes):
    return bpecore.Tokenizer(replace(get(name)._model, **changes).to_bytes())


def _unigram(tok, **changes):
    """A BPE model's tokens, scored so coarsely that paths tie, in tenths so that sums round."""
    scores = [-(31 + i // 40 % 7 * 11) / 10 for i in range(tok.vocab_size)]
    model = replace(tok._model, algorithm="unigram", scores=scores, **changes)
    return bpecore.Tokenizer(model.to_bytes())


def _bert(algorithm):
    """BERT's steps, and a BPE model's tokens both with and without `##`."""
    pieces = [token.decode() for token in get("unknown")._model.normal_ids()]
    words = dict.fromkeys(filter(None, (piece.strip("▁#").lower() for piece in pieces)))
    specials = [*SPECIALS, "<unk>"]
    names = [*specials, *words, *(f"##{word}" for word in words)]
    model = {"type": algorithm, "unk_token": "<unk>", "continuing_subword_prefix": "##"}
    model["vocab"] = {name: i for i, name in enumerate(names)}
    if algorithm == "WordPiece":
        model["max_input_chars_per_word"] = 100
    else:
        pairs = [(word[:n], word[n:]) for word in words for n in range(1, len(word))]
        pairs = [(a, b) for a, b in pairs if a in words and b in words]
        model["merges"] = [[mark + a, f"##{b}"] for a, b in pairs for mark in ("", "##")]
    options = dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True)
    content = {
        "added_tokens": [{"id": i, "content": s, "special": True} for i, s in enumerate(specials)],
        "normalizer": {"type": "BertNormalizer", **options},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": model,
    }
    return bpecore.load(json.dumps(content).encode())


_MAKERS = {
    "gpt2": lambda: _bytes(pattern="gpt2"),
    "o200k": lambda: _bytes(pattern="o200k"),
    "ranks": lambda: _changed("cl100k", merges=None, whole_words=True),
    "cl100k": lambda: _bytes(pattern="cl100k"),
    "unsplit": lambda: _bytes(pattern=None),
    "regex": lambda: _bytes(pattern=r" ?\w+|\s+"),
    "llama": _codepoints,
    "phrases": lambda: _codepoints(split_by_whitespace=False, user_defined_symbols=["<u>", "a b"]),
    "unigram": lambda: _unigram(get("llama")),
    "nfc": lambda: _changed("cl100k", normalizers=["NFC"]),
    "stripping": lambda: _changed(
        "gpt2", prefix=Prefix.EVERY_IF_MISSING, added={799: Added.LSTRIP | Added.SINGLE_WORD}
    ),
    "unknown": lambda: _codepoints(byte_fallback=False, character_coverage=0.995),
    "nfkc": lambda: _codepoints(normalization_rule_name="nmt_nfkc", remove_extra_whitespaces=True),
    "suffix": lambda: _codepoints(treat_whitespace_as_suffix=True),
    "metaspace": lambda: _changed("llama", **_METASPACE),
    "unigram-nfkc": lambda: _unigram(
        _codepoints(
            normalization_rule_name="nmt_nfkc",
            remove_extra_whitespaces=True,
            byte_fallback=False,
            split_by_whitespace=False,
            user_defined_symbols=["<u>", "he"],
        )
    ),
    "unigram-json": lambda: _unigram(get("unknown"), double_scores=True, **_METASPACE),
    "wordpiece": lambda: _bert("WordPiece"),
    "subwords": lambda: _bert("BPE"),
}
NAMES = tuple(_MAKERS)
BERT_LIKE = ("wordpiece", "subwords")  # these drop whitespace, case and accents
BYTE_EXACT = NAMES[:6]  # any bytes come back as they were
LOSSLESS = NAMES[:9]  # the same, given lossless=True


@cache
def get(name):
    return _MAKERS[name]()


@cache
def texts(name):
    """Awkward text, and ordinary text, which has the longer tokens."""
    lines = st.lists(st.sampled_from(LINES), max_size=3).map("".join)
    return testing.texts(get(name)) | lines


def any_bytes():
    parts = st.sampled_from(["▁", " ", "the", "中", "🦊", "\ufffd", "<s>", "<u>"]).map(str.encode)
    return st.lists(parts | st.binary(max_size=4), max_size=20).map(b"".join)
