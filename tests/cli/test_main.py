"""The frame around every command: help, one-line errors, pipes and signals."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest

import bpecore
from bpecore.cli import COMMANDS, main

BPECORE = [sys.executable, "-m", "bpecore"]


@pytest.fixture(scope="module")
def model(prose, tmp_path_factory):
    path = tmp_path_factory.mktemp("main") / "my.model"
    bpecore.train(texts=[prose], vocab_size=500).save(path)
    return str(path)


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def exit_of(*argv):
    with pytest.raises(SystemExit) as ended:
        main(argv)
    return ended.value.code


def test_help_and_version(capsys):
    assert exit_of() == 0
    listing = capsys.readouterr().out
    for command in COMMANDS:
        assert f"    {command} " in listing
        assert exit_of(command, "--help") == 0
        assert f"usage: bpecore {command}" in capsys.readouterr().out
    assert exit_of("--version") == 0
    assert capsys.readouterr().out == f"bpecore {bpecore.__version__}\n"


@pytest.mark.parametrize("argv", [["trian"], ["train"], ["encode", "m", "--threads=x"], ["--x"]])
def test_a_usage_error_is_one_line(argv, capsys):
    assert exit_of(*argv) == 2
    out, err = capsys.readouterr()
    assert not out and err.startswith("bpecore: error: ") and err.count("\n") == 1


def test_an_error_is_one_line_that_cannot_steer_the_terminal(model, capsys):
    assert main(["encode", model, "no\n\x1b[2Jfile"]) == 1
    expected = "bpecore: error: no\\n\\x1b[2Jfile: No file matches\n"
    assert capsys.readouterr().err == expected


def test_advice_and_warnings_are_spelled_for_the_command_line(model, tmp_path, capsys):
    (path := tmp_path / "field=a.txt").write_bytes(b"caf\xe9\nok\n")
    assert main(["encode", model, str(path)]) == 1
    err = capsys.readouterr().err
    assert str(path) in err and "--encoding NAME" in err and "--skip-bad-records\n" in err
    assert main(["encode", model, "--skip-bad-records", str(path)]) == 0
    assert capsys.readouterr().err.startswith("bpecore: warning: skipped 1 bad record;")


def test_a_files_name_is_not_taken_for_advice(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["encode", model, "threads=4.txt"]) == 1
    assert capsys.readouterr().err.startswith("bpecore: error: threads=4.txt: No ")
    (tmp_path / "threads=4.txt").write_bytes(b"caf\xe9")
    assert main(["encode", model, "*.txt"]) == 1
    assert capsys.readouterr().err.startswith("bpecore: error: threads=4.txt")


def test_progress_shows_on_a_terminal_even_if_it_has_no_size(model, tmp_path):
    screen, terminal = os.openpty()
    command = [*BPECORE, "encode", model, __file__, "-o", tmp_path / "t.bin"]
    subprocess.run(command, stderr=terminal, check=True)
    assert b"encoding:" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_a_closed_pipe_is_quiet(model):
    read_end, write_end = os.pipe()
    os.close(read_end)
    for text in (b"short", b"long\n" * 99_999):
        command = [*BPECORE, "encode", model]
        ended = subprocess.run(command, input=text, stdout=write_end, stderr=subprocess.PIPE)
        assert (ended.returncode, ended.stderr) == (141, b"")
    os.close(write_end)


def test_a_full_disk_is_one_line_and_keeps_the_older_file(model, prose, tmp_path):
    bpecore.encode_files(
        bpecore.load(model), texts=["older"], output=(output := tmp_path / "t.bin")
    )
    older = content(tmp_path)
    ended = subprocess.run(
        [*BPECORE, "encode", model, "-o", output],
        input=prose.encode(),
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert ended.returncode == 1 and ended.stderr.count(b"\n") == 1 and b"t.bin" in ended.stderr
    assert content(tmp_path) == older


@pytest.mark.parametrize(
    ("command", "number"),
    [
        ("train", signal.SIGINT),
        ("encode", signal.SIGINT),
        ("encode", signal.SIGTERM),
        ("encode", signal.SIGKILL),
    ],
)
def test_a_signal_stops_the_work_and_keeps_the_older_file(command, number, model, prose, tmp_path):
    tok, output = bpecore.load(model), tmp_path / "out.bin"
    if command == "train":
        tok.save(output)
    else:
        bpecore.encode_files(tok, texts=["older"], output=output)
    older = content(tmp_path)
    arguments = ["--vocab-size=500"] if command == "train" else [model]
    with subprocess.Popen(
        [*BPECORE, command, *arguments, "-", "-o", output, "--threads=2"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & ignores it
    ) as process:
        process.stdin.write(prose.encode() * 10)  # returns once most has been read
        time.sleep(0.2)
        process.send_signal(number)
        status = process.wait(10)  # with the input still open
        assert process.stderr.read() == b""
    assert content(tmp_path) == older
    if number != signal.SIGKILL:
        assert status == 128 + number and set(os.listdir(tmp_path)) == set(older)
