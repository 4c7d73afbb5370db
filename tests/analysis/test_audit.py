import json
from collections import Counter

import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

import bpecore
from bpecore.analysis import audit, unreachable_tokens
from bpecore.corpus import read_options
from bpecore.model import Model

NAME = " GoldMagikarp"


def test_llama3_has_588_unreachable_tokens_and_gpt2_none(published):
    found = unreachable_tokens(published("llama3.tiktoken"))
    assert len(found) == 588
    assert {"id": 127539, "text": " soubor", "partial": False} in found
    assert unreachable_tokens(published("gpt2")) == []


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=12), st.randoms())
def test_a_listed_token_is_unreachable_if_its_text_merges_otherwise(choices, rng):
    made, pairs = [b"a", b"b"], []
    for left, right in choices:
        pairs.append((made[left % len(made)], made[right % len(made)]))
        made += {b"".join(pairs[-1])} - set(made)
    pairs = list(dict.fromkeys(pairs))
    rng.shuffle(pairs)
    tokens = [*(bytes([byte]) for byte in range(256)), *made[2:]]
    merges = [(tokens.index(left), tokens.index(right)) for left, right in pairs]
    model = Model(mode="byte", tokens=tokens, kinds=b"\1" * len(tokens), merges=merges)
    found = unreachable_tokens(bpecore.Tokenizer(model.to_bytes()))
    expected = [token for token in made if reference.merge_by_list(pairs, token) != [token]]
    assert [token["text"].encode() for token in found] == expected


@pytest.mark.parametrize("mode", ["codepoint", "byte"])
@pytest.mark.parametrize("layout", ["one file", "a folder", "records"])
def test_a_name_planted_in_one_document_is_found(lines, tmp_path, mode, layout):
    documents = ["\n".join(lines[n : n + 40]) for n in range(0, 1200, 40)]
    documents[7] += (NAME if layout == "one file" else f"\n*{NAME}") * 90
    if layout == "a folder":
        for n, text in enumerate(documents):
            (tmp_path / f"{n}.txt").write_text(text, "utf-8")
    elif layout == "records":
        (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": d}) for d in documents))
    else:
        (tmp_path / "a.txt").write_text("\n".join(documents), "utf-8")
    tok = bpecore.train(tmp_path, vocab_size=900, mode=mode)
    result = audit(tok, tmp_path)
    found = {token["text"]: token for token in result["concentrated"]}
    assert (found[NAME]["count"], found[NAME]["documents"]) == (90, 1)
    assert NAME in list(found)[:2] and " the" not in found  # the "*" before it may come first
    assert result["documents"] > 500 if layout == "one file" else result["documents"] == 30


def test_a_few_stray_uses_do_not_hide_a_name(lines):
    texts = [*lines[:500], "by" + NAME * 90, *[f"thanks,{NAME}"] * 5]
    tok = bpecore.train(texts=texts, vocab_size=700)
    first = audit(tok, texts=texts)["concentrated"][0]
    assert (first["text"], first["documents"], first["most_in_one"]) == (NAME, 6, 90)


@pytest.mark.parametrize("block_size", [24, 1 << 20])
def test_counts_equal_those_of_a_plain_loop(trained, lines, monkeypatch, block_size):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", block_size)
    texts = ["", *lines[:300], "", ""]
    uses = [Counter(trained.encode(text)) for text in texts]
    result = audit(trained, texts=texts, rare_below=10**9)
    assert result["documents"] == len(texts)
    assert len(result["rare"]) + len(result["unused"]) == result["audited"]
    assert result["rare"] and result["unused"]
    for token in result["rare"] + result["unused"]:
        each = [counter[token["id"]] for counter in uses]
        expected = (sum(each), sum(map(bool, each)), max(each))
        assert (token["count"], token["documents"], token["most_in_one"]) == expected


def test_a_step_towards_a_used_token_is_marked():
    tok = bpecore.train(texts=["abc"] * 3 + ["xy"], vocab_size=259, mode="byte")
    unused = audit(tok, texts=["abc"])["unused"]
    assert {t["text"]: t["intermediate"] for t in unused} == {"ab": True, "xy": False}


def test_too_few_documents_to_tell(trained, lines):
    result = audit(trained, texts=["\n".join(lines)], document="file")
    assert result["concentrated"] is None and result["documents"] == 1
