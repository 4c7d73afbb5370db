"""GGUF against the `gguf` package, whose writer makes the files to read, and whose reader checks
the files that bpecore writes. test_llama_cpp.py compares the ids with llama.cpp's."""

import hashlib
import io
import json
import os
import struct
from dataclasses import replace

import gguf
import pytest
import small_files
import zoo

import bpecore
from bpecore import ModelError, cli
from bpecore.formats import gguf_container, llama_cpp
from bpecore.tokenizer.internal import model_of

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
BYTE_PIECES = [f"<0x{b:02X}>" for b in range(256)]
TEMPLATES = [{"name": "tool_use", "template": "{{ tools }}"}, {"name": "default", "template": "é"}]
BYTES = {
    "tokenizer_model": "gpt2",
    "tokenizer_pre": "llama-bpe",
    "token_list": [*small_files.VOCAB, "bc", "<s>", "<|end|>", "a b", "[PAD262]"],
    "token_types": [NORMAL] * 259 + [CONTROL, CONTROL, USER_DEFINED, UNUSED],
    "token_merges": ["a b", "ab c"],
    "bos_token_id": 259,
    "eos_token_id": 260,
    "pad_token_id": 260,
    "chat_template": "{{ messages }}",
}
PIECES = {
    "tokenizer_model": "llama",
    "token_list": ["<unk>", "<s>", "</s>", *BYTE_PIECES, "▁", "a", "b", "▁a", "ab", "<u>", "▁▁"],
    "token_types": [UNKNOWN, CONTROL, CONTROL, *[BYTE] * 256, *[NORMAL] * 5, *[USER_DEFINED] * 2],
    "token_scores": [0.0] * 259 + [-5.0, -4.0, -3.0, -2.0, -1.0, 0.0, -9.0],
}


def write(path, keys=BYTES, endianness=gguf.GGUFEndian.LITTLE, **changes):
    """Write a file as llama.cpp's converter does. Each key names a method of its writer."""
    writer = gguf.GGUFWriter(path, "llama", endianess=endianness)
    writer.add_context_length(4096)
    writer.add_float64("some.ratio", 0.5)
    writer.add_array("some.flags", [True, False])
    for key, value in (keys | changes).items():
        if value is not None:
            getattr(writer, f"add_{key}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def read(path):
    fields = gguf.GGUFReader(path).fields
    return {key.removeprefix("tokenizer.ggml."): field.contents() for key, field in fields.items()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


@pytest.mark.parametrize("endianness", gguf.GGUFEndian)
def test_a_byte_level_file(path, endianness):
    tok = bpecore.load(write(path, endianness=endianness))
    assert tok.encode("abc<|end|>bca b", allowed_special="all") == [257, 260, 258, 261]
    assert (tok.vocab_size, tok.bos_id, tok.eos_id, tok.pad_id) == (263, 259, 260, 260)
    assert tok.decode([257, 262], skip_invalid=True) == "abc"
    assert dict(tok.config) == {
        "bos_token": "<s>",
        "eos_token": "<|end|>",
        "pad_token": "<|end|>",
        "add_bos_token": True,
        "add_eos_token": False,
        "chat_template": "{{ messages }}",
    }
    assert bpecore.load(path.read_bytes()) == tok


def test_a_file_of_scores(path):
    tok = bpecore.load(write(path, PIECES))
    assert tok.encode("ab a</s>a<u>b", allowed_special="all") == [
        *(259, 263, 262, 2, 262, 264, 259, 261)
    ]
    assert tok.encode(" \n") == [265, 13] and tok.decode(tok.encode(" a é")) == " a é"
    assert (tok.unk_id, tok.bos_id, tok.eos_id) == (0, 1, 2)
    assert bpecore.load(write(path, PIECES, add_space_prefix=False)).encode("ab") == [263]
    with pytest.warns(UserWarning, match="same score"):
        bpecore.load(write(path, PIECES, token_scores=[-1000.0] * 266))


def test_a_file_of_characters_and_merges(path):
    changes = {"tokenizer_model": "gemma4", "token_merges": ["▁ a", "a b"]}
    tok = bpecore.load(write(path, PIECES, **changes))
    assert tok.encode("ab ab\n") == [263, 262, 261, 13]
    assert tok.decode(tok.encode(" a é")) == " a é"


def test_phi_3s_tokens_take_the_whitespace_after_them(path):
    tok = bpecore.load(write(path, PIECES, name="Phi-3 Mini"))
    assert tok.encode("</s> \na<s> ", allowed_special="all") == [2, 262, 1, 265]


def test_the_pre_tokenizers_name_gives_the_pattern(path):
    assert bpecore.load(write(path, tokenizer_pre="dbrx")).encode("bc") == [98, 99]
    for name in (None, "default", "brand-new"):
        with pytest.raises(ModelError, match=r"model\.gguf: .*pre-tokenizer.*pattern="):
            bpecore.load(write(path, tokenizer_pre=name))
        assert bpecore.load(path, pattern=r"[\s\S]").encode("ab") == [97, 98]
    for name in {kind: name for name, kind in llama_cpp.PRE_TOKENIZERS.items()}.values():
        assert bpecore.load(write(path, tokenizer_pre=name)).encode("ab1") == [256, 49]


def test_the_weights_are_not_read(path):
    head = write(path).read_bytes()
    file = io.BytesIO(head + b"weights")
    assert gguf_container.read_head(file) == head and file.tell() == len(head)
    os.truncate(path, 300 << 20)  # more than any other tokenizer file may have
    assert bpecore.load(path) == bpecore.load(head)


def test_the_digest_is_that_of_the_whole_file(path):
    head = write(path).read_bytes()
    path.write_bytes(head + b"weights")
    assert bpecore.load(path, sha256=hashlib.sha256(head + b"weights").hexdigest()).eos_id == 260
    with pytest.raises(ModelError, match="sha256"):
        bpecore.load(path, sha256=hashlib.sha256(head).hexdigest())


def test_a_folder_gives_its_one_gguf_file_if_it_has_no_other_tokenizer(path, tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "<s>"}')
    assert bpecore.load(write(path).parent) == bpecore.load(path)
    write(tmp_path / "q4.gguf")
    with pytest.raises(ModelError, match=r"name one .* model\.gguf, q4\.gguf"):
        bpecore.load(tmp_path)
    zoo.get("gpt2").save(tmp_path / "own.model")
    assert bpecore.load(tmp_path).vocab_size == zoo.get("gpt2").vocab_size


def test_a_cut_anywhere_in_the_metadata_is_an_error(path):
    data = write(path).read_bytes()
    for size in [*range(4, 200), *range(200, len(data), 37), len(data) - 1]:
        path.write_bytes(data[:size])
        with pytest.raises(ModelError, match=r"model\.gguf: the file is truncated"):
            bpecore.load(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tokenizer_model": None}, "holds no tokenizer"),
        ({"tokenizer_model": "t5"}, "Unigram"),
        ({"token_list": None}, "tokenizer.ggml.tokens is missing"),
        ({"token_merges": ["a q!"]}, "unknown token 'q!'"),
        ({"token_merges": [1]}, "must be an array of strings"),
        ({"token_types": [1, 1]}, "2 items for 263 tokens"),
        ({"token_types": [9] * 263}, "9 is not a type"),
        ({"token_list": ["a"] * 263}, "ids 0 and 262 are both"),
        ({"token_list": [b"\xff"]}, "not UTF-8"),
        ({"eos_token_id": 263}, "eos_token_id is 263"),
    ],
)
def test_metadata_that_is_no_tokenizer(path, changes, cause):
    with pytest.raises(ModelError, match=rf"model\.gguf: .*{cause}"):
        bpecore.load(write(path, **changes))


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (struct.pack("<IQQ", 1, 0, 0), "version 1"),
        (struct.pack("<IQQQ", 3, 0, 1, 2**63), "past 256 MiB"),
        (struct.pack("<IQQQII", 3, 0, 1, 0, 99, 0), "cannot have type 99"),
        (struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 6, 2**62), "past 256 MiB"),
        (struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 8, 2**62), "truncated"),
        (struct.pack("<IQQ", 3, 0, 2**62) + bytes(99), "twice"),
    ],
)
def test_a_damaged_header(rest, cause):
    with pytest.raises(ModelError, match=cause):
        bpecore.load(b"GGUF" + rest)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keys", [BYTES, PIECES], ids=["bytes", "pieces"])
def test_an_export_holds_what_was_read(path, tmp_path, keys):
    tok = bpecore.load(write(path, keys, chat_template=TEMPLATES))
    tok = tok.with_config(eot_token="<s>")
    tok.export(tmp_path / "out.gguf", "gguf")
    old, new = read(path), read(tmp_path / "out.gguf")
    kept = [key for key in old if not key.startswith(("GGUF.", "some.", "llama."))]
    assert {key: new.get(key) for key in kept} == {key: old[key] for key in kept}
    assert new["eot_token_id"] == tok.token_to_id("<s>")
    assert new["add_bos_token"] is True and new["GGUF.tensor_count"] == 0
    assert bpecore.load(tmp_path / "out.gguf").config["chat_template"] == TEMPLATES


@pytest.mark.filterwarnings("ignore")
def test_bos_is_added_where_transformers_adds_it(path):
    tok = zoo.get("gpt2")
    templated = bpecore.load(json.dumps(small_files.tokenizer_json("gpt2")).encode())
    cases = {tok: False, tok.with_config(add_bos_token=True): True, templated: True}
    for model, is_added in cases.items():
        model.export(path, "gguf", exact=False)
        assert read(path)["add_bos_token"] is is_added


def test_convert_tells_the_format_by_the_name(path, tmp_path):
    zoo.get("gpt2").save(tmp_path / "own.model")
    assert cli.main(["convert", str(tmp_path / "own.model"), str(path)]) == 0
    assert read(path)["pre"] == "gpt-2"
    assert cli.main(["convert", str(path), str(tmp_path / "back.model")]) == 0
    assert bpecore.load(tmp_path / "back.model").merges == zoo.get("gpt2").merges


def changed(name, **changes):
    return bpecore.Tokenizer(replace(model_of(zoo.get(name)), **changes).to_bytes())


def without_a_merge():
    content = small_files.tokenizer_json("first")
    content["model"]["merges"].pop()
    return bpecore.load(json.dumps(content).encode())


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        *((lambda n=n: zoo.get(n), "built into llama.cpp") for n in ("unsplit", "regex")),
        (lambda: zoo.get("unknown"), "byte_fallback=True"),
        (lambda: zoo.get("suffix"), "ends of words"),
        (lambda: zoo.get("metaspace"), "does not treat spaces"),
    ],
)
def test_a_model_that_llama_cpp_cannot_run_is_always_refused(path, make, reason):
    with pytest.raises(ModelError, match=f"llama.cpp cannot run this model, which .*{reason}"):
        make().export(path, "gguf", exact=False)
    assert not path.exists()


@pytest.mark.parametrize(
    ("make", "difference"),
    [
        (lambda: zoo.get("cl100k"), "ends in whitespace"),
        (lambda: zoo.get("o200k"), "capitals"),
        (lambda: zoo.get("stripping"), "no space before"),
        (lambda: zoo.get("nfkc"), "does not normalize"),
        (lambda: changed("gpt2", normalizers=["NFC"]), "not in NFC"),
        (lambda: changed("gpt2", added={799: 2}), "lstrip"),
        (lambda: changed("gpt2", whole_words=True, merges=[]), "no merge builds"),
        (lambda: changed("llama", normalizer_spec={"name": "identity"}), "extra spaces"),
        (lambda: zoo.get("llama"), r"a ▁ after each.*with_config\(add_prefix_space=False\)"),
        (lambda: zoo.get("gpt2").with_tokens(["ab c", "cdefg"]), "'ab c' and 'cdefg' overlap"),
        (lambda: zoo.get("llama").with_tokens(["a</s>b"]), "'a</s>b' and '</s>' overlap"),
        (without_a_merge, "'abc', which it merges by score"),
    ],
)
@pytest.mark.filterwarnings("ignore:llama.cpp")
def test_other_ids_need_exact_false(path, make, difference):
    with pytest.raises(ModelError, match=f"{difference}.*exact=False"):
        make().export(path, "gguf")
    assert not path.exists()
    with pytest.warns(UserWarning, match=difference):
        make().export(path, "gguf", exact=False)
    assert read(path)["GGUF.tensor_count"] == 0


@pytest.mark.filterwarnings("error")
def test_a_model_with_no_eos_stops_at_a_byte_that_no_text_has(path):
    tok = bpecore.train(texts=zoo.LINES, vocab_size=300, mode="byte")
    tok.export(path, "gguf")
    assert tok.decode_bytes([read(path)["eos_token_id"]]) == b"\xff"
    assert bpecore.load(path).eos_id is None


def test_added_tokens_that_would_take_too_long_to_check(path):
    tokens, types = [*BYTES["token_list"], "q" * 1_000_000], [*BYTES["token_types"], CONTROL]
    with pytest.raises(ModelError, match="too long and too alike"):
        bpecore.load(write(path, token_list=tokens, token_types=types))


def test_an_added_token_may_be_spelled_as_a_byte_that_no_text_has(path):
    types = list(BYTES["token_types"])
    types[0xF5] = USER_DEFINED  # as in DeepSeek Coder
    tok = bpecore.load(write(path, token_types=types))
    assert tok.encode("aõ") == [97, 0xF5] and tok.decode([0xF5]) == "õ"
