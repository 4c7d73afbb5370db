import json

import pytest

import bpecore
from bpecore.analysis import compare, report
from bpecore.analysis.reporting import script_costs
from bpecore.analysis.survey import Sample
from bpecore.corpus import read_options
from bpecore.corpus.blocks import from_texts


@pytest.mark.parametrize("name", [None, "llama2.model"])
def test_words_fall_as_under_the_shrunk_model(trained, published, lines, name):
    if name and trained.mode == "byte":
        name = "gpt2"
    tok = published(name) if name else trained
    data = report(tok, texts=lines[:600])
    assert json.loads(json.dumps(data)) == data and len(data["words"]) == 12
    for stop in data["stops"][:: 90 if name else 40]:
        smaller = tok.shrink(stop["vocab_size"])
        for stages in data["words"]:
            stage = [s for s in stages if s["vocab_size"] <= stop["vocab_size"]][-1]
            pieces = [tok.token_bytes(token["id"]) for token in stage["tokens"]]
            text = b"".join(pieces)[tok.mode == "codepoint" :]  # less the dummy prefix
            if tok.mode == "byte" or pieces[0].startswith(b" "):
                assert [smaller.token_bytes(i) for i in smaller.encode(text)] == pieces


@pytest.mark.parametrize("block_size", [64, 1 << 20])
@pytest.mark.parametrize(
    "options",
    [
        {"mode": "byte"},
        {"mode": "codepoint"},
        {"mode": "codepoint", "byte_fallback": False},
        {"mode": "codepoint", "normalization_rule_name": "nmt_nfkc"},  # drops line feeds
    ],
)
def test_counts_agree_with_compare_and_the_file(lines, tmp_path, monkeypatch, options, block_size):
    written = [*lines[:200], "", "", "by" + " Magikarp" * 40, *lines[200:300], "the end"]
    path = tmp_path / "a.txt"
    path.write_text("\n".join(written) + "\n" * (block_size == 64), "utf-8")
    tok = bpecore.train(path, vocab_size=600, **options)
    monkeypatch.setattr(read_options, "BLOCK_SIZE", block_size)
    data, (row,) = report(tok, path), compare({"": tok}, path)["results"]
    assert data["corpus"]["tokens"] == row["tokens"] == tok.count(path.read_bytes())
    assert data["corpus"]["bytes"] == row["bytes"]
    assert (data["audit"]["documents"], data["audit"]["document"]) == (len(written), "line")
    concentrated = {token["text"]: token["documents"] for token in data["audit"]["concentrated"]}
    assert concentrated[" Magikarp"] == 1 and " the" not in concentrated


def test_the_corpus_is_named_without_its_path(trained, tmp_path, monkeypatch):
    (tmp_path / "books").mkdir()
    for name in "abcdefghij":
        (tmp_path / "books" / f"{name}.txt").write_text("some text")
    data = report(trained, tmp_path / "books")
    assert (data["corpus"]["name"], data["audit"]["document"]) == ("books/", "file")
    assert report(trained, tmp_path / "books/[ab].txt")["corpus"]["name"] == "a.txt, b.txt"
    monkeypatch.chdir(tmp_path / "books")
    assert report(trained, "*.txt")["corpus"]["name"] == "a.txt, b.txt, c.txt, …"
    assert report(trained, texts=["a"])["corpus"]["name"] is None


def test_first_merges(trained, lines):
    first = report(trained, texts=lines[:20])["first_merges"]
    assert [tuple(part["id"] for part in merge["parts"]) for merge in first] == trained.merges[:60]


def test_cost_per_script():
    tok = bpecore.train(texts=["ab"], vocab_size=257, mode="byte")
    assert report(tok, texts=["abab Жук 日本1!"])["scripts"] == [
        {"script": "Cyrillic", "tokens": 6, "characters": 3},
        {"script": "Han", "tokens": 6, "characters": 2},
        {"script": "Latin", "tokens": 2, "characters": 4},
        {"script": "Whitespace", "tokens": 2, "characters": 2},
        {"script": "Digits", "tokens": 1, "characters": 1},
        {"script": "Punctuation", "tokens": 1, "characters": 1},
    ]


def sampled(texts):
    sample = Sample()
    for block, _ in from_texts(texts, lambda data, start: -1):
        sample.add(block)
    return "".join(text for window in sample.windows for text in window)


def test_the_sample_is_all_of_a_small_corpus_and_an_even_part_of_a_large_one(lines):
    assert sampled([*lines, "日本語" * 5000]) == "".join(lines) + "日本語" * 5000
    text = sampled(["a " * 500] * 6000 + ["b " * 500] * 2000)
    assert len(text) < 1_100_000 and text.count("a") / text.count("b") == pytest.approx(3, rel=0.05)


def test_a_space_with_part_of_a_character_costs_that_characters_script(published):
    tok, text = published("o200k_base.tiktoken"), " ".join(["good 🦊 🦒 🥐"] * 20)
    assert any(tok.token_bytes(i) == " 🦊".encode()[:3] for i in tok.encode(text))
    costs = {row["script"]: row for row in script_costs(tok, [text])}
    assert costs.keys() == {"Latin", "Emoji"}
    assert costs["Emoji"]["tokens"] == tok.count(text) - 20
    assert costs["Emoji"]["characters"] == 20 * len(" 🦊 🦒 🥐")
