"""count, truncate and chunk."""

import random
import re
from itertools import accumulate

import pytest
import regex
import zoo
from hypothesis import given, settings
from hypothesis import strategies as st

import bpecore
from bpecore.tokenizer.encoding import Encoding

few = settings(max_examples=settings().max_examples // 3)
every_model = pytest.mark.parametrize("name", zoo.NAMES)
ALLOWED = st.sampled_from([(), "all"])
NUMBERED = " ".join(f"item{n} of the list" + ",.\n"[n % 3] for n in range(150))


@pytest.fixture
def read(monkeypatch):
    """The size of each text that is encoded."""
    sizes, run = [], Encoding._run

    def watched(self, form, text, *rest, **options):
        sizes.append(len(text))
        return run(self, form, text, *rest, **options)

    monkeypatch.setattr(Encoding, "_run", watched)
    return sizes


@every_model
@few
@given(data=st.data(), budget=st.integers(0, 60), allowed=ALLOWED)
def test_count_and_truncate(name, data, budget, allowed):
    tok, text = zoo.get(name), data.draw(zoo.texts(name))
    ids = tok.encode(text, allowed_special=allowed)
    assert tok.count(text, allowed_special=allowed, bos=True) == len(ids) + 1
    kept = tok.truncate(text, budget, allowed_special=allowed)
    assert text.startswith(kept)
    assert tok.count(kept, allowed_special=allowed) <= budget
    if len(ids) <= budget:
        assert kept == text
    else:
        first = text[: tok.tokenize(text, allowed_special=allowed)[budget].start]
        assert len(kept) >= len(first) or tok.count(first, allowed_special=allowed) > budget


@pytest.mark.parametrize("name", ["gpt2", "llama", "unsplit", "regex"])
def test_truncate_keeps_the_first_tokens_and_reads_little_more(name, prose, read):
    tok = zoo.get(name)
    kept = tok.truncate(prose, 2000)
    assert sum(read) < 12 * len(kept)
    assert tok.encode(kept) == tok.encode(prose[:50_000])[:2000]


@every_model
@few
@given(data=st.data(), budget=st.integers(1, 40), allowed=ALLOWED)
def test_chunks_fit_and_join_to_the_text(name, data, budget, allowed):
    tok, text = zoo.get(name), data.draw(zoo.texts(name))
    if any(tok.count(char) > budget for char in text):
        budget = max(map(tok.count, text))
    parts = tok.chunk(text, budget, allowed_special=allowed)
    assert "".join(parts) == text
    assert [text[a:b] for a, b in tok.chunk_spans(text, budget, allowed_special=allowed)] == parts
    assert all(part and tok.count(part, allowed_special=allowed) <= budget for part in parts)
    if tok.count(text, allowed_special=allowed) <= budget:
        assert len(parts) <= 1


@every_model
@few
@given(budget=st.integers(10, 80))
def test_a_word_that_fits_is_never_cut_and_parts_are_full(name, budget):
    tok = zoo.get(name)
    parts = tok.chunk(NUMBERED[:1000], budget)
    for cut in accumulate(map(len, parts[:-1])):
        assert re.search(r"\s", NUMBERED[cut - 1 : cut + 1])
    assert all(tok.count(part) >= budget // 3 for part in parts[:-1])
    plain = tok.chunk(re.sub("[.\n]", "", NUMBERED[:1000]), budget)
    assert all(tok.count(part) >= budget - 9 for part in plain[:-1])


@every_model
@few
@given(data=st.data(), budget=st.integers(5, 40), spaces=st.booleans())
def test_overlapping_chunks_cover_the_text(name, data, budget, spaces):
    tok, overlap = zoo.get(name), data.draw(st.integers(0, budget - 1))
    text = "".join(
        chr(c) + " " * (spaces and c % 3 == 0) for c in [*range(33, 127), *range(0x410, 0x450)]
    )
    done = repeated = 0
    spans = tok.chunk_spans(text, budget, overlap)
    for part, (start, end) in zip(tok.chunk(text, budget, overlap), spans, strict=True):
        assert part == text[start:end]
        assert start <= done < start + len(part)
        assert tok.count(part) <= budget
        assert tok.count(text[start:done]) <= overlap
        done, repeated = start + len(part), repeated + done - start
    assert done == len(text)
    assert repeated or not 4 <= overlap <= budget - 8


@pytest.mark.parametrize("name", ["gpt2", "llama", "nfkc", "regex", "unigram"])
@pytest.mark.parametrize(
    "unit",
    ["some words ", "q", " ", "中文", "a " + "b" * 3000, "\x01" * 999 + "a"],
    ids=lambda unit: repr(unit[:4]),
)
def test_chunking_reads_each_character_a_few_times(name, unit, read):
    text = unit * (60_000 // len(unit))
    assert "".join(zoo.get(name).chunk(text, 100)) == text
    assert sum(read) < 12 * len(text.encode())


def test_text_without_spaces_is_cut_after_punctuation():
    parts = zoo.get("gpt2").chunk("中文的一是中文，中文的一是。" * 20, 30)
    assert len(parts) > 2
    assert all(part[-1] in "，。" for part in parts)


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_a_surrogate_pair_and_an_allowed_special_stay_whole(name):
    tok = zoo.get(name).with_special_tokens(["<new turn>"])
    assert set(tok.chunk("\ud842\udfb7" * 600, 5)) == {"\ud842\udfb7"}
    for budget in range(4, 12):
        parts = tok.chunk("x<new turn>qzqzq" * 9, budget, allowed_special="all")
        assert sum(part.count("<new turn>") for part in parts) == 9


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_bad_budgets(name):
    tok = zoo.get(name)
    assert tok.truncate("𠮷", 3) == tok.truncate("word", 0) == ""
    assert tok.chunk("", 3) == []
    with pytest.raises(ValueError, match=r"max_tokens 3 is too small: .*'𠮷' at offset 2 takes"):
        tok.chunk("a 𠮷", 3)
    for arguments in [(0,), (2.5,), (4, 4), (4, -1)]:
        with pytest.raises(ValueError, match="must be"):
            tok.chunk("text", *arguments)
    with pytest.raises(ValueError, match="max_tokens must be"):
        tok.truncate("text", -1)
    with pytest.raises(ValueError, match='keep must be "start" or "end"'):
        tok.truncate("text", 1, keep="left")
    with pytest.raises(TypeError, match="must be str, not bytes"):
        tok.truncate(b"text", 1)


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0316\u0301\u0300"])
def test_parts_of_a_run_of_marks_nearly_fill_the_budget(marks, family_folder):
    """Qwen 3 sorts the marks, and spends one token on some and two on others."""
    tok, text = bpecore.load(family_folder("qwen3")), "a" + marks * 2000
    parts = tok.chunk(text, 512)
    assert "".join(parts) == text
    assert all(490 <= tok.count(part) <= 512 for part in parts[:-1])
    assert 490 <= tok.count(tok.truncate(text, 512, keep="end")) <= 512


# ---- Keeping the end ----


@every_model
@few
@given(data=st.data(), budget=st.integers(0, 60), allowed=ALLOWED)
def test_truncate_can_keep_the_end(name, data, budget, allowed):
    tok, text = zoo.get(name), data.draw(zoo.texts(name))
    kept = tok.truncate(text, budget, keep="end", allowed_special=allowed)
    tokens = tok.tokenize(text, allowed_special=allowed)
    assert text.endswith(kept)
    assert tok.count(kept, allowed_special=allowed) <= budget
    if len(tokens) <= budget:
        assert kept == text
    elif budget:
        last = text[tokens[-budget].start :]
        assert len(kept) >= len(last) or tok.count(last, allowed_special=allowed) > budget


@pytest.mark.parametrize("name", ["gpt2", "llama", "unigram"])
def test_keeping_the_end_reads_little_more(name, prose, read):
    tok = zoo.get(name)
    kept = tok.truncate(prose, 2000, keep="end")
    assert sum(read) < 12 * len(kept)
    assert 1998 <= tok.count(kept) <= 2000


# ---- Where the cuts fall ----


def test_a_paragraph_comes_before_a_line_a_sentence_and_a_space():
    tok, start = zoo.get("gpt2"), "of the " * 30
    ends = ["a\n \n", "b\n", 'c."', "d"]
    for first in range(len(ends)):
        text = start + " ".join(ends[first:]) + " " + "q" * 500
        budget = tok.count(text[:-490])
        assert tok.chunk(text, budget)[0] == start + ends[first]
    early = "a.\n\n" + start * 2  # an end in the part's first half would waste too much
    assert len(tok.chunk(early, 60)[0]) > len(start) / 2


def test_markdown_is_cut_at_line_breaks(published):
    tok, rng = published("o200k_base.tiktoken"), random.Random(0)
    lines = [
        rng.choice(["## ", "- ", "", "\n"]) + "some words " * rng.randrange(1, 12)
        for _ in range(300)
    ]
    parts = tok.chunk("\n".join(lines), 64)
    assert len(parts) > 50 and all(part.endswith("\n") for part in parts[:-1])


def test_flags_thai_and_indentation_stay_whole(published):
    tok = published("o200k_base.tiktoken")
    assert tok.chunk("🇯🇵🇺🇸🇩🇪", 6) == ["🇯🇵", "🇺🇸", "🇩🇪"]
    thai = "ที่นี่ไม่มีผู้ใดรู้ว่าน้ำแข็งอยู่ที่ไหน" * 3
    for budget in range(2, 12):
        assert set(accumulate(map(len, tok.chunk(thai, budget)))) <= grapheme_ends(thai)
    for budget in range(3, 8):
        assert any("    return" in part for part in tok.chunk("def g():\n    return 2\n", budget))
    assert tok.chunk("def g():\n    return 2\n", 4)[0] == "def g():\n"


def test_a_long_grapheme_that_fits_gets_a_part_of_its_own():
    tok, long = zoo.get("gpt2"), "e" + "\u0316" * 100
    assert tok.chunk("中" * 50 + long, tok.count(long)) == ["中" * 50, long]


def grapheme_ends(text):
    return {found.end() for found in regex.finditer(r"\X", text)}


@every_model
@few
@given(data=st.data(), overlap=st.sampled_from([0, 0, 3, 12]))
def test_a_grapheme_that_fits_is_never_cut(name, data, overlap):
    graphemes = [
        "🇯🇵",
        "🇺🇸",
        "👩‍👩‍👧",
        "e\u0301\u0316",
        "น้ำ",
        "\r\n",
        " \u0301",
        "a",
        " ",
        "각",
        "!️",
        "。",
    ]
    tok, text = zoo.get(name), "".join(data.draw(st.lists(st.sampled_from(graphemes), min_size=9)))
    budget = max(overlap + 1, *map(tok.count, regex.findall(r"\X", text))) + data.draw(
        st.integers(0, 9)
    )
    for start, end in tok.chunk_spans(text, budget, overlap):
        assert {start, end} <= {0, *grapheme_ends(text)}
