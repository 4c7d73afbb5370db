"""The analyses on Unigram and WordPiece models, and on BPE with a subword prefix."""

import json

import pytest
import zoo

import bpecore
from bpecore import analysis
from bpecore.analysis.play import Playground
from bpecore.cli import main

WITHOUT_MERGES = ("unigram", "unigram-nfkc", "unigram-json", "wordpiece")
TEXTS = zoo.LINES[:200] + zoo.LINES[-2:]
TEXT = "The objects' Énd  日本 unassigned"


@pytest.fixture(params=WITHOUT_MERGES)
def tok(request):
    return zoo.get(request.param)


def test_explain_and_play_give_the_tokens(tok):
    ids = tok.encode(TEXT)
    assert [token["id"] for token in analysis.explain(tok, TEXT)["tokens"]] == ids
    playground = Playground({"m": tok})
    (answer,) = playground.encode(TEXT.encode(), special=False)
    assert [i for i, _, _ in answer["spans"]] == ids
    about = [playground.token(0, i) for i in ids]
    assert not any(token["steps"] for token in about)
    assert "unmerged" in {token["kind"] for token in about}


def test_a_space_is_shown_as_one_if_a_step_escapes_it():
    content = {  # as T5 has it
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [
                {"type": "WhitespaceSplit"},
                {"type": "Metaspace", "replacement": "▁"},
            ],
        },
        "decoder": {"type": "Metaspace", "replacement": "▁"},
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["▁a", -1]]},
    }
    tokens = analysis.explain(bpecore.load(json.dumps(content).encode()), "a a")["tokens"]
    assert [token["text"] for token in tokens] == [" a", " a"]


def test_what_needs_merges_says_so(tok):
    with pytest.raises(ValueError, match="has no merges"):
        analysis.explain(tok, TEXT, steps=True)
    with pytest.raises(ValueError, match="has no merges"):
        analysis.unreachable_tokens(tok)


def test_the_audit_counts_the_uses(tok):
    found = analysis.audit(tok, texts=TEXTS)
    ids = [i for text in TEXTS for i in tok.encode(text)]
    assert found["unreachable"] is None and found["rare"] and found["unused"]
    assert all(ids.count(token["id"]) == token["count"] for token in found["rare"])
    assert not {token["id"] for token in found["unused"]} & set(ids)


def test_the_curve_is_that_of_the_shrunk_models(tok):
    if tok.algorithm == "wordpiece":
        with pytest.raises(ValueError, match="needs merges or scores"):
            analysis.length_curve(tok, texts=TEXTS)
        return
    curve = analysis.length_curve(tok, texts=TEXTS)
    assert curve[0]["tokens"] > curve[-1]["tokens"]
    for point in curve:
        assert point["tokens"] == sum(map(tok.shrink(point["vocab_size"]).count, TEXTS))


@pytest.mark.parametrize("name", ["unigram", "wordpiece"])
def test_the_report_leaves_out_what_the_model_lacks(name, browser, tmp_path):
    tok = zoo.get(name)
    data = analysis.report(tok, texts=TEXTS)
    (page := tmp_path / "page.html").write_text(analysis.report_html(data), "utf-8")
    browser.open(page)
    assert browser.console() == []
    assert browser.text("#summary").lower().startswith(f"{name} model")
    assert browser.each("#merging, #unreachable, #sizing", "node.id") == (
        ["sizing"] if name == "unigram" else []
    )
    assert browser.ids("#passages") and browser.ids("#unused")


def test_the_commands(tok, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tok.save("m.model")
    (tmp_path / "a.txt").write_text(text := "".join(TEXTS), "utf-8")
    assert main(["show", "m.model", TEXT]) == 0
    assert f"{tok.count(TEXT)} tokens" in capsys.readouterr().out
    assert main(["compare", "m.model", "--on", "a.txt", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["tokens"] == tok.count(text)
    assert main(["report", "m.model", "--on", "a.txt", "-o", "report.html"]) == 0
    assert main(["show", "m.model", TEXT, "--steps"]) == 1
    assert "with --steps needs a BPE model" in capsys.readouterr().err


def test_merges_with_a_subword_prefix_are_replayed():
    tok = zoo.get("subwords")
    words = analysis.explain(tok, "the objects unassigned", steps=True)["words"]
    assert [token["text"] for token in words[0]["symbols"]] == ["t", "##h", "##e"]
    assert not any("reason" in step for word in words for step in word["steps"])
    ends = [token["id"] for word in words for token in word["steps"][-1]["tokens"]]
    assert ends == tok.encode("the objects unassigned")
    data = analysis.report(tok, texts=TEXTS)
    assert all(word.isalpha() for word in data["spellings"])
    assert all(len(stages) > 1 for stages in data["words"])
    for point in data["curve"][:: len(data["curve"]) // 3]:
        assert point["tokens"] == sum(map(tok.shrink(point["vocab_size"]).count, TEXTS))
