"""A shard folder loses nothing: not its dataset, not the user's files, not finished work."""

import json
import os
import shutil
import signal
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from containers import as_jsonl

import bpecore
from bpecore import CorpusError, encode_files
from bpecore.cli import main
from bpecore.tokenfile import writer

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the system cannot fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def files(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small.save("my.model")
    Path("c.jsonl").write_text(as_jsonl([f"text {i}" for i in range(10, 40)]))
    Path("d.jsonl").write_text(as_jsonl([f"text {i}" for i in range(50, 80)]))


def encode(*flags, source="c.jsonl"):
    return main(["encode", "my.model", source, "-o", "out/", "--shard-size=200", *flags])


def everything(folder="out"):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("flags", [[], ["--skip-bad-records"]])
def test_a_mistyped_rerun_leaves_the_dataset_untouched(flags, capsys):
    assert encode() == 0
    before = everything()
    assert encode("--field=txet", *flags) == 1
    assert "txet" in capsys.readouterr().err
    assert everything() == before


def test_a_failed_first_run_leaves_no_folder():
    assert encode("--field=txet") == 1
    assert not os.path.exists("out")


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize("name", ["shard-00007.bin", "shard-00007.bin.offsets", "shards.json"])
def test_the_users_own_files_are_refused_before_anything_is_written(name, after_a_run, capsys):
    if after_a_run:
        assert encode() == 0
    Path("out").mkdir(exist_ok=True)
    Path("out", name).write_text('{"shards": ["mine"]}')
    before = everything()
    assert encode("--eos") == 1
    assert f"{name} " in capsys.readouterr().err
    assert everything() == before


def test_an_old_receipt_does_not_claim_the_users_file():
    assert encode() == 0
    for path in Path("out").glob("shard*"):  # as `rm out/*` does, which leaves hidden files
        path.unlink()
    Path("out/shard-00000.bin").write_text("mine")
    assert encode() == 1
    assert Path("out/shard-00000.bin").read_text() == "mine"


def test_a_lost_index_is_restored_from_the_receipts(small):
    first = encode_files(small, "c.jsonl", "out", shard_size=200)
    before = everything()
    os.unlink("out/shards.json")
    assert encode_files(small, "c.jsonl", "out", shard_size=200).reused == len(first.paths) > 2
    assert everything() == before


def wait_at_a_pipe(output):
    """Return a run that finishes the shards of c.jsonl, and then waits for more input."""
    os.mkfifo("pipe.jsonl")
    sharding = ["--shard-size=200"] if output == "out/" else []
    return lambda: main(["encode", "my.model", "c.jsonl", "pipe.jsonl", "-o", output, *sharding])


@needs_fork
@pytest.mark.parametrize("output", ["out/", "t.bin"])
def test_a_second_thread_is_refused(output, capsys):
    first = threading.Thread(target=wait_at_a_pipe(output))
    first.start()
    with open("pipe.jsonl", "w") as pipe:
        assert main(["encode", "my.model", "d.jsonl", "-o", output]) == 1
        assert "Another run is writing here" in capsys.readouterr().err
        pipe.write(as_jsonl(["last"]))
    first.join()
    assert main(["decode", "my.model", output, "--document=line"]) == 0
    assert capsys.readouterr().out.splitlines()[29:] == ["text 39", "last"]


@needs_fork
def test_a_second_process_is_refused_and_a_killed_one_leaves_its_shards_but_no_lock(small):
    os.mkfifo("pipe.jsonl")
    shutil.copy("c.jsonl", "e.jsonl")
    sources = ["c.jsonl", "e.jsonl", "pipe.jsonl"]
    options = {"shard_size": os.path.getsize("c.jsonl")}
    encode_files(small, "d.jsonl", "out")
    old = Path("out/shard-00000.bin").read_bytes()
    if not (child := os.fork()):
        try:
            os.setpgid(0, 0)

            def fork_a_worker(*args, write=writer._Appender.append):  # it outlives its parent
                writer._Appender.append = write
                if not os.fork():
                    time.sleep(60)
                    os._exit(0)
                return write(*args)

            writer._Appender.append = fork_a_worker
            encode_files(small, sources, "out", threads=1, **options)
        finally:
            os._exit(1)
    try:
        with open("pipe.jsonl", "w"):  # returns once the child has come to the pipe
            with pytest.raises(OSError, match="Another run is writing here"):
                encode_files(small, "d.jsonl", "out")
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        assert Path("out/shard-00000.bin").read_bytes() == old
        with pytest.raises(CorpusError):  # nor does a mistake in between cost the finished shard
            encode_files(small, sources[:2], "out", field="txet", **options)
        assert encode_files(small, sources[:2], "out", **options).reused == 1
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)


@pytest.mark.parametrize("suffixes", [[""], [".offsets"], ["", ".offsets"]])
@pytest.mark.parametrize("other", [["098", "7"], ["0987", "65"]], ids=["same size", "longer"])
def test_a_shard_of_another_run_is_noticed(small, suffixes, other, capsys):
    for name, lines in [("out", ["1", "234"]), ("other", other)]:
        Path(f"{name}.jsonl").write_text(as_jsonl(lines))
        encode_files(small, f"{name}.jsonl", name)
    for suffix in suffixes:
        shutil.copy(f"other/shard-00000.bin{suffix}", "out")
    assert main(["decode", "my.model", "out"]) == 1
    out, err = capsys.readouterr()
    assert not out and "shard-00000.bin does not match the index" in err


def test_the_checksums_are_zlibs_on_any_number_of_threads(small, prose):
    Path("big.txt").write_text(prose * 2, "utf-8")
    for threads in (1, 3):
        encode_files(
            small, "big.txt", f"out{threads}", threads=threads, shard_size=len(prose) * 3 // 2
        )
        shards = json.loads(Path(f"out{threads}/shards.json").read_text())["shards"]
        assert shards[0]["unfinished"]
        for shard in shards:
            files = [Path(f"out{threads}", shard["file"] + end) for end in ("", ".offsets")]
            assert shard["adler32"] == [zlib.adler32(file.read_bytes()) for file in files]
    assert Path("out1/shards.json").read_text() == Path("out3/shards.json").read_text()


@pytest.mark.skipif(os.name != "posix", reason="the system has no such links or modes")
def test_a_token_file_keeps_its_link_and_its_mode(small):
    Path("disk").mkdir()
    Path("t.bin").symlink_to("disk/real.bin")
    for source in ("c.jsonl", "d.jsonl"):
        encode_files(small, source, "t.bin")
        os.chmod("t.bin", 0o640)
    encode_files(small, "c.jsonl", "t.bin")
    encode_files(small, "c.jsonl", "plain.bin")
    assert os.readlink("t.bin") == "disk/real.bin" and os.listdir("disk") == ["real.bin"]
    assert Path("disk/real.bin").read_bytes() == Path("plain.bin").read_bytes()
    assert os.stat("t.bin").st_mode & 0o777 == 0o640


@needs_fork
def test_ids_can_go_to_a_pipe(small):
    os.mkfifo("t.bin")
    run = threading.Thread(target=encode_files, args=(small, "c.jsonl", "t.bin"))
    run.start()
    ids = Path("t.bin").read_bytes()
    run.join()
    encode_files(small, "c.jsonl", "plain.bin")
    assert ids == Path("plain.bin").read_bytes()
    assert Path("t.bin.offsets").read_bytes() == Path("plain.bin.offsets").read_bytes()


def test_shards_are_decoded_only_with_their_own_vocabulary(small, prose, capsys):
    assert encode() == 0
    small.with_special_tokens(["<|later|>"]).save("extended.model")
    small.export("folder", "huggingface")
    for same in ("extended.model", "folder"):
        assert main(["decode", same, "out", "--document=line"]) == 0
        assert capsys.readouterr().out.startswith("text 10\n")
    other = bpecore.train(texts=[prose[-20_000:]], vocab_size=small.vocab_size, mode="byte")
    other.save("other.model")
    assert main(["decode", "other.model", "out"]) == 1
    out, err = capsys.readouterr()
    assert not out and "written with another vocabulary" in err

    index = json.loads(Path("out/shards.json").read_text())
    del index["vocabulary_sha256"], index["vocab_size"]  # as in an older index
    Path("out/shards.json").write_text(json.dumps(index))
    assert main(["decode", "my.model", "out"]) == 0


def test_a_journal_cannot_name_files_outside_the_folder(capsys):
    Path("out/.shards.json.bpecore-work").mkdir(parents=True)
    Path("out/.shards.json.bpecore-work/journal").write_text('["../d.jsonl"]')
    assert encode() == 1
    assert "journal is damaged" in capsys.readouterr().err and os.path.exists("d.jsonl")
