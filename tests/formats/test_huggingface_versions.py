"""What tokenizers saves loads with its ids. `make test-tokenizers-1` runs this with version 1.0."""

import json

import hf_files as hf
import pytest
import tokenizers
import zoo

import bpecore
from bpecore import ModelError
from bpecore.cli import main

FAMILIES = ["chatglm3", "clip", "falcon", "llama2-json", "neox", "smollm2", "tortoise"]
SPACE_MARK = {"type": "Metaspace", "replacement": "▁", "prepend": "always"}


@pytest.fixture
def check(tmp_path, capsys):
    def run(original):
        """`verify` passes on the original and on the library's copy, which has the same ids."""
        saved = tmp_path / "saved.json"
        tokenizers.Tokenizer.from_file(str(original)).save(str(saved))
        for path in (original, saved):
            status = main(["verify", str(path), "--fuzz", "40"])
            output = capsys.readouterr().out
            assert (status, output.splitlines()[-1]) == (0, "OK"), output
            assert f"40 equal to tokenizers {tokenizers.__version__}" in output
        old, new = (bpecore.load(path.read_bytes()) for path in (original, saved))
        assert (new.bos_id, new.eos_id) == (old.bos_id, old.eos_id)
        assert new.encode(hf.MIXED) == old.encode(hf.MIXED)

    return run


@pytest.mark.parametrize(
    "name", ["gpt2", "o200k", "stripping", "llama", "unigram-json", "wordpiece"]
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # only the exported file matters here
def test_an_export_and_the_librarys_copy_of_it(check, tmp_path, name):
    zoo.get(name).export(tmp_path / "out", "huggingface", exact=False)
    (tmp_path / "out" / "tokenizer.json").rename(tmp_path / "original.json")
    check(tmp_path / "original.json")


@pytest.mark.filterwarnings("ignore:the file's template", "ignore:the text holds bytes")
@pytest.mark.parametrize("family", FAMILIES)
def test_a_published_family_and_the_librarys_copy_of_it(check, family_folder, family):
    check(family_folder(family) / "tokenizer.json")


def test_t5_and_the_librarys_copy_of_it(check, tmp_path):
    (tmp_path / "t5.json").symlink_to(hf.hub_file("google-t5/t5-small", "tokenizer.json"))
    check(tmp_path / "t5.json")


def version_2(byte_level, **stages):
    vocab = {name: i for i, name in enumerate(["<unk>", "a", "b", "ab", "Ġ", "▁", "<s>", "<e>"])}
    model = {"type": "BPE", "vocab": vocab, "merges": [["a", "b"]], "unk_token": "<unk>"}
    added = [{"id": vocab[name], "content": name, "special": True} for name in ("<s>", "<e>")]
    content = {"version": "2.0", "added_tokens": added, **stages}
    return json.dumps(content | {"model": model | {"byte_level": byte_level}}).encode()


def regex_split(pattern, syntax):
    return {"type": "Split", "pattern": {"Regex": {"pattern": pattern, "syntax": syntax}}}


@pytest.mark.parametrize(
    ("byte_level", "stages", "ids"),
    [
        (True, {}, [3, 4, 4, 3]),
        (True, {"piece_normalizer": {"type": "PrefixSpace"}}, [4, 3, 4, 4, 3]),
        (True, {"pre_tokenizer": regex_split("b$", "fancy_regex")}, [3, 4, 4, 1, 2]),
        (False, {"piece_normalizer": SPACE_MARK}, [5, 3, 5, 5, 3]),
    ],
)
def test_version_2_loads_whichever_tokenizers_is_installed(byte_level, stages, ids):
    assert bpecore.load(version_2(byte_level, **stages)).encode("ab  ab") == ids


def test_version_2_names_its_bos_and_eos_and_exports_as_version_1(tmp_path):
    single = [{"ids": [6]}, {"seq": "A"}]
    template = {"type": "TemplateProcessing", "single": single, "pair": [*single, {"seq": "B"}]}
    tok = bpecore.load(version_2(True, post_processor=template, role_to_token={"eos_token": "<e>"}))
    assert (tok.bos_id, tok.eos_id) == (6, 7)
    tok.export(tmp_path, "huggingface")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert (theirs.compile() if hasattr(theirs, "compile") else theirs).encode("ab").ids == [6, 3]


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        ({"piece_normalizer": {"type": "Mystery"}}, "piece normalizer .*Mystery"),
        ({"piece_normalizer": SPACE_MARK | {"whitespace_match": "any_unicode"}}, "any_unicode"),
        ({"pre_tokenizer": regex_split("a", "pcre")}, "syntax 'pcre'"),
    ],
)
def test_what_version_1_cannot_say_is_refused(stages, cause):
    with pytest.raises(ModelError, match=cause):
        bpecore.load(version_2(False, **stages))
