"""Object stores: fsspec's memory store, and a mock of S3 that runs on loopback."""

import gzip
import http.server
import itertools
import logging
import os
import re
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import ClassVar

import fsspec
import pytest
from containers import as_jsonl, as_parquet
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile

import bpecore
from bpecore import encode_files
from bpecore.cli import main
from bpecore.storage import publishing, stores
from bpecore.tokenfile.reader import read_documents

BUCKETS = (f"bucket{number}" for number in itertools.count())
pytestmark = pytest.mark.filterwarnings("ignore:a folder of records also holds")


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


@pytest.mark.parametrize("for_good", [False, True], ids=["one error", "a kill"])
@pytest.mark.parametrize("output", ["t.bin", "shards/"])
def test_a_failure_at_each_request_loses_nothing_and_misleads_nobody(
    bucket, small, output, for_good, monkeypatch
):
    """To a store, a killed run is one of whose requests no more arrive."""
    monkeypatch.setattr(publishing, "DEAD_SECONDS", 0)
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    url, old, new = f"{bucket}/{output}", ["1", "234", "56"], ["098", "765"]
    main_file = "t.bin" if output == "t.bin" else "shards/shards.json"
    options = {"threads": 1} | ({"shard_size": 2} if output == "shards/" else {})
    system = fsspec.core.url_to_fs(bucket, use_listings_cache=False)[0]
    requests, steps = ("_open", "cp_file", "ls", "pipe_file", "rm_file"), itertools.count()
    if bucket.startswith("s3"):  # the mock is slow, so only copies fail, and of many only some
        requests, options = ("cp_file",), {"threads": 1}
        steps = itertools.count(1, 1 if output == "t.bin" else 3)

    def run(texts):
        encode_files(small, texts=texts, output=url, **options)
        return content(bucket)

    def visible():
        return {name: data for name, data in content(bucket).items() if "/." not in f"/{name}"}

    after, mixes = run(new), 0
    for number in steps:
        before, count = run(old), itertools.count()

        def failing(operation, number=number, count=count):
            def call(*args, **options):
                if (at := next(count)) == number or (for_good and at > number):
                    raise TimeoutError("the store does not answer")
                return operation(*args, **options)

            return call

        failed = False
        with monkeypatch.context() as patch:
            for name in requests:
                patch.setattr(system, name, failing(getattr(system, name)))
            try:
                encode_files(small, texts=new, output=url, **options)
            except OSError as error:
                failed = True
                assert "does not answer" in str(error) and bucket in str(error)
        if next(count) <= number:
            break
        if not for_good:
            assert visible() == (before if failed else after), number
        elif (found := visible()) not in (before, after):
            assert main_file not in found, number
            with publishing.open_output(f"{bucket}/{main_file}"):  # as each run begins
                assert visible() == before, number
            mixes += 1
        assert run(new) == after, number
    assert number > 3 and bool(mixes) == for_good


def test_a_second_writer_is_refused_while_the_first_lives(bucket, small, monkeypatch):
    monkeypatch.setattr(publishing, "RENEW_SECONDS", 0.1)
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
    assert [small.decode(ids) for ids in read_documents(f"{bucket}/out", small)] == ["first"]


@in_memory
def test_a_run_that_was_taken_for_dead_publishes_nothing(bucket, small, monkeypatch):
    monkeypatch.setattr(publishing, "DEAD_SECONDS", 0)

    def texts():
        encode_files(small, texts=["second"], output=f"{bucket}/t.bin")
        yield "first"

    with pytest.raises(OSError, match="took over"):
        encode_files(small, texts=texts(), output=f"{bucket}/t.bin")
    assert [small.decode(ids) for ids in read_documents(f"{bucket}/t.bin", small)] == ["second"]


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


@on_s3
def test_an_object_that_is_replaced_during_a_read_is_an_error(bucket, s3_mock, monkeypatch):
    monkeypatch.setattr(stores, "_READ_SIZE", 100)
    s3_mock.pipe_file(url := f"{bucket}/a.txt", b"a" * 1000)
    with stores.store_of(url).open(url) as file:
        assert file.read(10) == b"a" * 10
        s3_mock.pipe_file(url, b"b" * 1000)
        with pytest.raises(OSError, match=r"no longer exists.*a\.txt"):
            file.read()


class Azure(MemoryFileSystem):
    """Does as adlfs does: a key lacks the account, and a copy ends some time after the call."""

    protocol = "azure-like"
    store: ClassVar = {}
    pending: ClassVar = {}

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + re.sub(r"^azure-like://|@[^/]*", "", path).strip("/")

    def cp_file(self, source, target):
        self.pipe_file(target, b"")
        self.pending[target] = source, iter(range(2))

    def info(self, path, **options):
        if path in self.pending and next(self.pending[path][1], None) is None:
            self.pipe_file(path, self.cat_file(self.pending.pop(path)[0]))
        return super().info(path, **options)


def test_a_store_that_shortens_urls_and_copies_late(prose, local_results, monkeypatch):
    monkeypatch.setattr(stores, "_COPY_POLL_SECONDS", 0)
    fsspec.register_implementation(Azure.protocol, Azure, clobber=True)
    root = "azure-like://cont@acct.dfs.core.windows.net/data"
    put_corpus(prose, f"{root}/corpus")
    assert list(stores.store_of(root).find(f"{root}/cor*/*.txt")) == [f"{root}/corpus/a.txt"]
    assert results(root, threads=1) == local_results  # whole, and with no staged copy beside it
    assert not Azure.pending


class Hub(MemoryFileSystem):
    """Does as huggingface_hub does: every read goes through a file that reads ahead by default."""

    protocol = "hub-like"
    text = b"some text\n" * 100_000
    fetched: ClassVar = []
    cat_file = fsspec.AbstractFileSystem.cat_file

    class File(AbstractBufferedFile):
        def _fetch_range(self, start, end):
            Hub.fetched.append(len(Hub.text[start:end]))
            return Hub.text[start:end]

    def info(self, path, **_):
        return {"name": path, "type": "file", "size": len(self.text)}

    def _open(self, path, **options):
        return self.File(self, path, **options)


def test_a_corpus_is_downloaded_once(small, monkeypatch):
    monkeypatch.setattr(stores, "_READ_SIZE", 1 << 14)
    fsspec.register_implementation(Hub.protocol, Hub, clobber=True)
    assert encode_files(small, "hub-like://a.txt", "t.bin").tokens == len(small.encode(Hub.text))
    assert len(Hub.text) <= sum(Hub.fetched) < 1.2 * len(Hub.text)


@pytest.fixture
def website():
    """Serve `files` on loopback, with no version of a file. "/broken" fails after its headers."""
    pytest.importorskip("aiohttp")
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self, status=200):
            data = files.get(self.path.partition("?")[0])
            self.send_response(403 if data is None else status)
            self.send_header("Content-Length", str(len(data or b"")))
            self.end_headers()
            return data or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD(500 if self.path.startswith("/broken") else 200))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://me:SECRET@127.0.0.1:{server.server_port}", files
        server.shutdown()


def test_a_signed_url_is_read_by_its_suffix_and_never_reused_without_a_version(website, small):
    site, files = website
    for text in ("one", "two"):
        files["/t.csv"] = f"text\n{text}\n".encode()
        assert encode_files(small, f"{site}/t.csv?X-Amz-Signature=SECRET", "out").reused == 0
        assert [small.decode(ids) for ids in read_documents("out", small)] == [text]


@pytest.mark.parametrize("name", ["missing.txt", "broken.txt", "bad.jsonl"])
def test_no_message_shows_a_password_or_a_signature(website, small, name, capsys):
    site, files = website
    files |= {"/broken.txt": b"text", "/bad.jsonl": b'{"text": "a"}\n{'}
    url = f"{site}/{name}?X-Amz-Signature=SECRET"
    for call in (partial(encode_files, small, url, "t.bin"), partial(bpecore.load, url)):
        with pytest.raises((OSError, ValueError), match=name) as raised:
            call()
        assert "SECRET" not in "".join(traceback.format_exception(raised.value))
    small.save("my.model")
    assert main(["encode", "my.model", url]) == main(["decode", "my.model", url]) == 1
    assert "SECRET" not in capsys.readouterr().err


def test_a_model_loads_from_a_store_and_is_updated_there_as_on_a_disk(bucket, small):
    small.save(f"{bucket}/m.model")
    assert bpecore.load(f"{bucket}/m.model").to_bytes() == small.to_bytes()
    Path("local").mkdir()
    for folder in ("local", f"{bucket}/folder"):
        stores.store_of(folder).write(f"{folder}/chat_template.jinja", b"stale")
        small.with_config(chat_template="fresh").export(folder, "huggingface")
        assert main(["edit", folder, folder, "--add-token=word"]) == 0
        assert bpecore.load(folder).config["chat_template"] == "fresh"
    assert content(f"{bucket}/folder") == content("local")


def test_a_url_needs_the_extra(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ImportError, match="pip install fsspec"):
        encode_files(small, texts=["text"], output="memory://bucket/shards/")
    encode_files(small, texts=["text"], output=f"file://{os.getcwd()}/shards/")
    assert os.listdir() == ["shards"]
