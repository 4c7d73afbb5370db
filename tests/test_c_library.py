"""The C library as a C programmer gets it: built, linked, and held to Python's ids.

The C tests proper are in tests/c, and `make test-c` runs them.
"""

import os
import re
import shutil
import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path

import hf_files
import pytest
import zoo

import bpecore
from bpecore import cli

ROOT = Path(__file__).parent.parent
STRICT = "-Wall -Wextra -Wpedantic -Werror"
WRAP = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free"
FAMILIES = """
    chatglm3 chinese-llama2 clip command-r deepseek falcon gemma3 gpt-oss internlm2 kimi llama2-json
    llama3.1 neox phi-2 phi-3-mini phi-3-small qwen3 qwen3.5 smollm2 tortoise
"""
TEXTS = [
    b"",
    "Hello world, it's 2024!\n\n\tcafé 안녕하세요 中文 🦊 a▁b <s>  ".encode(),
    b"caf\xe9 \xff",
    b" " * 5000 + b"q" * 5000,
    "".join(zoo.LINES[:400]).encode(),
]

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not all(map(shutil.which, ["cc", "c++", "make", "nm", "strip"])),
    reason="needs Linux with cc, c++, make and binutils",
)


def run(*command, cwd=None):
    # An outer make's variables must not reach the inner one.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The amalgamation and the example, and nothing else."""
    folder = tmp_path_factory.mktemp("c") / "amalgamation"
    run("make", "amalgamation", f"OUT={folder.parent}", f"PYTHON={sys.executable}", cwd=ROOT)
    assert sorted(os.listdir(folder)) == ["bpecore.c", "bpecore.h"]
    shutil.copy(ROOT / "examples" / "encode.c", folder)
    return folder


@pytest.fixture(scope="module")
def shell(folder):
    """Run a command beside the amalgamation, once. It must print no warning."""

    @cache
    def once(command):
        done = run("sh", "-c", command, cwd=folder)
        assert done.stderr == ""
        return done.stdout

    return once


@pytest.fixture
def example(folder, shell):
    shell("cc encode.c bpecore.c")
    return folder / "a.out"


@pytest.fixture
def small_object(shell):
    shell(f"cc -std=c11 {STRICT} -Os -c bpecore.c -o small.o")
    return "small.o"


def ids_from(program, model, text):
    return list(map(int, run(program, model, text).stdout.split()))


def assert_gives_pythons_ids(program, model):
    tok = bpecore.load(model)
    for text in TEXTS:
        assert ids_from(program, model, text) == tok.encode(text)


def refusal(program, model):
    done = subprocess.run([program, model, "a"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


@pytest.mark.parametrize("name", ["llama2.model", "mistral-v3.model"])
def test_the_example_opens_a_sentencepiece_file_as_it_is(name, example, model_path):
    assert_gives_pythons_ids(example, model_path(name))


def test_the_example_opens_t5_as_it_is(example):
    path = hf_files.hub_file("google-t5/t5-small", "spiece.model")
    assert ids_from(example, path, "Hello, world!") == [8774, 6, 296, 55]
    assert_gives_pythons_ids(example, path)


def test_the_example_opens_a_converted_gpt2(example, model_path, tmp_path):
    run(sys.executable, "-m", "bpecore", "convert", model_path("gpt2"), tmp_path / "gpt2.model")
    assert ids_from(example, tmp_path / "gpt2.model", "hello world") == [31373, 995]
    assert_gives_pythons_ids(example, tmp_path / "gpt2.model")


def test_the_example_opens_a_converted_llama_3(example, published, tmp_path):
    published("llama3.tiktoken").save(tmp_path / "m")
    assert ids_from(example, tmp_path / "m", " soubor\n1234567") == [127539, 198, 4513, 10961, 22]


@pytest.mark.parametrize("name", FAMILIES.split())
def test_the_example_opens_each_family_after_convert(name, example, family_folder, tmp_path):
    source, options = family_folder(name), []
    if name in ("kimi", "qwen3.5"):  # a rank file alone names no pattern
        source, options = next(source.iterdir()), ["--pattern", name]
    with warnings.catch_warnings(action="ignore"):
        assert not cli.main(["convert", str(source), str(tmp_path / "m.model"), *options])
    text = b"".join([TEXTS[1], *TEXTS[3:], "Ae\u0301".encode()])  # some families lack the byte 0xff
    expected = bpecore.load(tmp_path / "m.model").encode(text)
    assert ids_from(example, tmp_path / "m.model", text) == expected


@pytest.mark.parametrize("name", zoo.NAMES)
def test_a_model_gives_pythons_ids(name, example, tmp_path):
    zoo.get(name).save(tmp_path / "m")
    assert_gives_pythons_ids(example, tmp_path / "m")


def test_convert_warns_of_a_regex_that_only_python_runs(example, tmp_path):
    tok = bpecore.train(texts=["aa aa"], vocab_size=257, mode="byte", pattern=r"(.)\1|.")
    tok.save(tmp_path / "m")
    done = run(sys.executable, "-m", "bpecore", "convert", tmp_path / "m", tmp_path / "n.model")
    assert "the C library cannot open this model" in done.stderr
    assert "needs Python" in refusal(example, tmp_path / "n.model")


def test_a_model_that_lost_its_last_field(example, model_path, tmp_path):
    (tmp_path / "m").write_bytes(model_path("llama2.model").read_bytes()[:-20])
    assert "truncated: it has no normalizer spec" in refusal(example, tmp_path / "m")


@pytest.mark.parametrize(
    ("name", "words"),
    [("llama3.tiktoken", "rank file"), ("qwen3/tokenizer.json", "tokenizer.json")],
)
def test_another_format_is_named(name, words, example, model_path, family_folder):
    path = family_folder(name) if "/" in name else model_path(name)
    message = refusal(example, path).removeprefix(str(path))
    assert words in message and "`bpecore convert" in message


def test_the_example_takes_at_most_105_kb(folder, shell, small_object, tmp_path):
    shell(f"cc -Os encode.c {small_object} -o small && strip small")
    for name in ("gpt2", "unigram", "unigram-json", "wordpiece"):
        zoo.get(name).save(tmp_path / name)
        assert_gives_pythons_ids(folder / "small", tmp_path / name)
    print("bytes of program:", size := (folder / "small").stat().st_size)
    assert size <= 105_000


def test_the_example_takes_at_most_90_kb_for_bpe_alone(folder, shell, tmp_path):
    switches = "-DBPE_NO_UNIGRAM -DBPE_NO_WORDPIECE"
    shell(f"cc -std=c11 {STRICT} -Os {switches} encode.c bpecore.c -o bpe && strip bpe")
    assert_gives_pythons_ids(folder / "bpe", ROOT / "tests" / "data" / "byte-v1.model")
    for name in ("unigram", "wordpiece"):
        zoo.get(name).save(tmp_path / name)
        assert f"without BPE_NO_{name.upper()}" in refusal(folder / "bpe", tmp_path / name)
    print("bytes of program:", size := (folder / "bpe").stat().st_size)
    assert size <= 90_000


def test_the_example_takes_at_most_4_mb_of_heap(folder, shell, small_object, model_path):
    counter = f"-DREPORT_HEAP -I'{ROOT}/csrc' '{ROOT}/tests/c/programs/allocator.c' {WRAP}"
    shell(f"cc -Os encode.c {small_object} {counter} -o counted")
    model = model_path("llama2.model")
    # What an aligned block wastes depends on its address, which differs from run to run.
    reports = [run(folder / "counted", model, TEXTS[-1]).stderr.split() for _ in range(20)]
    peak = max(int(peak) for peak, _ in reports)
    print("bytes of heap:", peak)
    assert model.stat().st_size < peak <= 4_000_000
    assert {left for _, left in reports} == {"0"}


def test_it_links_from_cpp(folder, shell, small_object):
    (folder / "use.cpp").write_text(
        '#include "bpecore.h"\n#include <cstdio>\n'
        "int main() { bpe_error e; if (!bpe_model_load(nullptr, 0, &e)) std::puts(e.message); }\n"
    )
    output = shell(f"c++ -std=c++11 {STRICT} use.cpp {small_object} -o cpp && ./cpp")
    assert output == "the model is empty\n"


def symbols(shell, options):
    return set(re.findall(r"(?m)^[\w ]* [A-Z] (\w+)", shell(f"nm {options}")))


def public_functions():
    header = re.sub(r"(?s)/\*.*?\*/", "", (ROOT / "csrc" / "bpecore.h").read_text("utf-8"))
    return set(re.findall(r"\b(bpe_\w+)\(", header))


def test_the_amalgamation_exports_the_header_and_does_no_io(shell, small_object):
    assert symbols(shell, f"--extern-only --defined-only {small_object}") == public_functions()
    needed = {name for name in symbols(shell, f"-u {small_object}") if not name.startswith("_")}
    allowed = re.compile(r"\w*alloc|free|madvise|mem\w+|bcmp|strlen|qsort")
    assert "free" in needed
    assert all(map(allowed.fullmatch, needed)), needed


def test_the_amalgamation_leaves_training_out(folder):
    training = re.compile(r"bpe_(counter|learner)")
    assert training.search((ROOT / "csrc" / "train" / "train.h").read_text("utf-8"))
    assert not training.search((folder / "bpecore.c").read_text("utf-8"))


def test_the_portable_build(folder, shell):
    shell(f"cc -std=c11 {STRICT} -DBPE_PORTABLE encode.c bpecore.c -o portable")
    assert_gives_pythons_ids(folder / "portable", ROOT / "tests" / "data" / "byte-v1.model")


@pytest.fixture
def manual(folder, shell, small_object):
    page = (ROOT / "docs/guides/c-library.md").read_text("utf-8")
    [function] = re.findall(r"(?s)```c\n(.*?)```", page)
    loader = (folder / "encode.c").read_text("utf-8").partition("int main")[0]
    main = "int main(int argc, char **argv) { return echo(load(argv[1]), argv[argc - 1]); }\n"
    (folder / "manual.c").write_text(loader + function + main, "utf-8")
    shell(f"cc -std=c11 {STRICT} manual.c {small_object} -o manual")
    return folder / "manual"


def test_the_manuals_example_runs(manual):
    model = ROOT / "tests" / "data" / "codepoint-v1.model"
    assert run(manual, model, "go on 🦊").stdout == "go on 🦊"


@pytest.mark.parametrize(("family", "echoed"), [("qwen3", "a\x04b"), ("smollm2", "ab")])
def test_the_manuals_example_needs_no_bos_and_no_token_for_every_byte(
    family, echoed, manual, family_folder, tmp_path
):
    bpecore.load(family_folder(family)).save(tmp_path / "m.model")
    assert run(manual, tmp_path / "m.model", "a\x04b").stdout == echoed
