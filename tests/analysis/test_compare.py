import pytest

import bpecore
from bpecore.analysis import compare
from bpecore.corpus import read_options


@pytest.fixture(scope="module")
def models(lines):
    options = {"texts": lines[:400], "vocab_size": 500}
    return {
        "bytes": bpecore.train(**options, mode="byte"),
        "fallback": bpecore.train(**options),
        "unknown": bpecore.train(**options, byte_fallback=False),
    }


@pytest.mark.parametrize("document", ["file", "line"])
@pytest.mark.parametrize("block_size", [16, 1 << 20])
def test_rows_equal_a_plain_count(models, lines, tmp_path, monkeypatch, document, block_size):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", block_size)
    contents = {"a": "\n".join(lines[:80]), "b": "the ЖЖ of,Юs\n\n" * 9, "c": "it is " * 30 + "a▁b"}
    for name, text in contents.items():
        (tmp_path / name).write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path)
    rows = compare(models, list(contents), document=document)["results"]
    assert [(r["file"], r["model"]) for r in rows] == [(f, m) for f in contents for m in models]
    assert {row["round_trips"] for row in rows} == {True, False}
    for row in rows:
        tok, text = models[row["model"]], contents[row["file"]]
        texts = [text] if document == "file" else text.splitlines()
        ids = [i for text in texts for i in tok.encode(text)]
        size, words = len("".join(texts).encode()), len(text.split())
        if tok.mode == "byte":
            lone = sum(128 <= i < 256 for i in ids)
        else:
            lone = sum(tok.id_to_token(i).startswith("<0x") for i in ids)
        assert row == row | {
            "bytes": size,
            "words": words,
            "tokens": len(ids),
            "bytes_per_token": size / len(ids),
            "tokens_per_word": len(ids) / words,
            "byte_fallback_share": lone / len(ids),
            "unknown_share": ids.count(tok.token_to_id("<unk>")) / len(ids),
            "round_trips": all(tok.decode(tok.encode(text)) == text for text in texts),
        }


def test_overlap_ignores_spelling_and_an_empty_file_has_no_ratios(tmp_path):
    (tmp_path / "empty").touch()
    byte = bpecore.train(counts={" a": 2, "xy": 1}, vocab_size=258, mode="byte")
    codepoint = bpecore.train(texts=["a"], vocab_size=262)
    result = compare({"b": byte, "c": codepoint}, tmp_path / "empty")
    assert result["overlap"] == [{"models": ["b", "c"], "shared": 257, "shares": [257 / 258, 1]}]
    assert result["results"][0]["bytes_per_token"] is None
