"""Object stores: fsspec's memory store, and a mock of S3 that runs on loopback."""

import gzip
import itertools
import json
import logging
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest
from containers import as_jsonl, as_parquet
from fsspec.implementations.memory import MemoryFileSystem

import bpecore
from bpecore import encode_files
from bpecore.cli import main
from bpecore.storage import lease
from bpecore.tokenfile.reader import read_documents

BUCKETS = (f"bucket{number}" for number in itertools.count())


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def s3_mock():
    """Start the mock, and point this process and those that it starts at nothing else."""
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": settings["AWS_ENDPOINT_URL"]})
        yield fsspec.filesystem("s3", use_listings_cache=False)
    server.stop()


@pytest.fixture(params=["memory", "s3"])
def bucket(request):
    name = next(BUCKETS)
    if request.param == "s3":
        request.getfixturevalue("s3_mock").mkdir(name)
    return f"{request.param}://{name}"


in_memory = pytest.mark.parametrize("bucket", ["memory"], indirect=True)
on_s3 = pytest.mark.parametrize("bucket", ["s3"], indirect=True)


def content(url):
    """Return every file below a URL or a path, except receipts, which tell where they are."""
    system, root = fsspec.core.url_to_fs(url, use_listings_cache=False)
    keys = [key for key in system.find(root) if not key.endswith(".receipt")]
    return {key[len(root) + 1 :]: system.cat_file(key) for key in keys}


def put_corpus(prose, folder):
    paragraphs = prose[:60_000].split("\n\n")
    files = {
        "a.txt": prose[:30_000].encode(),
        "b/c.jsonl.gz": gzip.compress(as_jsonl(paragraphs[::2]).encode(), mtime=0),
        "b-d.parquet": as_parquet(paragraphs[1::2], row_group_size=50),
        ".hidden/e.txt": b"not part of the corpus",
    }
    system, root = fsspec.core.url_to_fs(folder, use_listings_cache=False)
    for name, data in files.items():
        if "://" not in folder:
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        system.pipe_file(f"{root}/{name}", data)


def results(root, **how):
    tok = bpecore.train(f"{root}/corpus", vocab_size=400, mode="byte", **how)
    tok.save(f"{root}/out/my.model")
    encode_files(tok, f"{root}/corpus/", f"{root}/out/t.npy", **how)
    options = {"index": "megatron", "shard_size": 25_000, "document": "line", **how}
    encode_files(tok, f"{root}/corpus/**/*.[tgp]*", f"{root}/out/shards/", **options)
    return content(f"{root}/out")


@pytest.fixture(scope="module")
def local_results(prose, tmp_path_factory):
    root = tmp_path_factory.mktemp("local")
    put_corpus(prose, f"{root}/corpus")
    (root / "out").mkdir()
    expected = results(root, threads=1)
    assert "shards/shard-00001.idx" in expected
    return expected


def test_a_store_gives_the_bytes_of_local_files(bucket, prose, local_results):
    put_corpus(prose, f"{bucket}/corpus")
    assert results(bucket, threads=2) == local_results
    assert not os.listdir()


@in_memory
def test_so_does_a_pool_of_threads(bucket, prose, local_results):
    put_corpus(prose, f"{bucket}/corpus")
    with ThreadPoolExecutor(3) as pool:
        assert results(bucket, executor=pool) == local_results


@on_s3
def test_so_does_dask(bucket, prose, local_results):
    distributed = pytest.importorskip("distributed")
    put_corpus(prose, f"{bucket}/corpus")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with (
        distributed.LocalCluster(
            host="127.0.0.1", scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        assert results(bucket, executor=client) == local_results


def test_the_commands_write_keep_and_read_shards(bucket, small, capsys):
    small.save("my.model")
    for text, kept in [("one\ntwo\nthree\n", False), (None, True), ("six\n", False)]:
        if text:
            Path("a.txt").write_text(text)
        flags = ["-o", f"{bucket}/shards/", "--shard-size=4", "--document=line"]
        assert main(["encode", "my.model", "a.txt", *flags]) == 0
        assert ("kept from an earlier run" in capsys.readouterr().err) == kept
    assert main(["decode", "my.model", f"{bucket}/shards", "--document=line"]) == 0
    assert capsys.readouterr().out == "six\n"
    assert sorted(os.listdir()) == ["a.txt", "my.model"]
    names = ["shard-00000.bin", "shard-00000.bin.offsets", "shards.json"]
    assert sorted(content(f"{bucket}/shards")) == names


@in_memory
@pytest.mark.parametrize("for_good", [False, True], ids=["one error", "a kill"])
@pytest.mark.parametrize("output", ["t.bin", "shards/"])
def test_a_failure_at_each_request_leaves_a_whole_dataset(
    bucket, small, output, for_good, monkeypatch
):
    """To a store, a killed run is one of whose requests no more arrive."""
    monkeypatch.setattr(lease, "DEAD_SECONDS", 0)
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    url, old, new = f"{bucket}/{output}", ["1", "234", "56"], ["098", "765"]
    options = {"threads": 1} | ({"shard_size": 2} if output == "shards/" else {})

    def run(texts):
        encode_files(small, texts=texts, output=url, **options)
        return content(bucket)

    after = run(new)
    before = run(old)
    saved = dict(MemoryFileSystem.store)
    for number in itertools.count():
        monkeypatch.setattr(MemoryFileSystem, "store", dict(saved))
        requests = itertools.count()

        def failing(operation, number=number, requests=requests):
            def call(*args, **options):
                if (at := next(requests)) == number or (for_good and at > number):
                    raise TimeoutError("the store does not answer")
                return operation(*args, **options)

            return call

        failed = False
        with monkeypatch.context() as patch:
            for name in ("_open", "cp_file", "ls", "pipe_file", "rm_file"):
                patch.setattr(MemoryFileSystem, name, failing(getattr(MemoryFileSystem, name)))
            try:
                encode_files(small, texts=new, output=url, **options)
            except OSError as error:
                failed = True
                assert "does not answer" in str(error) and bucket in str(error)
        if next(requests) <= number:
            break
        texts = [small.decode(ids) for ids in read_documents(url, 300)]
        assert texts == (old if failed else new), number
        found = content(bucket)
        visible = {name: data for name, data in found.items() if "/." not in f"/{name}"}
        if not for_good:
            assert visible == (before if failed else after), number
        elif output == "t.bin":
            assert any(visible.items() <= side.items() for side in (before, after)), number
        else:  # another program that follows the index
            shards = json.loads(found["shards/shards.json"])["shards"]
            ids = b"".join(found[f"shards/{shard['file']}"] for shard in shards)
            assert small.decode(memoryview(ids).cast("H")) in ("".join(old), "".join(new)), number
        assert run(new) == after, number
    assert number > 20


def test_a_second_writer_is_refused_while_the_first_lives(bucket, small, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.1)
    begun, go_on = threading.Event(), threading.Event()

    def texts():
        begun.set()
        go_on.wait(60)
        yield "first"

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(encode_files, small, texts=texts(), output=f"{bucket}/out/")
        begun.wait(60)
        try:
            with pytest.raises(OSError, match="Another run is writing here"):
                encode_files(small, texts=["second"], output=f"{bucket}/out/")
        finally:
            go_on.set()
        first.result()
    assert [small.decode(ids) for ids in read_documents(f"{bucket}/out", 300)] == ["first"]


@in_memory
def test_a_run_that_was_taken_for_dead_publishes_nothing(bucket, small, monkeypatch):
    monkeypatch.setattr(lease, "DEAD_SECONDS", 0)

    def texts():
        encode_files(small, texts=["second"], output=f"{bucket}/t.bin")
        yield "first"

    with pytest.raises(OSError, match="took over"):
        encode_files(small, texts=texts(), output=f"{bucket}/t.bin")
    assert [small.decode(ids) for ids in read_documents(f"{bucket}/t.bin", 300)] == ["second"]


def test_a_model_can_be_trained_and_exported_in_a_store(bucket, prose, capsys):
    Path("a.txt").write_text(prose[:5000], "utf-8")
    fsspec.filesystem(bucket.partition(":")[0]).put_file("a.txt", f"{bucket}/a.txt")
    Path("local").mkdir()
    for source, folder in [("a.txt", "local"), (f"{bucket}/a.txt", f"{bucket}/out")]:
        assert main(["train", source, "--vocab-size=400", "-o", f"{folder}/my.model"]) == 0
        assert main(["train", source, "--vocab-size=400", "-o", source]) == 1
        assert "also the input" in capsys.readouterr().err
        bpecore.load("local/my.model").export(f"{folder}/exported", "huggingface")
    assert content(f"{bucket}/out") == content("local")


@on_s3
def test_a_mistyped_bucket_is_one_line_and_is_not_made(bucket, small, s3_mock, capsys):
    small.save("my.model")
    Path("a.txt").write_text("text")
    assert main(["encode", "my.model", "a.txt", "-o", "s3://mistyped/out/"]) == 1
    assert main(["encode", "my.model", f"{bucket}/missing.txt"]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "s3://mistyped/out" in first and f"{bucket}/missing.txt" in second
    assert not s3_mock.exists("mistyped")


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("nowhere://bucket/shards/", "Protocol not known"),
        ("zip://shards/::memory://a.zip", "chain of URLs"),
        (Path("memory://bucket/shards"), "lost a slash"),
    ],
)
def test_a_url_never_becomes_a_local_folder(small, output, message):
    with pytest.raises(ValueError, match=message):
        encode_files(small, texts=["text"], output=output)
    assert not os.listdir()


def test_a_url_needs_the_extra(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ImportError, match="pip install fsspec"):
        encode_files(small, texts=["text"], output="memory://bucket/shards/")
    encode_files(small, texts=["text"], output=f"file://{os.getcwd()}/shards/")
    assert os.listdir() == ["shards"]
