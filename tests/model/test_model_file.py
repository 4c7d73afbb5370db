"""The `.model` file: what is written, what is refused, and what must load for ever."""

import json
import os
import random
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
import reference
import zoo

import bpecore
from bpecore import ModelError
from bpecore._native import lib
from bpecore.model import Added, Model, file_schema, protobuf
from bpecore.steps import normalization

DATA = Path(__file__).parents[1] / "data"
CORRUPTIONS = int(os.environ.get("BPECORE_CORRUPTIONS", "3000"))
TEXT = "The cat  sat, ﬁ café 中文 12<s><u>\n"
FUTURE = b"\xe0\x12\x07" + b"\xea\x12\x03new"  # fields 300 and 301


@cache
def small_files():
    """Between them, they use every field that the core reads."""
    byte, codepoint = (bpecore.load(DATA / f"{mode}-v1.model") for mode in ("byte", "codepoint"))
    lean = bpecore.train(texts=[TEXT], vocab_size=40, byte_fallback=False)._model
    rules = {"precompiled_charsmap": normalization.compile_rules({"ﬁ": "fi", "ca": "", "1": "a b"})}
    off = dict.fromkeys(
        ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"), False
    )
    added = {byte.vocab_size - 1: Added.LSTRIP | Added.NORMALIZED}
    models = {
        "byte": byte._model,
        "codepoint": codepoint._model,
        "ranks": replace(byte._model, merges=None, whole_words=True),
        "pipeline": replace(
            byte._model, patterns=[r"\w+"], normalizers=["NFC"], added=added, prefix=1, strip=2
        ),
        "lean": lean,
        "merge list": replace(lean, merges=lean.merges_by_priority(None), normalizers=["NFC"]),
        "rules": replace(lean, normalizer_spec=rules, denormalizer_spec=rules | off),
    }
    return {name: bpecore.load(model.to_bytes()).to_bytes() for name, model in models.items()}


@pytest.mark.parametrize("name", ["byte-v1", "codepoint-v1", "ranks-v1", "steps-v2"])
def test_saved_files_keep_their_ids(name):
    """These files are never rewritten: a new format version adds its own."""
    path = DATA / f"{name}.model"
    tok, expected = bpecore.load(path), json.loads(path.with_suffix(".json").read_text())
    assert tok.encode(expected["text"], bos=True, allowed_special="all") == expected["ids"]
    assert tok.decode(expected["ids"][1:]) == expected.get("decoded", expected["text"])
    rewritten = bpecore.load(tok._model.to_bytes())
    assert rewritten._model == tok._model
    if name.endswith("v1"):  # a later compiler may lay the same automaton out another way
        assert rewritten.to_bytes() == file_schema.with_checksum(path.read_bytes())


def assert_last_merges_change_nothing(tok):
    tok = bpecore.load(tok._model.to_bytes())
    saved, text = bpecore.load(tok.to_bytes()), "".join(zoo.LINES)
    assert [bool(t._core.traits & lib.BPE_TRAIT_BARE_RANKS) for t in (tok, saved)] == [True, False]
    assert (saved, hash(saved), saved.merges) == (tok, hash(tok), tok.merges)
    words = [tok.token_bytes(i) for i in range(tok.vocab_size) if tok._core.kind(i) > 0]
    assert saved.encode_batch([text, *words]) == tok.encode_batch([text, *words])
    assert saved.with_special_tokens(["<new>"]) == tok.with_special_tokens(["<new>"])
    assert saved.shrink(600) == tok.shrink(600)


def test_a_rank_model_is_saved_with_its_last_merges():
    assert_last_merges_change_nothing(zoo.get("ranks"))


@pytest.mark.parametrize("name", ["p50k_base.tiktoken", "llama3.tiktoken"])
def test_a_published_rank_file_is_saved_with_its_last_merges(name, published):
    assert_last_merges_change_nothing(published(name))


@pytest.mark.parametrize("name", ["llama2.model", "mistral-v1.model"])
def test_a_published_file_is_written_back_byte_for_byte(name, model_path):
    data = model_path(name).read_bytes()
    assert Model.from_bytes(data).to_bytes() == data


@pytest.mark.parametrize("name", zoo.NAMES)
def test_unknown_fields_are_kept_and_change_no_id(name):
    old = zoo.get(name)
    model = old._model
    model = replace(
        model,
        unknown_fields=FUTURE,
        trainer_spec={**model.trainer_spec, protobuf.UNKNOWN: FUTURE},
        normalizer_spec={**model.normalizer_spec, protobuf.UNKNOWN: FUTURE},
        unknown_piece_fields={b"e": FUTURE} if old.mode == "codepoint" else {},
    )
    tok = bpecore.load(model.to_bytes())
    assert tok.encode(TEXT) == old.encode(TEXT)
    assert tok._model.to_bytes() == model.to_bytes()
    edited = tok.with_special_tokens(["<new>"]).to_bytes()
    assert edited.count(FUTURE) == 3 + (old.mode == "codepoint")


@pytest.mark.parametrize("name", ["byte", "ranks", "pipeline", "merge list"])
def test_sentencepiece_refuses_a_model_that_it_would_misread(name):
    with pytest.raises((RuntimeError, OSError, ValueError)):
        reference.as_sentencepiece(bpecore.load(small_files()[name]))


def test_pieces_are_read_from_either_field_but_not_from_both():
    new = bpecore.load(small_files()["merge list"])
    message = protobuf.parse(new.to_bytes(), file_schema.MODEL)
    pieces = message.pop("own_pieces")
    old = bpecore.load(file_schema.serialize(message | {"pieces": pieces}))
    assert old._model == new._model and old.encode(TEXT) == new.encode(TEXT)
    assert (old.to_bytes()[2], new.to_bytes()[2]) == (2, 3)  # their versions
    with pytest.raises(ModelError, match="damaged"):
        bpecore.load(
            file_schema.serialize(message | {"own_pieces": pieces[:9], "pieces": pieces[9:]})
        )


@pytest.mark.parametrize("name", ["byte", "codepoint"])
def test_a_newer_version_is_refused_by_name(name):
    message = protobuf.parse(small_files()[name], file_schema.MODEL) | {"version": 4}
    data = protobuf.serialize(message, file_schema.MODEL)
    for file in (data, data[:3] + b"\x00 in a layout of the future"):
        with pytest.raises(ModelError, match=r"format version is newer than 3.*upgrade"):
            bpecore.load(file)


@pytest.mark.parametrize("scanner", ["none", "digits-gpt2", "o200k", "gpt9", ""])
def test_a_scanner_that_disagrees_with_the_patterns_survives_an_edit(scanner):
    old = zoo.get("gpt2")
    message = protobuf.parse(old.to_bytes(), file_schema.MODEL) | {"scanner": scanner}
    tok, text = (
        bpecore.load(protobuf.serialize(message, file_schema.MODEL)),
        "".join(zoo.LINES[:300]),
    )
    assert tok.with_special_tokens(["<new>"]).encode(text) == tok.encode(text)
    if scanner in ("gpt9", ""):  # unknown, so the patterns decide
        assert tok.encode(text) == old.encode(text)


@pytest.mark.parametrize("name", ["byte", "codepoint", "ranks", "pipeline", "rules"])
def test_every_proper_prefix_is_refused_unless_it_is_complete(name):
    data, loaded = small_files()[name], []
    for size in range(len(data)):
        with suppress(ModelError):
            loaded.append(bpecore.load(data[:size]).to_bytes())
    complete = replace(Model.from_bytes(data), denormalizer_spec=None).to_bytes()
    assert loaded == [complete] * (name == "rules")


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("name", ["byte", "ranks", "pipeline"])
def test_a_flipped_bit_is_refused(name, compact):
    data, rng = bpecore.load(small_files()[name]).to_bytes(compact=compact), random.Random(name)
    bits = range(8 * len(data))
    for bit in [*bits[:160], *bits[-160:], *rng.sample(bits, 600)]:
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ModelError):
            bpecore.load(bytes(flipped))


def test_only_a_file_with_fields_of_ours_has_a_checksum():
    for name, has_one in [("llama", False), ("unigram", False), ("unigram-json", True)]:
        fields = protobuf.parse(zoo.get(name).to_bytes(), file_schema.MODEL)
        assert ("checksum" in fields) == has_one


def test_a_checksum_that_an_older_release_has_moved_to_the_end_is_ignored():
    checksum = protobuf.parse(small_files()["byte"], file_schema.MODEL)["checksum"]
    edited = zoo.get("gpt2")
    stale = file_schema.without_checksum(edited.to_bytes())
    stale += protobuf.serialize({"checksum": checksum}, file_schema.MODEL)
    assert bpecore.load(stale).encode(TEXT) == edited.encode(TEXT)


def corrupted(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        # The settings lie at the two ends.
        at = rng.choice([rng.randrange(len(data)), rng.randrange(20), -1 - rng.randrange(200)])
        at, size, source = at % len(data), rng.choice([1, 2, 4, 8, 13]), rng.randrange(len(data))
        match rng.randrange(8):
            case 0 | 1 | 2:
                data[at] ^= 1 << rng.randrange(8)
            case 3 | 4:
                data[at] = rng.choice([0, 1, 2, 3, 4, 5, 6, 0x20, 0x7F, 0x80, 0xFF])
            case 5:
                data[at : at + size] = data[source : source + size]
            case 6:
                data[at:at] = rng.randbytes(size)
            case 7:
                del data[at : at + size]
    return bytes(data)


def use(tok, rng, thoroughly):
    ids = [i for i in range(tok.vocab_size) if tok._core.kind(i) > 0]
    chosen, stream = rng.choices(ids, k=12), tok.stream_decoder()
    assert "".join([*map(stream.push, chosen), stream.flush()]) == tok.decode(chosen)
    try:
        encoded = tok.encode(TEXT, allowed_special="all")
    except ValueError as error:  # a sound model, of a kind that exists
        assert "no token for" in str(error)
        return
    assert [token.id for token in tok.tokenize(TEXT, allowed_special="all")] == encoded
    assert set(encoded) <= set(ids)
    tok.decode(encoded)
    if thoroughly:
        assert bpecore.Tokenizer(tok._model.to_bytes()).encode(TEXT) == tok.encode(TEXT)
        assert len(tok.merges) < 4 * tok.vocab_size
        assert "".join(tok.chunk(TEXT, 12)) == TEXT
        tok.heal(TEXT[:6])


@pytest.mark.parametrize("name", ["byte", "codepoint", "ranks", "pipeline", "lean", "rules"])
def test_a_corrupted_copy_works_or_is_refused(name):
    loaded, copies = 0, -(-CORRUPTIONS // len(small_files()))
    for seed in range(copies):
        rng = random.Random(f"{name} {seed}")
        try:
            tok = bpecore.load(corrupted(rng, file_schema.without_checksum(small_files()[name])))
        except ModelError:
            continue
        loaded += 1
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the text holds bytes")
            use(tok, rng, thoroughly=loaded % 4 == 0)
    assert 0 < loaded < copies


def test_saving_is_atomic(tmp_path, monkeypatch):
    (path := tmp_path / "m.model").write_bytes(b"older")

    def fail(*_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match="no space left"):
        zoo.get("gpt2").save(path)
    assert (os.listdir(tmp_path), path.read_bytes()) == (["m.model"], b"older")
