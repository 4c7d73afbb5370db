"""An argument is used or refused. One that is valid but idle in this call gets a warning."""

import copy
import pickle
import tempfile
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import bpecore
from bpecore import analysis, testing
from bpecore.cli import main
from bpecore.sentencepiece import SentencePieceNormalizer

STORED = Path(__file__).parent / "data" / "releases" / "9812e07"
CORPUS = STORED / "corpus.txt"
MODEL = STORED / "plain.model"


@pytest.fixture(scope="module")
def tok():
    """It has EOS 50,000 and no BOS."""
    specials = {"<|endoftext|>": 50_000, "<|turn|>": 50_001}
    plain = bpecore.train(texts=["abab"], vocab_size=258, mode="byte")
    return plain.with_special_tokens(specials)


def train(*files, **options):
    corpus = {} if files or "texts" in options else {"texts": ["abab cdcd"]}
    options = {"vocab_size": 270, "hard_vocab_limit": False, **corpus, **options}
    return bpecore.train(*files, **options)


def from_a_token_file(tok, text, **options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.txt").write_text(text)
        bpecore.encode_files(tok, Path(folder, "in.txt"), Path(folder, "t.npy"), **options)
        return np.load(Path(folder, "t.npy")).tolist()


ROUTES = {
    "encode": lambda tok, text, **options: tok.encode(text, **options),
    "batch": lambda tok, text, **options: tok.encode_batch([text], **options)[0],
    "tokenize": lambda tok, text, **options: [token.id for token in tok.tokenize(text, **options)],
    "file": from_a_token_file,
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_marker_may_be_a_special_tokens_text(route, tok):
    encode = ROUTES[route]
    assert encode(tok, "ab", bos="<|endoftext|>", eos="<|turn|>") == [50_000, 256, 50_001]
    for on in (True, 1, np.True_, 50_000, np.int64(50_000)):
        assert encode(tok, "ab", eos=on) == [256, 50_000]
    for off in (False, 0, None, "", np.False_):
        assert encode(tok, "ab", bos=off, eos=off) == [256]
    with pytest.raises(ValueError, match="eos=50001 is not this model's EOS id"):
        encode(tok, "ab", eos=50_001)
    with pytest.raises(ValueError, match="eos='ab' is not a special token"):
        encode(tok, "ab", eos="ab")
    for odd in (b"<|turn|>", [50_000]):
        with pytest.raises(TypeError, match="eos must be True, False or"):
            encode(tok, "ab", eos=odd)


def test_smollm2_ends_with_the_token_that_is_named(family_folder):
    smollm2 = bpecore.load(family_folder("smollm2"))
    named = smollm2.special_tokens["<|endoftext|>"]
    assert named != smollm2.eos_id
    assert smollm2.encode("hi", eos="<|endoftext|>") == [*smollm2.encode("hi"), named]
    assert smollm2.count("hi", eos="<|endoftext|>") == 2


def tables():
    columns = {"text": ["ab"]}
    yield columns
    yield MappingProxyType(columns)
    for library, make in (("pyarrow", "table"), ("pandas", "DataFrame"), ("polars", "DataFrame")):
        if find_spec(library):
            yield getattr(import_module(library), make)(columns)


def test_a_table_is_refused_with_the_advice_to_pass_its_column(tok):
    for table in tables():
        with pytest.raises(TypeError, match="pass the column"):
            tok.encode_batch(table)
    with pytest.raises(TypeError, match="a set has none"):
        tok.encode_batch({"ab", "a"})


def test_decoding_checks_its_arguments_even_if_the_text_is_clean(tok):
    with pytest.raises(TypeError, match="errors must name a handler"):
        tok.decode([256], errors=None)
    with pytest.raises(LookupError, match="replce"):
        tok.decode([256], errors="replce")
    for unordered in ({97, 98}, {97: "a"}):
        with pytest.raises(TypeError, match="ids must be a sequence"):
            tok.decode(unordered)


def test_dropout_and_its_seed_are_checked(tok):
    with pytest.raises(TypeError, match="seed must be an integer"):
        tok.encode("ab", seed="7")
    with pytest.raises(ValueError, match="dropout must be a number"):
        tok.encode("ab", dropout=True)
    assert tok.encode("ab", dropout=np.float32(1), seed=np.int64(7)) == [97, 98]


SWITCHES = {
    "encode-lossless": lambda tok, on: tok.encode("ab", lossless=on),
    "count-lossless": lambda tok, on: tok.count("ab", lossless=on),
    "encode_files-lossless": lambda tok, on: from_a_token_file(tok, "ab", lossless=on),
    "decode-skip_special": lambda tok, on: tok.decode([97], skip_special=on),
    "decode_bytes-skip_special": lambda tok, on: tok.decode_bytes([97], skip_special=on),
    "stream_decoder-skip_special": lambda tok, on: tok.stream_decoder(skip_special=on),
    "train-hard_vocab_limit": lambda _, on: train(vocab_size=266, hard_vocab_limit=on),
    "train-progress": lambda _, on: train(progress=on),
    "audit-progress": lambda tok, on: analysis.audit(tok, CORPUS, progress=on),
    "explain-steps": lambda tok, on: analysis.explain(tok, "ab", steps=on),
    "check_round_trip-exact": lambda tok, on: testing.check_round_trip(tok, "ab", exact=on),
}


@pytest.mark.parametrize("name", SWITCHES)
def test_a_switch_refuses_what_only_python_takes_for_true(name, tok):
    for odd in ("false", {"<|turn|>"}, print):
        with pytest.raises(TypeError, match=f"{name.partition('-')[2]} must be True or False"):
            SWITCHES[name](tok, odd)
    for plain in (True, False, None, 0, 1, np.True_):
        SWITCHES[name](tok, plain)


def test_true_is_no_size(tok):
    for call in (
        lambda: tok.chunk("ab ab", 9, True),
        lambda: tok.encode_batch(["ab"], threads=True),
        lambda: tok.truncate("ab ab", True),
        lambda: analysis.audit(tok, CORPUS, rare_below=True),
        lambda: testing.texts(max_size=True),
        lambda: train(character_coverage=True),
    ):
        with pytest.raises(ValueError, match="not True"):
            call()
    assert tok.chunk("ab ab", np.int64(9), False) == ["ab ab"]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_stream_decoder_cannot_be_copied(duplicate, tok):
    with pytest.raises(TypeError, match="cannot be copied"):
        duplicate(tok.stream_decoder())


def test_the_drop_ins_rules_may_be_bytes():
    rules = [(b"foo", b"bar"), ("é", b"e"), ("中".encode(), "x")]
    assert SentencePieceNormalizer(norm_map=rules).normalize("foo é中") == "▁bar▁ex"


def test_a_wrong_callback_is_refused_before_the_corpus_is_read():
    texts = iter(["abab"])
    with pytest.raises(TypeError, match="on_merge must be a function"):
        train(texts=texts, on_merge=[])
    assert list(texts) == ["abab"]


@pytest.mark.parametrize(("mode", "size", "given"), [("byte", 260, 259), ("codepoint", 267, 3)])
def test_the_ids_of_special_tokens_hold_in_training_or_are_refused(mode, size, given):
    options = {"mode": mode, "vocab_size": size}
    assert train(special_tokens={"<x>": given}, **options).special_tokens["<x>"] == given
    texts = iter(["abab"])
    with pytest.raises(ValueError, match=f"gives '<x>' id {given}, not 7"):
        train(texts=texts, special_tokens={"<x>": 7}, **options)
    assert list(texts) == ["abab"]


def test_the_id_of_a_special_token_is_not_moved_by_a_short_corpus():
    with pytest.raises(ValueError, match="gives '<x>' id 258, not 299"):
        train(texts=["abab"], mode="byte", vocab_size=300, special_tokens={"<x>": 299})


def test_an_unused_training_option_is_refused():
    with pytest.raises(ValueError, match="pad_piece needs pad_id"):
        train(pad_piece="[PAD]")
    with pytest.raises(ValueError, match="character_coverage or auto_character_coverage"):
        train(character_coverage=0.99, auto_character_coverage=True)
    with warnings.catch_warnings(action="error"):
        assert train(pad_piece="[PAD]", pad_id=3).id_to_token(3) == "[PAD]"


def test_weights_are_refused_in_a_comparison(tok):
    with pytest.raises(TypeError, match="weights are not supported"):
        analysis.compare({"a": tok}, {CORPUS: 2})


# ---- The command line ----

TRAIN = ["train", CORPUS, "-o", "m.model", "--vocab-size", "340"]


def complaints(capsys, *arguments):
    status = main(list(map(str, arguments)))
    lines = capsys.readouterr().err.splitlines()
    return status, [line for line in lines if line.startswith("bpecore: ")]


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (["verify", MODEL, CORPUS, "--seed", "3"], "--seed has no effect without --fuzz"),
        (["verify", MODEL, "--fuzz", "1", "--field", "x"], "--field has no effect without a FILE"),
        (["compare", MODEL, "--on", CORPUS, "--pattern", "o200k"], "--pattern has no effect"),
        (["show", MODEL, "a", "--json", "--color", "always"], "--color has no effect with --json"),
    ],
)
def test_an_idle_flag_gets_a_warning(arguments, warning, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, lines = complaints(capsys, *arguments)
    assert status == 0 and len(lines) == 1 and warning in lines[0]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([*TRAIN, "--special-tokens", "<a>", CORPUS], "files before this option"),
        ([*TRAIN, "--user-defined-symbols", "<a>,<b>"], "spaces, not commas"),
        ([*TRAIN, "--special-tokens", "<a>=300"], "give only the name"),
    ],
)
def test_a_token_that_is_likely_a_slip_is_refused(arguments, advice, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, lines = complaints(capsys, *arguments)
    assert status == 1 and len(lines) == 1 and advice in lines[0]
    assert not (tmp_path / "m.model").exists()


def test_a_special_token_with_two_ids_is_refused(capsys):
    flags = ["--special-tokens", "<a>=400", "--special-tokens", "<a>=401"]
    status, lines = complaints(capsys, "show", MODEL, "a", *flags)
    assert status == 1 and "two ids, 400 and 401" in lines[0]
