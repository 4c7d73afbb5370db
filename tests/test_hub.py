"""`from_hub` gives one tokenizer from any state of the cache, or fails. The hub is a mock."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
import small_files
from huggingface_hub import constants, file_download

import bpecore
from bpecore import ModelError
from bpecore.cli import main

SMALL = small_files.folders()
CONFIG = json.dumps({"eos_token": "<x>", "model_max_length": 9}).encode()
WHOLE = {"tokenizer.json": SMALL["bytes"]["f"], "tokenizer_config.json": CONFIG}
PAIR = SMALL["pair"] | {"added_tokens.json": b'{"<x>": 258}', "tokenizer_config.json": CONFIG}


class Handler(BaseHTTPRequestHandler):
    """Serves /a/b/resolve/REVISION/NAME, and the two listings that a whole download asks for."""

    def do_GET(self):
        hub = self.server
        if "/a/b/" not in self.path + "/":
            return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        if "/tree/" in self.path and "listing" in hub.failing:
            return self.answer(503)
        if self.path.startswith("/api/"):
            entry = {"type": "file", "size": 1, "oid": "0"}
            tree = [entry | {"path": name} for name in hub.commits[hub.main]]
            info = {"id": "a/b", "sha": hub.main}
            return self.answer(200, json.dumps(tree if "/tree/" in self.path else info).encode())
        revision, name = self.path.removeprefix("/a/b/resolve/").split("/", 1)
        commit = hub.main if revision == "main" else revision
        hub.after_request()
        if name in hub.failing:
            return self.answer(503)
        if (data := hub.commits[commit].get(name)) is not None:
            etag = hashlib.sha1(data).hexdigest()
            return self.answer(200, data, {"X-Repo-Commit": commit, "ETag": f'"{etag}"'})
        told = {"X-Repo-Commit": commit, "X-Error-Code": "EntryNotFound"}
        return self.answer(404, b"", {} if hub.is_mirror else told)

    do_HEAD = do_GET

    def answer(self, status, data=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.failing, self.is_mirror = {}, set(), False
        self.after_request = lambda: None

    def push(self, files):
        self.main = f"{len(self.commits):040x}"
        self.commits[self.main] = files


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        # Older versions of huggingface_hub keep a copy of it.
        monkeypatch.setattr(file_download, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
        server.go_offline = lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def from_folder(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return bpecore.load(folder)


@pytest.mark.parametrize("is_mirror", [False, True], ids=["hub", "mirror"])
@pytest.mark.parametrize("files", [WHOLE, PAIR], ids=["tokenizer.json", "pair"])
def test_cold_warm_and_offline_are_the_same(hub, tmp_path, files, is_mirror):
    templates = {
        "chat_template.jinja": b"{{ x }}",
        "additional_chat_templates/tool_use.jinja": b"y",
    }
    hub.push(files | templates)
    hub.is_mirror = is_mirror
    expected = from_folder(tmp_path, hub.commits[hub.main])
    assert expected.id_to_token(expected.eos_id) == "<x>"
    assert expected.config["chat_template"][1] == {"name": "tool_use", "template": "y"}
    assert bpecore.from_hub("a/b") == expected
    assert bpecore.from_hub("a/b") == expected
    hub.go_offline()
    assert bpecore.from_hub("a/b") == expected


def test_a_file_in_a_subfolder_comes_with_the_files_beside_it(hub, tmp_path):
    hub.push(
        {f"tokenizer/{name}": data for name, data in PAIR.items()} | {"added_tokens.json": b"?"}
    )
    expected = from_folder(tmp_path, PAIR)
    assert expected.encode("ab<x>", allowed_special="all") == [256, 258]
    for _ in ("cold", "warm"):
        assert bpecore.from_hub("a/b", filename="tokenizer/vocab.json") == expected


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja"])
def test_a_download_that_fails_is_an_error(hub, name):
    hub.push(PAIR | WHOLE)
    hub.failing = {name}
    with pytest.raises(OSError, match=f"cannot download {name} of a/b.*503"):
        bpecore.from_hub("a/b")
    hub.go_offline()  # the cache now holds a part of the files
    with pytest.raises(OSError, match=f"cannot download {name} of a/b"):
        bpecore.from_hub("a/b")


@pytest.mark.skipif(
    not hasattr(huggingface_hub, "get_cached_repo_tree"), reason="this version keeps no listing"
)
def test_a_whole_download_serves_offline(hub, tmp_path):
    hub.push(PAIR)
    huggingface_hub.snapshot_download("a/b")
    hub.go_offline()
    assert bpecore.from_hub("a/b") == from_folder(tmp_path, PAIR)


def test_all_files_come_from_one_commit(hub):
    hub.push(WHOLE)
    first = hub.main
    hub.after_request = lambda: hub.push(WHOLE | {"tokenizer_config.json": b"{}"})
    assert bpecore.from_hub("a/b").config["model_max_length"] == 9
    assert "model_max_length" not in bpecore.from_hub("a/b").config
    assert bpecore.from_hub("a/b", revision=first).config["model_max_length"] == 9


def test_errors_name_the_repository(hub):
    hub.push({"README.md": b""})
    with pytest.raises(FileNotFoundError, match=r"a/b has no tokenizer\.json"):
        bpecore.from_hub("a/b")
    hub.push(WHOLE | {"added_tokens.json": b'{"<y>": 3}'})
    with pytest.raises(ModelError, match=r"a/b/tokenizer\.json: added_tokens\.json beside it"):
        bpecore.from_hub("a/b")


def test_a_gguf_file_by_its_name(hub):
    data = small_files.gguf("gpt2")["f"]
    hub.push({"q4.gguf": data + b"weights", "tokenizer_config.json": CONFIG})
    assert bpecore.from_hub("a/b", filename="q4.gguf") == bpecore.load(data)


def test_a_listing_that_fails_is_an_error(hub):
    hub.push(WHOLE)
    hub.failing = {"listing"}
    with pytest.raises(OSError, match=r"cannot list additional_chat_templates of a/b.*503"):
        bpecore.from_hub("a/b")


def test_an_address_may_name_a_revision_and_a_file_or_folder(hub, tmp_path):
    hub.push(WHOLE)
    first = hub.main
    hub.push({f"text/{name}": data for name, data in PAIR.items()} | SMALL["pair"])
    assert bpecore.load("hf://a/b") == bpecore.load("hf://a/b/") == bpecore.from_hub("a/b")
    assert bpecore.load(f"hf://a/b@{first}") == bpecore.from_hub("a/b", revision=first)
    for address in "hf://a/b/text", "hf://a/b@main/text/vocab.json":
        assert bpecore.load(address) == from_folder(tmp_path, PAIR)
    with pytest.raises(ValueError, match="hf://OWNER/NAME"):
        bpecore.load("hf://")
    with pytest.raises(OSError, match=r"of a/c: 404 .* Check the name"):
        bpecore.load("hf://a/c")
    hub.go_offline()
    assert bpecore.load("hf://a/b/text/") == from_folder(tmp_path, PAIR)


@pytest.mark.parametrize(
    "command",
    [
        "show hf://a/b abab",
        "count hf://a/b a.txt",
        "encode hf://a/b a.txt -o a.bin",
        "convert hf://a/b m.model",
        "edit hf://a/b m.model --add-token hello",
        "compare hf://a/b --on a.txt",
        "report hf://a/b --on a.txt -o r.html",
        "verify hf://a/b a.txt",
    ],
)
def test_commands_take_an_address(hub, tmp_path, monkeypatch, command):
    hub.push(WHOLE)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("abab\n")
    assert main(command.split()) == 0
