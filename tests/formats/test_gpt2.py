"""vocab.json with merges.txt."""

import json
import shutil
from dataclasses import replace

import folders
import hf_files as hf
import pytest
import tokenizers

import bpecore
from bpecore import ModelError


@pytest.fixture
def pair(tmp_path):
    """A trained model, exported to `tmp_path`."""
    options = {"mode": "byte", "pattern": "gpt2", "special_tokens": ["<|endoftext|>"]}
    tok = bpecore.train(texts=[hf.TEXT + " ## ###" * 99], vocab_size=600, **options)
    hf.quietly(tok.export, tmp_path, "gpt2")
    return tok


def test_the_published_pair_is_the_published_tokenizer_json(tmp_path, model_path, published):
    shutil.copy(model_path("gpt2/vocab.json"), tmp_path / "encoder.json")
    shutil.copy(model_path("gpt2/merges.txt"), tmp_path / "vocab.bpe")
    tok = bpecore.load(tmp_path)
    whole = published("gpt2/tokenizer.json")._model  # which has a post-processor too
    assert replace(tok._model, export_settings=whole.export_settings) == whole
    tok.export(tmp_path / "out", "gpt2")
    assert (tmp_path / "out/merges.txt").read_bytes() == (tmp_path / "vocab.bpe").read_bytes()


def test_export_opens_in_hugging_face_and_by_either_half(tmp_path, pair):
    files = [str(tmp_path / name) for name in ("vocab.json", "merges.txt")]
    assert "\n# #\n" in (tmp_path / "merges.txt").read_text("utf-8")  # a merge, not a comment
    assert tokenizers.ByteLevelBPETokenizer(*files).encode(hf.TEXT).ids == pair.encode(hf.TEXT)
    for source in [tmp_path, *files]:
        again = bpecore.load(source)
        assert (again.merges, again.special_tokens) == (pair.merges, pair.special_tokens)


def test_ranks_become_merges(tmp_path, pair):
    pair.export(tmp_path / "ranks", "tiktoken")
    bpecore.load(tmp_path / "ranks", pattern="gpt2").export(tmp_path / "out", "gpt2")
    assert (tmp_path / "out/merges.txt").read_bytes() == (tmp_path / "merges.txt").read_bytes()


def test_every_cut_of_the_merges_is_refused(tmp_path, pair):
    merges = (tmp_path / "merges.txt").read_bytes()
    for size in [0, 5, 14, len(merges) // 2, *range(len(merges) - 30, len(merges) - 1)]:
        (tmp_path / "merges.txt").write_bytes(merges[:size])
        with pytest.raises(ModelError, match="merge"):
            bpecore.load(tmp_path)


def test_one_half_asks_for_the_other(tmp_path, pair):
    with pytest.raises(ModelError, match=r"half of a tokenizer.*vocab\.json"):
        bpecore.load((tmp_path / "merges.txt").read_bytes())
    (tmp_path / "merges.txt").unlink()
    with pytest.raises(ModelError, match=r"half of a tokenizer.*merges\.txt"):
        bpecore.load(tmp_path)


def test_the_settings_beside_the_pair_count(tmp_path, pair):
    listed = {"600": {"content": "<tool>", "special": False}}
    config = {"add_prefix_space": True, "added_tokens_decoder": listed}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    for source in (tmp_path, tmp_path / "merges.txt"):
        assert bpecore.load(source).encode("the<tool>") == [*pair.encode(" the"), 600]
    (tmp_path / "tokenizer_config.json").write_text('{"pad_token": "<pad>"}')
    (tmp_path / "added_tokens.json").write_text('{"<pad>": 601}')
    assert bpecore.load(tmp_path).special_tokens["<pad>"] == 601
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "Qwen2Tokenizer"}')
    with pytest.raises(ModelError, match="Qwen2Tokenizer"):
        bpecore.load(tmp_path)


def test_another_pattern_is_refused(tmp_path):
    with pytest.raises(ModelError, match="implies the gpt2 pattern"):
        hf.load(hf.build("llama3")).export(tmp_path, "gpt2")


@pytest.mark.parametrize("eos", ["<|stop|>", None])
def test_the_configuration_goes_with_the_pair(tmp_path, pair, eos):
    tok = pair.with_special_tokens(["<|stop|>"]).with_config(eos_token=eos, chat_template="t")
    tok.export(tmp_path / "out", "gpt2")
    again = bpecore.load(tmp_path / "out")
    assert (again.eos_id, again.config["chat_template"]) == (tok.eos_id, "t")
    folders.assert_agree(tok, folders.auto(tmp_path / "out"), hf.MIXED + "<|stop|>")
