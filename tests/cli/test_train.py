import os
from pathlib import Path

import pytest

import bpecore
from bpecore.cli import main
from bpecore.trainer import CODEPOINT_OPTIONS


@pytest.fixture(autouse=True)
def corpus(prose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(prose[:50_000], "utf-8")


def train(*flags):
    return main(["train", "a.txt", "-o", "my.model", "--vocab-size=500", *flags])


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--mode byte --pattern gpt2", {"mode": "byte", "pattern": "gpt2"}),
        ("--mode byte --pattern [e] --pattern gpt2", {"mode": "byte", "pattern": ["[e]", "gpt2"]}),
        ("--mode byte --pattern none", {"mode": "byte", "pattern": None}),
        ("--special-tokens <a> <b,c>", {"special_tokens": ["<a>", "<b,c>"]}),
        ("--no-byte-fallback --bos-id -1", {"byte_fallback": False, "bos_id": -1}),
        ("--character-coverage 0.98", {"character_coverage": 0.98}),
        ("--user-defined-symbols the", {"user_defined_symbols": ["the"]}),
        ("--normalization-rule-name nfkc_cf", {"normalization_rule_name": "nfkc_cf"}),
        ("--mode byte --normalization NFKD", {"mode": "byte", "normalization": "NFKD"}),
        ("--mode byte --max-token-length 3", {"mode": "byte", "max_token_length": 3}),
        (
            "--mode byte --user-defined-symbols the",
            {"mode": "byte", "user_defined_symbols": ["the"]},
        ),
        (
            "--mode byte --bos-token <a> --eos-token <b> --pad-token <c>",
            {"mode": "byte", "bos_token": "<a>", "eos_token": "<b>", "pad_token": "<c>"},
        ),
        (
            "--algorithm unigram --shrinking-factor 0.5",
            {"algorithm": "unigram", "shrinking_factor": 0.5},
        ),
        ("--document file --threads 3", {"document": "file"}),
    ],
)
def test_flags_are_the_python_options(flags, options, capsys):
    assert train(*flags.split()) == 0
    expected = bpecore.train("a.txt", vocab_size=500, **options)
    assert Path("my.model").read_bytes() == expected.to_bytes()
    kind = "Unigram" if "algorithm" in options else expected.mode
    assert capsys.readouterr() == ("", f"wrote my.model: a {kind} model of 500 tokens\n")


def test_the_defaults_in_the_help_are_the_real_ones(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with pytest.raises(SystemExit):
        train("--help")
    entries = capsys.readouterr().out.partition("codepoint options")[2].split("\n  --")[1:]
    assert len(entries) == len(CODEPOINT_OPTIONS)
    model = bpecore.train("a.txt", vocab_size=500)._model
    for name, entry in zip(CODEPOINT_OPTIONS, entries, strict=True):
        if shown := entry.partition("default: ")[2].strip():
            value = model.option(name.removeprefix("normalization_rule_"))
            value = round(value, 6) if isinstance(value, float) else value
            assert shown == (("no", "yes")[value] if isinstance(value, bool) else repr(value))


def test_a_base_is_continued():
    base = bpecore.train("a.txt", vocab_size=300, mode="byte")
    base.save("base.model")
    assert train("--base", "base.model") == 0
    assert bpecore.load("my.model") == bpecore.train("a.txt", vocab_size=500, base=base)


def test_a_second_stage():
    base = bpecore.train("a.txt", vocab_size=300, mode="byte")
    base.save("base.model")
    assert train("--base", "base.model", "--pattern", r"\n") == 0
    expected = bpecore.train("a.txt", vocab_size=500, base=base, pattern=r"\n")
    assert bpecore.load("my.model") == expected


def test_a_mix_is_shown(capsys):
    Path("b\x1b.txt").write_text("zqzq zqzq\n" * 100)
    flags = "--weights", "3", "1", "--balance", "--max-bytes", "20000"
    assert train("b\x1b.txt", *flags) == 0
    tok = bpecore.load("my.model")
    mix = {"a.txt": 3, "b\x1b.txt": 1}
    assert tok == bpecore.train(mix, balance=True, max_bytes=20_000, vocab_size=500)
    lines = Path("a.txt").read_bytes().splitlines()
    size, tokens = sum(map(len, lines)), len(tok.encode_batch(lines).ids)
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [
        ["source", "bytes", "sampled", "share", "bytes/token"],
        ["a.txt", f"{size:,}", "20,000", "75.0%", f"{size / tokens:.2f}"],
        ["b\\x1b.txt", "900", "900", "25.0%", "4.50"],
    ]


def test_trace(capsys):
    Path("a.txt").write_text("aaabdaaabac")
    assert train("--mode=byte", "--vocab-size=259", "--trace") == 0
    assert [line.split("\t") for line in capsys.readouterr().out.splitlines()] == [
        ["id", "left", "right", "token", "count", "length"],
        ["256", "a", "a", "aa", "4", "9"],
        ["257", "aa", "a", "aaa", "2", "7"],
        ["258", "aaa", "b", "aaab", "2", "5"],
    ]


def test_trace_escapes_control_characters(capsys):
    Path("a.txt").write_text("\x1b[\t" * 9)
    assert train("--no-hard-vocab-limit", "--trace") == 0
    out, err = capsys.readouterr()
    assert "\\x1b[" in out and {line.count("\t") for line in out.splitlines()} == {5}
    assert "all that this corpus gives" in err


def test_vocab_and_progress(capsys):
    assert train("--vocab", "--progress") == 0
    assert Path("my.vocab").read_text("utf-8").startswith("<unk>\t0\n<s>\t0\n")
    err = capsys.readouterr().err
    assert "counting: 100%" in err and "merging: 100%" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vocab-size=99999", "pass --no-hard-vocab-limit"),
        ("--vocab --mode=byte", "--vocab is for codepoint"),
        ("--min-frequency=999", "lower min_frequency"),
        ("--normalization=NFC", "--mode byte"),
        ("--weights 1 2", "2 numbers for 1 source"),
        ("--weights -1", "the weight of a.txt"),
        ("a.txt --weights 1 2", "named 2 times"),
        ("--pattern=gpt2", "--mode byte"),
        ("-o missing/my.model", "missing: No such folder"),
        ("-o .", "name of a file"),
        ("-o ./a.txt", "also the input"),
        ("--scheduler=", "needs an address"),
        ("--scheduler=tpc://127.0.0.1:1", "unknown address scheme"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(flags, message, capsys):
    assert train(*flags.split()) == 1
    assert message in capsys.readouterr().err
    assert os.listdir() == ["a.txt"]
