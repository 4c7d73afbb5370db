"""The packed JavaScript package gives Python's results, in Node and in Chromium."""

import gzip
import json
import random
import re
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from pathlib import Path

import hf_files
import pytest
import zoo

import bpecore
from bpecore.model import Model

FILES = {"llama2": "llama2.model", "o200k": "o200k_base.tiktoken"}
FAMILIES = ["qwen3", "deepseek"]
SMALL = ["gpt2", "regex", "phrases", "stripping", "unknown", "nfkc", "metaspace"]
SMALL += ["unigram", "unigram-nfkc", "unigram-json"]
HUB = {"t5": "spiece.model", "t5-json": "tokenizer.json"}
PARTS = [
    *("Hello", " world", "  ", "\n\n", "\t", "'s", "12345", "\0", "\ufeff", "▁", "<u>", "_"),
    *(
        "中文",
        "안녕",
        "да",
        "é",
        "e\u0301",
        "🦊",
        "👩‍👩‍👧",
        "𝔘",
        "\ufdfa",
        "\ud83e",
        "\udd8a",
        "\ufffd",
    ),
]
PAGE = """<!doctype html><link rel="icon" href="data:,">
<script type="importmap">{"imports": {"bpecore": "./node_modules/bpecore/index.js"}}</script>
<script type="module">
  import { load } from "bpecore";
  import { results } from "./results.js";
  const read = async (name) => (await fetch(name)).arrayBuffer();
  window.printed = await results(load, read, location.search.slice(1)).catch(String);
</script>"""


def python_options(options):
    return {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in options.items()}


def make_texts(tok, rng, prose):
    specials = list(tok.special_tokens)[:4]
    choices = [
        {},
        {"allowedSpecial": "all", "bos": tok.bos_id is not None, "eos": tok.eos_id is not None},
        {"allowedSpecial": specials[:0:-1] * 2, "bos": specials[-1], "eos": specials[0]},
    ]
    texts = ["", "\ufeffa", "\ufdfa" * 50, prose[:20_000]]
    texts += ["".join(rng.choices(PARTS + specials, k=rng.randrange(20))) for _ in range(60)]
    return [(text, options) for text in texts for options in choices]


def make_rows(tok, rng, texts):
    """Return ids to decode: those of texts, cut anywhere, and random ones."""
    rows = [tok.encode(text, allowed_special="all")[:99] for text, _ in texts[::3]]
    rows += [row[rng.randrange(3) : -rng.randrange(1, 3)] for row in rows]
    any_ids = []
    for i in rng.sample(range(tok.vocab_size), 200):
        with suppress(ValueError):
            tok.id_to_token(i)
            any_ids.append(i)
    return [(row, {"skipSpecial": skip}) for row in [*rows, any_ids] for skip in (False, True)]


def as_json(text):
    """JSON joins the halves of a surrogate pair."""
    return json.loads(json.dumps(text))


def encoded(tok, text, **options):
    units = list(accumulate((2 if ord(char) > 0xFFFF else 1 for char in text), initial=0))
    tokens = tok.tokenize(text, **options)
    return {
        "ids": tok.encode(text, **options),
        "count": tok.count(text, **options),
        "tokens": [
            [token.id, token.text, units[token.start], units[token.end]] for token in tokens
        ],
        "found": [*(token.id for token in tokens), tok.token_to_id(text)],
        "kept": [
            as_json(tok.truncate(text, most, keep, allowed_special="all"))
            for keep in ("start", "end")
            for most in (0, 5, 40)
        ],
    }


def decoded(tok, ids, **options):
    stream, continued = tok.stream_decoder(**options), tok.stream_decoder(ids[:2], **options)
    return {
        "text": tok.decode(ids, **options),
        "bytes": list(tok.decode_bytes(ids, **options)),
        "chunks": [*map(stream.push, ids), stream.flush()],
        "continued": [*map(continued.push, ids[2:9]), continued.flush() if ids[2:] else ""],
    }


@pytest.fixture(scope="module")
def case(project, prose, request):
    """Write a model and its inputs to the project, and return Python's results for them."""

    @cache
    def write(name):
        if name in FAMILIES:
            tok = bpecore.load(request.getfixturevalue("family_folder")(name))
        elif name in HUB:
            tok = bpecore.load(hf_files.hub_file("google-t5/t5-small", HUB[name]))
        elif name in FILES:
            tok = request.getfixturevalue("published")(FILES[name])
        else:
            tok = zoo.get(name)
        rng = random.Random(name)
        texts = make_texts(tok, rng, prose)
        rows = make_rows(tok, rng, texts)
        tok.save(project / f"{name}.model", compact=name != "deepseek")
        (project / f"{name}.json").write_text(json.dumps({"texts": texts, "rows": rows}))
        return {
            "facts": [tok.vocab_size, tok.bos_id, tok.eos_id, tok.special_tokens, dict(tok.config)],
            "texts": [encoded(tok, text, **python_options(options)) for text, options in texts],
            "rows": [decoded(tok, ids, **python_options(options)) for ids, options in rows],
        }

    return write


def assert_same(printed, expected):
    assert printed.startswith("{"), printed
    found = json.loads(printed)
    assert found["facts"] == expected["facts"]
    for part in ("texts", "rows"):
        for number, (ours, pythons) in enumerate(zip(found[part], expected[part], strict=True)):
            assert ours == pythons, (part, number)


class Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.path.startswith("/vite/") and self.path.endswith(".gz"):
            self.send_header("Content-Encoding", "gzip")  # as Vite does
        super().end_headers()


@pytest.fixture(scope="module")
def page(project):
    (project / "index.html").write_text(PAGE)
    handler = partial(Handler, directory=project)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("name", [*FILES, *FAMILIES, *HUB, *SMALL])
def test_node_gives_pythons_results(name, case, node):
    expected = case(name)
    assert_same(node("print_results.js", name), expected)


@pytest.mark.parametrize("name", [*FILES, *FAMILIES, "nfkc"])
def test_chromium_gives_pythons_results(name, case, page, browser):
    expected = case(name)
    browser.open(f"{page}?{name}")
    browser.wait_for("'printed' in window")
    assert browser.console() == []
    assert_same(browser.evaluate("printed"), expected)


def test_behaviour(project, node):
    model = zoo.get("gpt2")._model
    tokens = [*model.tokens[:300], model.tokens[299], *model.tokens[301:]]
    gapped = Model(mode="byte", tokens=[b"a", b"b", b"ab"], kinds=b"\1\1\1")
    files = {
        "bytes": model,
        "duplicate": replace(model, tokens=tokens),
        "engine": bpecore.Tokenizer(replace(model, patterns=[r"(.)\1*"]).to_bytes()),
        "gapped-ranks": gapped,
        "gapped-merges": replace(gapped, merges=[(0, 1)]),
    }
    for name, content in files.items():
        (project / f"{name}.model").write_bytes(content.to_bytes())
    assert re.search(r"\bpass [1-9]", node("--expose-gc", "behaviour.js"))


def test_the_example_in_the_docs_runs(project, node, published):
    published(FILES["o200k"]).save(project / "o200k.model", compact=True)
    manual = (Path(__file__).parents[2] / "docs/guides/javascript.md").read_text("utf-8")
    example = re.search(r"(?s)```js\n(.*?)```", manual)[1]
    (project / "example.js").write_text(example, "utf-8")
    assert node("example.js").splitlines() == re.findall(r"console.log.*// (.*)", example)


@pytest.mark.parametrize("server", ["plain", "vite"])
def test_the_gzip_recipe_works_whether_or_not_the_browser_unpacks(server, project, page, browser):
    manual = (Path(__file__).parents[2] / "docs/guides/javascript.md").read_text("utf-8")
    [recipe] = [code for code in re.findall(r"(?s)```js\n(.*?)```", manual) if "gzip" in code]
    tok = zoo.get("gpt2")
    (project / server).mkdir()
    (project / server / "o200k.model.gz").write_bytes(gzip.compress(tok.to_bytes()))
    imports = PAGE.partition('<script type="module">')[0].replace("./node", "../node")
    script = f'<script type="module">{recipe}; window.printed = tok.encode("the end");</script>'
    (project / server / "index.html").write_text(imports + script)
    browser.open(f"{page}{server}/")
    browser.wait_for("'printed' in window")
    assert browser.evaluate("printed") == tok.encode("the end")


def test_the_module_is_at_most_55_kb_gzipped(project):
    size = len(gzip.compress((project / "node_modules/bpecore/bpecore.wasm").read_bytes(), 6))
    print("bytes of gzipped module:", size)
    assert size <= 55_000


def test_the_package_has_pythons_version_and_no_dependency(project):
    manifest = json.loads((project / "node_modules/bpecore/package.json").read_text())
    assert manifest["version"] == bpecore.__version__
    assert [path.name for path in (project / "node_modules").glob("[!.]*")] == ["bpecore"]
    assert (project / "node_modules/bpecore" / manifest["types"]).exists()
