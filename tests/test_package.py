"""The package as a whole: what it imports, what it offers, and its examples."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bpecore

TESTS = Path(__file__).parent
LIGHT_USE = """
import sys
before = set(sys.modules)
import bpecore
tok = bpecore.load(sys.argv[1])
ids = tok.encode("The cat", bos=True)
assert tok.decode(ids[1:]) == "The cat" and tok.encode_batch(["The cat"]) == [ids[1:]]
assert tok.chunk("The cat", 9) and tok.tokenize("The cat") and tok.stream_decoder().push(ids[-1])
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""


def run(*arguments, typed=""):
    environment = os.environ | {"PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, *arguments],
        input=typed,
        capture_output=True,
        encoding="utf-8",
        env=environment,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("mode", ["byte", "codepoint"])
def test_loading_and_encoding_import_only_cffis_backend(mode):
    imported = run("-c", LIGHT_USE, TESTS / "data" / f"{mode}-v1.model")
    assert set(imported.split()) == {"bpecore", "_cffi_backend"}


def test_every_public_name_is_there_and_documented():
    assert set(bpecore.__all__) <= set(dir(bpecore))
    assert all(getattr(bpecore, name).__doc__ for name in bpecore.__all__)
    assert not hasattr(bpecore, "no_such_name")
    assert Path(bpecore.__file__).with_name("py.typed").exists()


def test_the_source_without_its_core_says_what_happened(tmp_path):
    shutil.copytree(
        Path(bpecore.__file__).parent,
        tmp_path / "bpecore",
        ignore=shutil.ignore_patterns("_core.*"),
    )
    command = [sys.executable, "-S", "-E", "-c", "import bpecore"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "no compiled core. Run `pip install -e .`" in done.stderr


def test_the_demo():
    assert run(TESTS.parent / "examples" / "demo.py").count("round trip exact") == 2


def test_the_chat_example():
    pytest.importorskip("jinja2")
    typed = "hello\n\n" + "a long <|end|> message " * 99 + "\n" + "go on\n" * 30
    shown = run(TESTS.parent / "examples" / "chat.py", typed=typed)
    assert shown.count("bot> ") == 33
    in_use = [int(part.rpartition("(")[2]) for part in shown.split(" of 512 in use")[:-1]]
    assert 300 < max(in_use) <= 512
