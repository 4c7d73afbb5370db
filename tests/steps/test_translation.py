"""A translated regex matches what the original does in its own engine."""

from functools import cache
from random import Random

import pytest
import tiktoken
from automata import ATOMS, Automaton, random_regex, random_text
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Regex, normalizers

from bpecore import ModelError
from bpecore.model.known_patterns import PATTERNS
from bpecore.model.step_types import escape
from bpecore.steps.automata import table_of
from bpecore.steps.characters import contains, named
from bpecore.steps.dialects import ONIGURUMA, TIKTOKEN
from bpecore.steps.regex_parser import can_be_empty, parse
from bpecore.steps.translation import from_oniguruma, from_tiktoken, to_oniguruma, to_tiktoken

ROUNDS = settings().max_examples * 2
FOREIGN_ATOMS = [
    *ATOMS,
    *r"\h \x{4E2D} [^(\s|[.,])] [a[^b\s]] [\w&&[^a\d]] [\p{L}--a-k] [a-k~~b1] [^a-z&&[^k]]".split(),  # noqa: SIM905
]


def hugging_face_marks(pattern, text):
    return normalizers.Replace(Regex(pattern), "|").normalize_str(text)


def our_marks(pattern, text):
    for start, end in reversed(Automaton(pattern).spans(text)):
        text = text[:start] + "|" + text[end:]
    return text


def tiktoken_words(pattern, text):
    """Every part of the text is a token, so each match becomes one."""
    parts = {text[start:end].encode() for end in range(len(text) + 1) for start in range(end)}
    ranks = {token: rank for rank, token in enumerate(parts | {b"?"})}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return [encoding.decode([i]) for i in encoding.encode_ordinary(text)]


def our_words(pattern, text):
    return [text[start:end] for start, end in Automaton(pattern).spans(text) if start < end]


def translations(translate, atoms, seed):
    """Yield generated regexes with their translations and texts. Most must get through."""
    random, count = Random(seed), 0
    for _ in range(ROUNDS):
        pattern = random_regex(random, atoms)
        texts = [text for _ in range(6) if (text := random_text(random))]
        try:
            translated = translate(pattern)
        except ModelError:
            continue
        count += 1
        yield pattern, translated, texts
    assert count > ROUNDS / 3


def test_from_oniguruma():
    for theirs, ours, texts in translations(from_oniguruma, FOREIGN_ATOMS, 0):
        for text in texts if table_of(ours) else ():
            assert our_marks(ours, text) == hugging_face_marks(theirs, text), (theirs, text)


def test_to_oniguruma():
    for ours, theirs, texts in translations(to_oniguruma, [*ATOMS, "[a[]", "[a&&b]"], 1):
        for text in texts if table_of(ours) else ():
            assert our_marks(ours, text) == hugging_face_marks(theirs, text), (ours, text)


def test_from_tiktoken():
    for theirs, ours, texts in translations(from_tiktoken, FOREIGN_ATOMS, 2):
        if table_of(ours) and not can_be_empty(parse(ours)):  # tiktoken panics on an empty match
            text = " ".join(texts[:4])
            assert our_words(ours, text) == tiktoken_words(theirs, text), (theirs, text)


def test_to_tiktoken():
    for ours, theirs, texts in translations(to_tiktoken, [*ATOMS, "[a[]", "[a&&b]"], 3):
        if table_of(ours) and not can_be_empty(parse(ours)):
            text = " ".join(texts[:4])
            assert our_words(ours, text) == tiktoken_words(theirs, text), (ours, text)


@cache
def edge_characters():
    """The characters on both sides of each place where a general category changes."""
    names = "Lu Ll Lt Lm Lo M Nd Nl No Pc P S Zs Zl Zp Cc Cf Co Alphabetic Lowercase Uppercase Han"
    edges = {edge - side for name in names.split() for edge in named(name) for side in (0, 1)}
    codes = sorted(edges.union(range(0x250)) - {-1, 0x110000, *range(0xD800, 0xE000)})
    return "".join(map(chr, codes))


def classes_of(dialect):
    classes = [f"[{name}]" for name in dialect.class_shorthands]
    classes += [r"\w", r"\W", r"\h", ".", r"\p{Han}", r"\p{C}", r"\p{Grek}", r"\p{Emoji}"]
    return [*classes, r"(?i)[^\p{Lu}]", r"(?i)\p{Ll}", r"(?i)[^\x{100}-\x{2000}]"]


def ours_among(pattern, text):
    among = parse(pattern).among
    return {char for char in text if contains(among, ord(char))}


def test_classes_are_those_of_hugging_face():
    text = edge_characters()
    for pattern in [*classes_of(ONIGURUMA), r"\p{InGreekAndCoptic}"]:
        left = normalizers.Replace(Regex(pattern), "").normalize_str(text)
        assert ours_among(from_oniguruma(pattern), text) == set(text) - set(left), pattern


def test_classes_are_those_of_tiktoken():
    text, ranks = edge_characters(), {bytes([byte]): byte for byte in range(256)}
    for pattern in [*classes_of(TIKTOKEN), r"\p{Script=Greek}", r"\pL"]:
        encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        kept = encoding.decode(encoding.encode_ordinary(text))
        assert ours_among(from_tiktoken(pattern), text) == set(kept), pattern


@pytest.mark.parametrize("name", ["gpt2", "o200k", "llama3", "qwen2", "tekken"])
def test_what_all_engines_read_alike_keeps_its_spelling(name):
    for translate in (from_oniguruma, to_oniguruma, from_tiktoken, to_tiktoken):
        assert translate(PATTERNS[name]) == PATTERNS[name]


@pytest.mark.parametrize(
    ("translate", "pattern", "translated"),
    [
        (from_tiktoken, r"\p{L}+$|\s", r"\p{L}+\Z|\s"),
        (from_tiktoken, r"[\p{L}&&[^\p{Ll}]]", r"[\p{Lo}\p{Lu}\p{Lt}\p{Lm}]"),
        (from_tiktoken, "[[:alpha:]--b-y]", "[A-Zaz]"),
        (from_oniguruma, r"\p{N}{1,3}+", r"(?:\p{N}{1,3})+"),
        (from_oniguruma, "a(?i)b|c", "a(?:[Bb]|[Cc])"),
        (from_oniguruma, r"(a)\1", r"(a)\1"),
        (to_oniguruma, r"\p{N}{1,3}+", r"(?>\p{N}{1,3})"),
        (to_oniguruma, "^a$", r"\Aa\Z"),
        (to_oniguruma, "(?i:ss)", r"[Ss\u017f][Ss\u017f]"),
        (to_tiktoken, "[a&&b]", r"[\x26ab]"),
    ],
)
def test_spellings(translate, pattern, translated):
    assert translate(pattern) == translated


@pytest.mark.parametrize(
    ("translate", "pattern"),
    [
        *((from_oniguruma, p) for p in ["(?i:ss)", "(?i)ß", r"\p{Word}", r"\G", "a+*", "(a", "[a"]),
        *((from_tiktoken, p) for p in [r"\<a", "(a*)*", "(?U)a+", r"(a)\1$", r"\b{start}"]),
        *((to_oniguruma, p) for p in [r"a\Kb", r"\udc80", "a{e<=1}"]),
    ],
)
def test_what_may_differ_is_refused(translate, pattern):
    with pytest.raises(ModelError, match="is not supported"):
        translate(pattern)


@given(st.text("ab\\^$.|?*+()[]{}-&# \n", min_size=1, max_size=6))
def test_escape(text):
    assert hugging_face_marks(escape(text), f"x{text}x") == "x|x"
    assert our_marks(from_oniguruma(escape(text)), f"x{text}x") == "x|x"
