"""What only Windows can show: its build, its DLL, its locks, and files that it cannot replace."""

import ctypes
import mmap
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bpecore
from bpecore import _native
from bpecore.cli import main

ROOT = Path(__file__).parent.parent.parent
MODEL = ROOT / "tests" / "data" / "codepoint-v1.model"
HAS_AVX2 = 40  # a question for IsProcessorFeaturePresent

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="run by `make test-windows`")


@pytest.fixture
def tok(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return bpecore.load(MODEL)


def test_simd_is_used():
    if not ctypes.windll.kernel32.IsProcessorFeaturePresent(HAS_AVX2):
        pytest.skip("the processor has no AVX2")
    assert _native.lib.bpe_glue_has_simd()
    assert bpecore.load(MODEL)._core.traits & _native.lib.BPE_TRAIT_SIMD


@pytest.fixture
def project():
    if "BPECORE_DLL_PROJECT" not in os.environ:
        pytest.skip("set BPECORE_DLL_PROJECT to a build of tests/c/project with shared libraries")
    return Path(os.environ["BPECORE_DLL_PROJECT"])


def test_a_program_gets_pythons_ids_from_the_dll(project, tok, prose):
    text = prose[:5000].encode("ascii", "ignore").decode()
    output = subprocess.check_output([project / "encode.exe", MODEL, text])
    assert list(map(int, output.split())) == tok.encode(text)


def test_the_dll_exports_the_header_and_no_more(project):
    [path] = project.glob("*bpecore.dll")
    headers = "".join(header.read_text("utf-8") for header in (ROOT / "csrc").rglob("*.h"))
    library = ctypes.CDLL(str(path))
    exported = {name for name in re.findall(r"\b(bpe_\w+)\(", headers) if hasattr(library, name)}
    assert exported == set(re.findall(r"(?m)^BPE_API .*?(\w+)\(", headers))


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("busy", ["t.bin", "t.bin.offsets"])
def test_a_mapped_file_keeps_the_whole_output_old(tok, busy):
    bpecore.encode_files(tok, texts=["the old", "text"], output="t.bin")
    old = contents()
    with open(busy, "rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with mapping, pytest.raises(PermissionError, match=re.escape(busy)):
        bpecore.encode_files(tok, texts=["a new one"], output="t.bin")
    assert contents() == old
    bpecore.encode_files(tok, texts=["a new one"], output="t.bin")
    assert sorted(os.listdir()) == ["t.bin", "t.bin.offsets"] and contents() != old


WAITING_WRITER = """
import sys, bpecore
def texts():
    yield "first"
    print("writing", flush=True)
    yield sys.stdin.read()
bpecore.encode_files(bpecore.load(sys.argv[1]), texts=texts(), output="t.bin")
"""


def test_a_second_process_is_refused_and_a_killed_one_leaves_no_lock(tok, capsys):
    bpecore.encode_files(tok, texts=["old"], output="t.bin")
    old = Path("t.bin").read_bytes()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WAITING_WRITER, MODEL], **pipes) as first:
        try:
            assert first.stdout.readline().strip() == b"writing"
            with pytest.raises(OSError, match="Another run is writing here"):
                bpecore.encode_files(tok, texts=["second"], output="t.bin")
        finally:
            first.kill()
    assert Path("t.bin").read_bytes() == old
    bpecore.encode_files(tok, texts=["third"], output="t.bin")
    assert sorted(os.listdir()) == ["t.bin", "t.bin.offsets"]
    assert main(["decode", str(MODEL), "t.bin"]) == 0
    assert capsys.readouterr().out.strip() == "third"


def command(*arguments, given=b""):
    program = [sys.executable, "-m", "bpecore", *arguments]
    return subprocess.run(program, input=given, stdout=subprocess.PIPE, check=True).stdout


def test_pipes_carry_utf8_and_line_ends_as_they_are(tok):
    """Python's own streams would use the code page, and write CR LF."""
    text = "café 中文\nsecond\x1a\nthird".encode()
    ids = command("encode", MODEL, "--document=file", given=text)
    assert list(map(int, ids.split())) == tok.encode(text)
    assert command("decode", MODEL, given=ids).removesuffix(b"\n") == text
