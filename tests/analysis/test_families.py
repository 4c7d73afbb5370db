"""The analyses and `play`, on the published families whose steps are the least usual."""

import warnings
from functools import cache

import pytest

import bpecore
from bpecore import analysis
from bpecore.analysis.play import Playground
from bpecore.cli import main

SMALL = (
    "clip",  # a word suffix, and no spaces
    "tortoise",  # an unknown token, and spaces that are not escaped
    "falcon",  # several splits in turn, and not every byte
)
LARGE = (
    "chatglm3",  # a split that leaves spaces inside its words
    "command-r",  # tokens that only decode
)


@pytest.fixture(scope="module")
def family(family_folder):
    @cache
    def load(name):
        with warnings.catch_warnings(action="ignore"):  # some side files contradict their model
            return bpecore.load(family_folder(name))

    return load


@pytest.fixture(scope="module")
def text(lines):
    return "\n".join([*lines[:40], *lines[-2:], "A  wörld▁ ﬁ İ e\u0301 12345 </w>x ✈️ ©\n"])


@pytest.mark.parametrize("name", SMALL + LARGE)
def test_every_token_is_replayed(family, text, name):
    tok = family(name)
    result = analysis.explain(tok, text, steps=True)
    ends = []
    for word in result["words"]:
        assert not any("reason" in step for step in word["steps"]), word
        ends += word["steps"][-1]["tokens"] if word["steps"] else word["symbols"]
    assert [token["id"] for token in ends] == tok.encode(text)

    playground = Playground({name: tok})
    (answer,) = playground.encode(text.encode(), special=False)
    assert [i for i, _, _ in answer["spans"]] == tok.encode(text)
    for i, token in answer["tokens"].items():
        about = playground.token(0, i)
        assert (about["steps"][-1]["tokens"] if about["steps"] else about["symbols"]) == [token]


@pytest.mark.parametrize("name", SMALL)
def test_the_report_agrees_with_compare_and_shrink(family, text, tmp_path, name):
    tok, path = family(name), tmp_path / "a.txt"
    path.write_bytes(text.encode())
    data, (row,) = analysis.report(tok, path), analysis.compare({name: tok}, path)["results"]
    assert data["corpus"]["tokens"] == row["tokens"] == tok.count(text)
    for point in (data["curve"][0], data["curve"][len(data["curve"]) // 2]):
        assert point["tokens"] == tok.shrink(point["vocab_size"]).count(text)
    assert data["audit"]["documents"] == text.count("\n")
    assert data["audit"]["unreachable"] == []
    assert "the" not in {token["text"].strip() for token in data["audit"]["concentrated"]}
    assert all(word.strip().isalpha() for word in data["spellings"])


def test_show_keeps_a_word_suffix_on_the_last_character(family_folder, capsys):
    assert main(["show", str(family_folder("clip")), "It ", "--steps"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("i t</w>\nit</w>   i + t</w> = 585\n") and "drops" in err
