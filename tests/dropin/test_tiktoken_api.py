"""`bpecore.tiktoken` against tiktoken. Both read one cache, which is filled from local files."""

import copy
import hashlib
import os
import pickle
import re
import threading
import urllib.request
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import tiktoken
import tiktoken.load
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bpecore
from bpecore import testing
from bpecore import tiktoken as dropin
from bpecore.cli import main
from bpecore.formats import openai

SITE = "https://openaipublic.blob.core.windows.net/"
FILES = {
    "gpt-2/encodings/main/encoder.json": "gpt2/vocab.json",
    "gpt-2/encodings/main/vocab.bpe": "gpt2/merges.txt",
    **{f"encodings/{n}_base.tiktoken": f"{n}_base.tiktoken" for n in ("p50k", "cl100k", "o200k")},
}
BYTES = {bytes([b]): b for b in range(256)}
RANKS = BYTES | {b"ab": 256, b"abc": 257, b"  ": 258, b"<x>": 259}
RANK_FILE = b"".join(b"%b %d\n" % (b64encode(token), i) for token, i in RANKS.items())
DIGEST = hashlib.sha256(RANK_FILE).hexdigest()
ERRORS = (ValueError, TypeError, KeyError, OverflowError, AssertionError)
TWO_NAMES = 200018  # in o200k_harmony, where tiktoken decodes it as either, by chance


def cached_at(folder, url):
    return folder / hashlib.sha1(url.encode()).hexdigest()


@pytest.fixture(scope="module", autouse=True)
def only_loopback():
    """Fail before either library asks the real site for a file that the cache lacks."""
    urlopen = urllib.request.urlopen

    def guarded(url, **options):
        if not url.startswith("http://127.0.0.1:"):
            pytest.fail(f"the cache lacks {url}")
        return urlopen(url, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(urllib.request, "urlopen", guarded)
        patch.setattr(tiktoken.load, "read_file", lambda url: pytest.fail(f"the cache lacks {url}"))
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="module")
def cache(model_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    for address, name in FILES.items():
        cached_at(folder, SITE + address).write_bytes(model_path(name).read_bytes())
    r50k = model_path("p50k_base.tiktoken").read_bytes().splitlines(keepends=True)[:50256]
    cached_at(folder, f"{SITE}encodings/r50k_base.tiktoken").write_bytes(b"".join(r50k))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(folder))
        yield folder
    tiktoken.registry.ENCODINGS.clear()
    dropin.registry.ENCODINGS.clear()


def outcome(call, subject):
    try:
        result = call(subject)
    except ERRORS as error:
        return next(kind for kind in ERRORS if isinstance(error, kind))
    return (result.dtype, result.tolist()) if isinstance(result, np.ndarray) else result


def assert_same(pair, *calls):
    for call in calls:
        assert outcome(call, pair[0]) == outcome(call, pair[1])


def compare_on_drawn_calls(pair, data):
    names = sorted(pair[1].special_tokens_set)
    special = st.sampled_from([*names[:6], *names[-3:], "<|reserved_200018|>", "<|", "ab"])
    parts = testing.texts() | special | st.sampled_from([" \n ", "abc", "\ud83e", "\udd8a"])
    texts = data.draw(st.lists(st.lists(parts, max_size=4).map("".join), min_size=1, max_size=3))
    rules = {
        "allowed_special": st.just("all") | st.sets(special),
        "disallowed_special": st.just("all") | st.sets(special) | st.lists(special).map(tuple),
    }
    options = data.draw(st.fixed_dictionaries({}, optional=rules))
    assert_same(
        pair,
        lambda enc: enc.encode(texts[0]),
        lambda enc: enc.encode(texts[0], **options),
        lambda enc: enc.encode_ordinary(texts[0]),
        lambda enc: enc.encode_batch(texts, num_threads=2, **options),
        lambda enc: enc.encode_ordinary_batch(texts),
        lambda enc: enc.encode_single_token(texts[0]),
        lambda enc: enc.encode_to_numpy(texts[0].encode(errors="replace").decode(), **options),
    )
    size = pair[1].n_vocab
    stray = st.integers(-1, size) | st.integers(size - 30, size + 2)
    ids = pair[1].encode(texts[0], allowed_special="all") + data.draw(st.lists(stray, max_size=2))
    ids = [i for i in ids[data.draw(st.integers(0, 1)) :] if i != TWO_NAMES]
    errors = data.draw(st.sampled_from(["replace", "strict", "ignore"]))
    assert_same(
        pair,
        lambda enc: enc.decode(ids, errors),
        lambda enc: enc.decode(np.array(ids, dtype=np.int64)),
        lambda enc: enc.decode_bytes(tuple(ids)),
        lambda enc: enc.decode_tokens_bytes(ids),
        lambda enc: enc.decode_with_offsets(ids),
        lambda enc: enc.decode_batch([ids, ids[:1]], errors=errors),
        lambda enc: enc.decode_bytes_batch([ids, []]),
        lambda enc: [enc.is_special_token(i) for i in ids],
        lambda enc: [enc.encode_single_token(enc.decode_single_token_bytes(i)) for i in ids],
    )


@pytest.mark.parametrize("name", tiktoken.list_encoding_names())
def test_a_published_encoding_agrees(cache, name):
    pair = dropin.get_encoding(name), tiktoken.get_encoding(name)
    for attribute in ("name", "n_vocab", "max_token_value", "eot_token", "special_tokens_set"):
        assert getattr(pair[0], attribute) == getattr(pair[1], attribute)
    assert_same(pair, repr, lambda enc: enc._special_tokens, lambda enc: enc._mergeable_ranks)

    @settings(max_examples=settings().max_examples // 2)
    @given(st.data())
    def check(data):
        compare_on_drawn_calls(pair, data)

    check()
    if name != "cl100k_base":  # which other tests use
        del tiktoken.registry.ENCODINGS[name], dropin.registry.ENCODINGS[name]


@pytest.mark.filterwarnings("ignore:text that the pattern")
@pytest.mark.parametrize("pattern", [r" ?\w+|\s+$|[^\w]", r"\p{L}+$|\p{L}|\s"])
def test_an_encoding_of_ones_own_agrees(pattern):
    specials = {"<|end|>": 260, "[odd]": 270, "<x>": 271}  # the last is an ordinary token too
    arguments = {"pat_str": pattern, "mergeable_ranks": RANKS, "special_tokens": specials}
    pair = dropin.Encoding("own", **arguments), tiktoken.Encoding("own", **arguments)
    assert_same(pair, lambda enc: enc.token_byte_values(), lambda enc: enc.eot_token)
    assert pickle.loads(pickle.dumps(pair[0])).encode("abc<x>", allowed_special="all") == [257, 271]

    @settings(max_examples=settings().max_examples // 2)
    @given(st.data())
    def check(data):
        compare_on_drawn_calls(pair, data)

    check()


@pytest.mark.parametrize(
    "call",
    [
        *(lambda enc, x=x: enc.encode(x) for x in (b"a", None, 1, ["a"])),
        *(lambda enc, x=x: enc.encode_ordinary(x) for x in (b"a", None)),
        *(lambda enc, x=x: enc.decode(x) for x in ("a", None, 1, [1.0], [2**40], {1}, [[1]])),
        *(lambda enc, x=x: enc.encode_single_token(x) for x in (b"\xff\xff", 1, "")),
        lambda enc: enc.decode(iter([1])),
        lambda enc: enc.decode_single_token_bytes("a"),
        lambda enc: enc.encode("a", allowed_special=["<|endoftext|>"]),
        lambda enc: enc.encode("a", allowed_special="<|endoftext|>"),
        lambda enc: enc.encode_batch([b"a"]),
        lambda enc: enc.encode_batch(["a"], num_threads=0),
        lambda enc: enc.is_special_token("a"),
    ],
)
def test_a_mistake_raises_tiktokens_type_of_error(cache, call):
    ours, theirs = (outcome(call, m.get_encoding("cl100k_base")) for m in (dropin, tiktoken))
    assert ours == theirs and ours in ERRORS


def test_names_of_models_and_encodings():
    tables = tiktoken.model.MODEL_TO_ENCODING, tiktoken.model.MODEL_PREFIX_TO_ENCODING
    assert tables == (dropin.model.MODEL_TO_ENCODING, dropin.model.MODEL_PREFIX_TO_ENCODING)
    assert dropin.list_encoding_names() == tiktoken.list_encoding_names()
    for name in [*tables[0], *(f"{prefix}x" for prefix in tables[1]), "llama", ""]:
        assert_same((dropin, tiktoken), lambda module, n=name: module.encoding_name_for_model(n))
    wrong_size = {"pat_str": r"[\s\S]", "mergeable_ranks": BYTES, "special_tokens": {}}
    assert_same(
        (dropin, tiktoken),
        lambda module: module.get_encoding("cl100k"),
        lambda module: module.get_encoding(None),
        lambda module: module.Encoding("x", **wrong_size, explicit_n_vocab=257),
    )
    public = [name for name in dir(tiktoken.Encoding) if not name.startswith("_")]
    assert [name for name in public if not hasattr(dropin.Encoding, name)] == []


def test_a_published_encoding_is_shared_and_pickles_as_its_name(cache):
    enc = dropin.encoding_for_model("gpt-4-0613")
    assert enc is dropin.get_encoding("cl100k_base")
    assert len(pickle.dumps(enc)) < 200
    for twin in (pickle.loads(pickle.dumps(enc)), copy.deepcopy(enc)):
        assert twin.encode("hello world") == [15339, 1917]


def test_tiktokens_recipe_for_more_special_tokens(cache):
    base = dropin.get_encoding("cl100k_base")
    enc = dropin.Encoding(
        name="chat",
        pat_str=base._pat_str,
        mergeable_ranks=base._mergeable_ranks,
        special_tokens={**base._special_tokens, "<|im_start|>": 100264},
    )
    assert enc.encode("<|im_start|>hello", allowed_special="all") == [100264, 15339]


def test_what_is_not_offered_says_so():
    enc = dropin.Encoding("x", pat_str=r"[\s\S]", mergeable_ranks=BYTES, special_tokens={})
    with pytest.raises(NotImplementedError, match="does not offer"):
        enc.encode_with_unstable("a")
    with pytest.raises(ImportError, match="does not offer"):
        from bpecore.tiktoken.load import dump_tiktoken_bpe  # noqa: F401
    with pytest.raises(ValueError, match="only paths and HTTP"):
        dropin.load.read_file("gs://bucket/file")


def test_the_lectures_code_runs_with_only_its_import_changed(cache, capsys):
    if not (notes := os.environ.get("BPECORE_LECTURE")):
        pytest.skip("set BPECORE_LECTURE to the text of the tokenizer lecture's notebook")
    text = Path(notes).read_text(encoding="utf-8")
    code = re.search(r"(?ms)^import tiktoken$.*?(?=^Special Tokens)", text)[0]
    exec(code, {})
    expected = capsys.readouterr().out
    exec(code.replace("import tiktoken", "from bpecore import tiktoken"), {})
    assert capsys.readouterr().out == expected
    assert expected.splitlines()[1] == "[262, 24748, 1917, 12340]"


@pytest.fixture
def site(monkeypatch, tmp_path):
    """Serve `site.content` at every address, to an empty cache."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(server.content) + server.missing))
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.content, server.status, server.missing = [], RANK_FILE, 200, 0
    server.url, server.cache = f"http://127.0.0.1:{server.server_port}/", tmp_path / "cache"
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(server.cache))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_is_cached_where_tiktoken_looks(site):
    for module in (dropin, dropin, tiktoken):
        assert module.load.load_tiktoken_bpe(site.url, DIGEST) == RANKS
    assert len(site.asked) == 1
    cached_at(site.cache, site.url).write_bytes(RANK_FILE[:-7])
    assert dropin.load.load_tiktoken_bpe(site.url, DIGEST) == RANKS
    assert cached_at(site.cache, site.url).read_bytes() == RANK_FILE


def test_get_encoding_downloads_its_file_and_checks_it(site, model_path, monkeypatch):
    monkeypatch.setattr(openai, "SITE", site.url)
    monkeypatch.setattr(dropin.registry, "ENCODINGS", {})
    with pytest.raises(ValueError, match="SHA-256"):
        dropin.get_encoding("p50k_edit")
    assert not site.cache.exists()
    site.content = model_path("p50k_base.tiktoken").read_bytes()
    assert dropin.get_encoding("p50k_edit").encode("hello world") == [31373, 995]
    assert site.asked == ["/encodings/p50k_base.tiktoken"] * 2


@pytest.mark.parametrize(("status", "missing"), [(503, 0), (200, 9)])
def test_a_failed_download_says_where_to_put_the_file(site, status, missing):
    site.status, site.missing = status, missing
    with pytest.raises(OSError, match=re.escape(f"put that file at {site.cache}")):
        dropin.load.load_tiktoken_bpe(site.url)
    assert not site.cache.exists()


def test_the_variables_that_choose_the_cache(site, tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_GYM_CACHE_DIR", str(tmp_path / "gym"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    dropin.load.read_file_cached(site.url)
    assert list(tmp_path.iterdir()) == []
    for variable, folder in [("TIKTOKEN", "gym"), ("DATA_GYM", "data-gym-cache")]:
        monkeypatch.delenv(f"{variable}_CACHE_DIR")
        dropin.load.read_file_cached(site.url)
        assert cached_at(tmp_path / folder, site.url).read_bytes() == RANK_FILE


def test_an_empty_token_keeps_its_rank(tmp_path, monkeypatch):
    """Whisper's rank file ends with one, and Whisper numbers its special tokens from the count."""
    monkeypatch.setattr(tiktoken.load, "read_file", lambda name: Path(name).read_bytes())
    path = tmp_path / "multilingual.tiktoken"
    path.write_bytes(RANK_FILE + b"= 260\n")
    calls = [
        lambda enc: enc.encode("abc<|end|>", allowed_special="all"),
        lambda enc: enc.decode([257, 260, 261]),
        lambda enc: enc.decode_single_token_bytes(260),
        lambda enc: (enc.encode_single_token(b""), enc.n_vocab),
    ]
    results = []
    for module in (tiktoken, dropin):
        ranks = module.load.load_tiktoken_bpe(str(path))
        parts = {"mergeable_ranks": ranks, "special_tokens": {"<|end|>": len(ranks)}}
        enc = module.Encoding("whisper", pat_str=r"\S+|\s+", explicit_n_vocab=262, **parts)
        results.append([ranks, *(call(enc) for call in calls)])
    assert results[0] == results[1]


@given(st.lists(testing.texts(max_size=12).map(str.encode) | st.binary(max_size=2), max_size=4))
@example([b"ab \xff cd"])
@example([b"a\n\n \t \xff"])
def test_bytes_that_are_not_utf8_get_tiktokens_ids(cache, parts):
    data = b"".join(parts)
    ours, theirs = dropin.get_encoding("cl100k_base"), tiktoken.get_encoding("cl100k_base")
    assert ours._encode_bytes(data) == theirs._encode_bytes(data)
    if data:
        assert ours._encode_single_piece(data) == theirs._encode_single_piece(data)


@pytest.mark.parametrize("name", ["gpt2", "p50k_edit", "gpt-4", "gpt-oss-20b"])
def test_load_takes_the_name_of_an_encoding_or_a_model(cache, name):
    is_encoding = name in tiktoken.list_encoding_names()
    theirs = (tiktoken.get_encoding if is_encoding else tiktoken.encoding_for_model)(name)
    ours, text = bpecore.load(f"tiktoken://{name}"), "It's 2024<|endoftext|>  <|fim_prefix|><|end|>"
    assert ours.encode(text, allowed_special="all") == theirs.encode(text, allowed_special="all")
    assert (ours.vocab_size, ours.eos_id) == (theirs.n_vocab, theirs.eot_token)


def test_a_name_gives_what_its_file_does_and_takes_the_same_options(cache, model_path):
    options = {"pattern": "llama3", "special_tokens": ["<x>"]}
    from_file = bpecore.load(model_path("p50k_base.tiktoken"), **options)
    assert bpecore.load("tiktoken://p50k_base", **options) == from_file
    with pytest.raises(bpecore.ModelError, match="its sha256 is 94b5"):
        bpecore.load("tiktoken://p50k_base", sha256=DIGEST)
    with pytest.raises(ValueError, match=r"names none of OpenAI's models.*cl100k_base"):
        bpecore.load("tiktoken://gpt-9000")


@pytest.mark.parametrize(
    "command",
    [
        "count MODEL a.txt",
        "encode MODEL a.txt -o a.bin",
        "convert MODEL m.model",
        "edit MODEL m.model --add-token <x>",
        "compare MODEL --on a.txt",
        "train a.txt --base MODEL --vocab-size 50282 -o m.model",
        "verify MODEL a.txt",
    ],
)
def test_commands_take_such_a_name(cache, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("zqxjzqxj\n" * 9)
    for _ in ("first", "over its own output"):
        assert main(command.replace("MODEL", "tiktoken://p50k_base").split()) == 0
