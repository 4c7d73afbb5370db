"""Custom regexes lose no text, see Unicode 16, and cannot hang."""

from dataclasses import replace

import pytest
import zoo
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, normalizers

from bpecore import Tokenizer
from bpecore.steps import splitting
from bpecore.steps.splitting import compile_pattern, pin_unicode
from bpecore.tokenizer.internal import encoding_of, model_of


def words(patterns, data):
    tok = Tokenizer(replace(model_of(zoo.get("unsplit")), patterns=patterns).to_bytes())
    return [word.text for word in encoding_of(tok).words(data)]


def test_gaps_are_words_and_patterns_apply_in_turn():
    data = "aé12345 b".encode() + b"\xff\xe4c"
    expected = ["aé".encode(), b"12", b"34", b"5", b" ", b"b", b"\xff\xe4", b"c"]
    assert words([r"\d\d", r"\p{L}+| "], data) == expected


@given(
    st.binary(),
    st.lists(st.sampled_from([r"\w+", "x*", "(.)(.)", r"\b", r"a\Kb", "(?=..)"]), max_size=4),
)
def test_nothing_is_dropped(data, patterns):
    found = words(patterns, data)
    assert all(found)
    assert b"".join(found) == data


def test_classes_are_those_of_hugging_face():
    text = "".join(map(chr, [*range(0xD800), *range(0xF900, 0x20000), *range(0x32300, 0x32400)]))
    pinned = pin_unicode(text)
    for pattern in (r"\p{L}", r"\p{Ll}", r"\p{N}", r"[\p{P}\p{S}]"):
        theirs = normalizers.Replace(Regex(pattern), "a").normalize_str(text)
        ours = {match.start() for match in compile_pattern(pattern).finditer(pinned)}
        assert ours - {97} == {i for i, char in enumerate(theirs) if char == "a"} - {97}


def test_backtracking_runs_out_of_time(monkeypatch):
    monkeypatch.setattr(splitting, "_SECONDS", 0.05)
    with pytest.raises(ValueError, match="takes too long"):
        words([r"(a|aa)+(?=cc)"], b"a" * 200 + b"b")
    with pytest.raises(ValueError, match="takes too long"):  # each word alone is quick
        words([" ", r"(a|aa)+(?=cc)"], (b"a" * 18 + b"b ") * 500)
    assert words([r"(a|aa)+$"], b"a" * 200 + b"b") == [b"a" * 200 + b"b"]  # an automaton runs this


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "not a valid regex"),
        ("(" * 5000 + ")" * 5000, "not a valid regex"),
        ("((a{999}){999}){999}", "too large"),
        ("(?r)a", "forwards"),
    ],
    ids=range(4),
)
def test_bad_patterns(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        compile_pattern(pattern)
