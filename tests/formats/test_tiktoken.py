"""Rank files, read and written, against tiktoken."""

import random
from base64 import b64encode

import hf_files as hf
import pytest
import tiktoken
from tiktoken.load import load_tiktoken_bpe

import bpecore
from bpecore import ModelError, Tokenizer
from bpecore.model import Model
from bpecore.model.known_patterns import PATTERNS

BYTES = [bytes([b]) for b in range(256)]


def rank_file(tokens):
    return b"".join(b"%b %d\n" % (b64encode(token), i) for i, token in enumerate(tokens))


def encoding(path, pattern):
    ranks = load_tiktoken_bpe(str(path))
    return tiktoken.Encoding("t", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})


@pytest.mark.parametrize(
    ("name", "pattern", "size", "special", "i"),
    [
        ("p50k_base.tiktoken", "gpt2", 50281, "<|endoftext|>", 50256),
        ("cl100k_base.tiktoken", "cl100k", 100277, "<|endofprompt|>", 100276),
        ("o200k_base.tiktoken", "o200k", 200019, "<|endofprompt|>", 200018),
        ("llama3.tiktoken", "llama3", 128256, "<|eot_id|>", 128009),
        ("llama4.tiktoken", "o200k", 202048, "<|reasoning_thinking_end|>", 201143),
    ],
)
def test_published_files_are_known_by_content(model_path, name, pattern, size, special, i):
    data = model_path(name).read_bytes()
    tok = bpecore.load(data)
    assert tok._model.patterns == (PATTERNS[pattern],)
    assert (tok.vocab_size, tok.special_tokens[special]) == (size, i)


def test_a_published_file_is_known_after_windows_saved_it(model_path, published):
    data = model_path("p50k_base.tiktoken").read_bytes()
    saved = b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n"
    assert bpecore.load(saved).to_bytes() == published("p50k_base.tiktoken").to_bytes()
    assert bpecore.load(data, special_tokens={"<x>": 50256}).special_tokens == {"<x>": 50256}
    with pytest.raises(ModelError, match="truncated"):
        bpecore.load(data[: data.index(b"\n", len(data) // 4) + 1])


def test_gpt2_exports_as_the_published_r50k(tmp_path, published):
    tok = published("gpt2/tokenizer.json")
    tok.export(tmp_path / "ranks", "tiktoken")
    assert bpecore.load(tmp_path / "ranks").special_tokens == {"<|endoftext|>": 50256}


def test_another_file_needs_a_pattern_and_may_have_gaps():
    data = rank_file(BYTES) + b"\nYWI= 300"
    with pytest.raises(ModelError, match="pattern="):
        bpecore.load(data)
    tok = bpecore.load(data, pattern=None, special_tokens={"<|endoftext|>": 305})
    assert tok.encode("cab", eos=True) == [99, 300, 305]
    with pytest.raises(ValueError, match="302"):
        tok.decode([302])


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (b"YWI= 25", "duplicate rank 25"),
        (b"YQ== 256\n", "duplicate"),
        (b"YWI=", "line 257"),
        (b"YW", "line 257"),
        (b"YWI 256\n", "line 257"),
        (b"YW*I= 256\n", "line 257"),
        (b"YQ==YWI= 256\n", "line 257"),
        (b"YWI= -3\n", "line 257"),
        (b"YWI= +256\n", "line 257"),
        (b"YWI= 256 YWM= 257\n", "line 257"),
        (b"YWI= 99999999999999\n", "rank 99999999999999 is not"),
    ],
)
def test_damage_is_named(tail, cause):
    with pytest.raises(ModelError, match=cause):
        bpecore.load(rank_file(BYTES) + tail, pattern="gpt2")


@pytest.mark.parametrize("pattern", ["cl100k", "o200k"])
def test_exported_ranks_give_our_ids_in_tiktoken(tmp_path, pattern):
    tok = bpecore.train(texts=[hf.TEXT], vocab_size=1500, mode="byte", pattern=pattern)
    hf.quietly(tok.export, tmp_path / "ranks", "tiktoken")
    theirs = encoding(tmp_path / "ranks", PATTERNS[pattern])
    for text in [hf.TEXT, *hf.AWKWARD]:
        assert theirs.encode_ordinary(text) == tok.encode(text)


def test_a_merge_list_exports_only_if_ranks_act_the_same(tmp_path):
    rng, path, outcomes = random.Random(0), tmp_path / "ranks", set()
    for _ in range(80):
        tokens, merges = list(BYTES), []
        while len(merges) < 4:
            pair = tuple(rng.choices([97, 98, *range(256, len(tokens))], k=2))
            if (token := tokens[pair[0]] + tokens[pair[1]]) not in tokens:
                tokens.append(token)
                merges.append(pair)
        merges = rng.choice([merges, merges, rng.sample(merges, 4)])
        tok = Tokenizer(
            Model(mode="byte", tokens=tokens, kinds=b"\1" * 260, merges=merges).to_bytes()
        )
        try:
            tok.export(path, "tiktoken")
        except ModelError:
            outcomes.add("refused")
            continue
        outcomes.add("written")
        theirs = encoding(path, r"[\s\S]+")
        for text in [*map(bytes.decode, tokens[256:]), "".join(rng.choices("ab", k=400))]:
            assert theirs.encode_ordinary(text) == tok.encode(text)
    assert outcomes == {"refused", "written"}


@pytest.mark.parametrize("format", ["tiktoken", "gpt2", "minbpe"])
@pytest.mark.parametrize(
    ("family", "added", "cause"),
    [
        ("first", (), "merges characters"),
        ("qwen", (), "NFC"),
        ("prefix", (), "puts a space"),
        ("deepseek", (), "several patterns"),
        ("gpt2", [("<mask>", "special lstrip")], "'<mask>'"),
        ("gpt2", [("<x>", "")], "'<x>'"),
    ],
)
def test_plain_formats_refuse_what_they_cannot_say(tmp_path, format, family, added, cause):
    with pytest.raises(ModelError, match=f"cannot export as {format}: .*{cause}"):
        hf.load(hf.build(family, added)).export(tmp_path / "out", format)
    assert not list(tmp_path.iterdir())


def test_a_pattern_with_gaps_is_refused_since_tiktoken_drops_them(tmp_path):
    tok = bpecore.load(rank_file(BYTES), pattern=["[a-z]+"])
    with pytest.raises(ModelError, match="tiktoken drops"):
        tok.export(tmp_path / "ranks", "tiktoken")
    with pytest.warns(UserWarning, match="tiktoken drops"):
        tok.export(tmp_path / "ranks", "tiktoken", exact=False)


@pytest.mark.parametrize(
    "pattern", [r"\p{L}+$|\p{L}|\s", r"[\p{L}--a-h]+|[[:alpha:]]|\s", r"[\w&&\D]+|(?s:.)"]
)
def test_a_rank_files_pattern_means_what_it_does_in_tiktoken(model_path, pattern):
    path, pattern = model_path("p50k_base.tiktoken"), pattern + r"|[\s\S]"
    ours, theirs = bpecore.load(path, pattern=pattern), encoding(path, pattern)
    for text in ["the\n", "the", *hf.AWKWARD]:
        assert ours.encode(text) == theirs.encode_ordinary(text)


def test_a_pattern_that_drops_text_is_refused_and_a_list_keeps_it():
    with pytest.raises(ModelError, match=r"drops the text .* as a list"):
        bpecore.load(rank_file(BYTES), pattern=r"\w+|\s+")
    for pattern in [r"\w+|\s+"], r"\w+|\s+|[\s\S]":
        tok = bpecore.load(rank_file(BYTES), pattern=pattern)
        assert tok.decode(tok.encode("Hello, world!")) == "Hello, world!"


def test_a_pattern_that_is_not_tiktokens_is_read_by_regex_only_in_a_list():
    with pytest.raises(ModelError, match=r"cannot be translated .* as a list"):
        bpecore.load(rank_file(BYTES), pattern=r"\X")
    assert bpecore.load(rank_file(BYTES), pattern=[r"\X"]).encode("a") == [97]


@pytest.mark.parametrize(
    "name", ["gpt-3.5-turbo", "cl100k+digit=2", "cl100k+", "Qwen/Qwen2.5-7B", "llama 3", " gpt2"]
)
def test_a_mistaken_name_is_not_taken_for_a_regex(name):
    with pytest.raises(ValueError, match="unknown pattern"):
        bpecore.load(rank_file(BYTES), pattern=name)
    with pytest.raises(ValueError, match="unknown pattern"):
        bpecore.train(texts=["abab"], vocab_size=257, mode="byte", pattern=name)


def test_an_export_translates_the_pattern_or_refuses(tmp_path):
    tok = bpecore.load(rank_file(BYTES), pattern=[r"[a&&b]+|[\s\S]"])
    with pytest.raises(ModelError, match=r"needs '\[\\\\x26ab\]"):
        tok.export(tmp_path / "ranks", "tiktoken")
    with pytest.raises(ModelError, match="cannot be translated"):
        bpecore.load(rank_file(BYTES), pattern=[r"\X"]).export(tmp_path / "other", "tiktoken")


@pytest.mark.parametrize("format", ["tiktoken", "gpt2", "minbpe"])
def test_a_token_that_only_decodes_is_not_lost(tmp_path, format):
    content = hf.build("gpt2", added=())
    content["model"]["vocab"]["™"] = 800
    with pytest.raises(ModelError, match="'™' only for decoding"):
        hf.load(content).export(tmp_path / "out", format)


def test_a_pair_cannot_drop_text(tmp_path):
    tok = hf.load(hf.build("gpt2", **hf.after_splits(hf.split("a", "Removed", invert=True))))
    with pytest.raises(ModelError, match="implies the gpt2 pattern"):
        tok.export(tmp_path / "out", "gpt2")
