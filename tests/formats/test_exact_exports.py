"""Each export is refused, or gives our ids in the library that it is for, on code and on chats."""

import inspect
import json
import os
import shutil
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path
from random import Random

import folders
import hf_files as hf
import llama_tokenize
import pytest
import sentencepiece
import tokenizers
import zoo
from hypothesis import settings

import bpecore
from bpecore import ModelError

ROUNDS = settings().max_examples // 2
RUNTIMES = Path(__file__).parents[2] / "build" / "runtimes"
CODE = (inspect.getsource(textwrap) + inspect.getsource(json.decoder)).splitlines(keepends=True)
PARTS = [" ", "  ", "\n", "\n\n", "\n  ", "\t", "a  1", "12345", "~/", "heart rate variability"]
PARTS += ["<tool>", "<0x41>", "e\u0301", "é", "даНет", "हिन्दी", "中文", "🦊", "I'LL", "the"]
NEW_TOKENS = ["<tool>", "heart rate", "rate variability", "    ", "\n\n", "self.", "def"]
TEMPLATE = "{% for m in messages %}{{ m.role }}\n{{ m.content }}{{ eos_token }}\n{% endfor %}"
CLASSES = ["GPT2Tokenizer", "LlamaTokenizerFast", "Qwen2Tokenizer", "GemmaTokenizer", "Unknown"]
OPTIONS = {
    "byte": {
        "pattern": ["gpt2", "cl100k", "qwen2", "o200k", "deepseek", "digits-gpt2", "kimi", None],
        "normalization": ["NFC"],
        "special_tokens": [["<|endoftext|>"], ["<|im_start|>", "<|im_end|>"]],
        "user_defined_symbols": [["<tool>"]],
    },
    "codepoint": {
        "add_dummy_prefix": [False],
        "remove_extra_whitespaces": [True],
        "byte_fallback": [False],
        "split_by_whitespace": [False],
        "special_tokens": [["<|im_start|>", "<|im_end|>"]],
        "user_defined_symbols": [["<tool>", "\n\n"]],
    },
}
LINES = [*zoo.LINES[:200], *CODE[:300], *PARTS * 9]


def generated(random):
    if random.random() < 0.3:
        return hf.load(hf.build(random.choice(hf.FAMILIES)))
    mode = random.choice(list(OPTIONS))
    chosen = [name for name in OPTIONS[mode] if random.random() < 0.3]
    options = {name: random.choice(OPTIONS[mode][name]) for name in chosen}
    return bpecore.train(texts=LINES, vocab_size=800, mode=mode, **options)


def edited(tok, random):
    edits = [
        lambda: tok.with_tokens(random.sample(NEW_TOKENS, 2)),
        lambda: tok.with_special_tokens(["<|user|>", "<|stop|>"]).with_config(eos_token="<|stop|>"),
        lambda: tok.with_config(chat_template=TEMPLATE),
        lambda: tok.with_config(add_prefix_space=False),
        lambda: tok.with_config(tokenizer_class=random.choice(CLASSES)),
        lambda: tok.shrink(tok.vocab_size - 100),
    ]
    for edit in random.sample(edits, random.randint(0, 3)):
        with warnings.catch_warnings(action="ignore"):
            tok = edit()
    return tok


def snippet(random):
    start = random.randrange(len(CODE))
    parts = [*CODE[start : start + 8], *random.choices(PARTS, k=12)]
    random.shuffle(parts)
    return "".join(parts)


def texts_for(tok, random):
    """Code, and for a model with chat tokens or a template, code between its special tokens."""
    texts = [" " + snippet(random) + "\n  ", "".join(snippet(random) for _ in range(9))]
    roles = folders.roles(tok)
    specials = list(tok.special_tokens)
    if tok.config.get("chat_template") or set(tok.special_tokens.values()) - set(roles):
        markers = [*specials[:4], *specials[-4:], "<unk>"]
        texts.append("".join(random.choice(markers) + snippet(random) for _ in range(9)))
    return texts


def is_exported(tok, path, format):
    try:
        hf.quietly(tok.export, path, format)
    except ModelError:
        assert not path.exists()
        return False
    return True


def check_transformers(tok, scratch, random):
    if not is_exported(tok, scratch, "huggingface"):
        return False
    theirs = folders.auto(scratch)
    for text in texts_for(tok, random):
        ids = tok.encode(text, allowed_special="all")
        assert theirs.encode(text, add_special_tokens=False) == ids, (scratch, text)
    return True


def check_llama_cpp(tok, scratch, random):
    scratch.mkdir()
    if not is_exported(tok, path := scratch / "vocab.gguf", "gguf"):
        return False
    again = bpecore.load(path)
    for text in texts_for(tok, random):
        ids = tok.encode(text, allowed_special="all")
        assert llama_tokenize.served(path, text, "--no-bos") == ids, (path, text)
        assert again.encode(text, allowed_special="all") == ids
    return True


each_library = pytest.mark.parametrize(
    "check", [check_transformers, pytest.param(check_llama_cpp, marks=llama_tokenize.needed)]
)


@each_library
def test_generated_tokenizers(tmp_path, check):
    exported = 0
    for seed in range(ROUNDS):
        random = Random(seed)
        exported += check(edited(generated(random), random), tmp_path / str(seed), random)
    assert ROUNDS / 4 < exported < ROUNDS


@each_library
@pytest.mark.parametrize("name", ["smollm2", "phi-3-mini", "llama2.model"])
def test_published_tokenizers(tmp_path, family_folder, published, name, check):
    tok = published(name) if name.endswith(".model") else bpecore.load(family_folder(name))
    random = Random(name)
    is_refused = (name, check) == ("phi-3-mini", check_llama_cpp)  # its tokens have rstrip
    assert check(tok, tmp_path / "unchanged", random) != is_refused
    for round in range(ROUNDS // 25):
        check(edited(tok, random), tmp_path / str(round), random)


@each_library
@pytest.mark.parametrize("mode", OPTIONS)
def test_default_options_need_no_flag(tmp_path, mode, check):
    assert check(bpecore.train(texts=LINES, vocab_size=800, mode=mode), tmp_path / "out", Random(0))


def test_the_unknown_piece_is_matched_with_the_special_tokens(tmp_path):
    tok = bpecore.train(texts=LINES, vocab_size=800, add_dummy_prefix=False)
    ids = tok.encode("the<unk>red", allowed_special="all")
    assert ids == [*tok.encode("the"), tok.unk_id, *tok.encode("red")]
    assert list(tok.encode_batch(["the<unk>red"], allowed_special="all").ids) == ids
    tok.export(tmp_path, "huggingface")
    assert folders.auto(tmp_path).encode("the<unk>red") == ids
    assert tok.unk_id not in tok.encode("<unk>", allowed_special={"<s>"})
    assert tok.decode(tok.encode("<unk>", allowed_special="all", lossless=True)) == "<unk>"
    assert "<unk>" not in tok.special_tokens


# ---- Unigram and WordPiece ----


@pytest.mark.parametrize("name", ["unigram-json", "wordpiece", "subwords"])
def test_a_model_from_a_tokenizer_json_is_written_back(tmp_path, name):
    tok = zoo.get(name).with_special_tokens(["<|stop|>"])
    assert check_transformers(tok, tmp_path, Random(0))
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    hf.assert_same(tok, theirs, snippet(Random(0)), decoded=name != "unigram-json")
    assert list(bpecore.load(tmp_path)._model.scores) == list(tok._model.scores)


@pytest.mark.parametrize("name", ["XLMRoberta", "MBart50", "XGLM", "T5", "Albert", "DebertaV2"])
def test_the_tokens_that_a_class_implies_keep_their_roles(tmp_path, name):
    transformers = pytest.importorskip("transformers")
    defaults = inspect.signature(getattr(transformers, f"{name}Tokenizer").__init__).parameters
    roles = {key: value.default for key, value in defaults.items() if key.endswith("_token")}
    added = [(text, "special") for text in sorted({*roles.values()})]
    (tmp_path / "tokenizer.json").write_text(json.dumps(hf.build("always", added)))
    config = {"tokenizer_class": f"{name}Tokenizer"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    bpecore.load(tmp_path).export(tmp_path / "out", "huggingface")
    assert folders.auto(tmp_path / "out").special_tokens_map == roles


@pytest.mark.parametrize("repo", ["google-t5/t5-small", "google-bert/bert-base-cased"])
def test_unigram_and_wordpiece_models_of_the_hub(tmp_path, model_path, repo):
    model_path("families.tar.xz")  # a run without the published models needs no network either
    original = tokenizers.Tokenizer.from_file(hf.hub_file(repo, "tokenizer.json"))
    tok = bpecore.from_hub(repo)
    assert check_transformers(tok, tmp_path, Random(0))
    assert list(bpecore.load(tmp_path)._model.scores) == list(tok._model.scores)
    theirs, text = folders.auto(tmp_path), hf.TEXT[:20_000] + " ------- (iii)"
    pair, expected = theirs(text, "two"), original.encode(text, "two")
    assert pair["input_ids"] == expected.ids
    roles = folders.auto(Path(hf.hub_file(repo, "tokenizer.json")).parent).special_tokens_map
    assert roles.items() <= theirs.special_tokens_map.items()
    if "bert" in repo:
        assert type(theirs).__name__ == "BertTokenizer"
        assert pair["token_type_ids"] == expected.type_ids


def test_a_sentencepiece_unigram_model_needs_exact_false(tmp_path):
    tok, text = zoo.get("unigram").with_config(add_prefix_space=False), "".join(zoo.LINES[:50])
    with pytest.raises(ModelError, match=r"ties differently.*exact=False"):
        tok.export(tmp_path, "huggingface")
    with pytest.warns(UserWarning, match="ties differently"):
        tok.export(tmp_path, "huggingface", exact=False)
    ids = tok.encode(text)
    processor = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    assert processor.encode(text) == ids
    theirs = folders.auto(tmp_path).encode(text)
    assert theirs == bpecore.load(tmp_path).encode(text)
    score = lambda ids: sum(map(processor.get_score, ids))  # noqa: E731
    assert (tok.decode(theirs), score(theirs)) == (text, pytest.approx(score(ids)))


@pytest.mark.parametrize("format", ["gguf", "gpt2", "minbpe", "tiktoken"])
@pytest.mark.parametrize("name", ["unigram", "wordpiece"])
def test_a_format_that_needs_merges_says_so(tmp_path, name, format):
    with pytest.raises(ModelError, match=f"{name} model.* has no merges"):
        zoo.get(name).export(tmp_path / "out", format, exact=False)


# ---- The runtimes that `make runtimes` installs ----

IN_TRANSFORMERS = """
import json, sys
from transformers import AutoTokenizer

results = []
for folder, texts in json.load(sys.stdin):
    tok = AutoTokenizer.from_pretrained(folder)
    encoded = tok(texts, add_special_tokens=False)
    results.append([encoded["input_ids"], tok.decode(encoded["input_ids"][0]), sorted(encoded)])
print(json.dumps(results))
"""
IN_JAVASCRIPT = """
import { readFileSync } from "node:fs";
import { Tokenizer } from "@huggingface/tokenizers";

const read = (file) => JSON.parse(readFileSync(file, "utf8"));
const results = read(0).map(([folder, texts]) => {
  const config = read(`${folder}/tokenizer_config.json`);
  const tok = new Tokenizer(read(`${folder}/tokenizer.json`), config);
  return texts.map((text) => tok.encode(text, { add_special_tokens: false }).ids);
});
console.log(JSON.stringify(results));
"""


def runtime(name):
    if not (RUNTIMES / name).exists():
        pytest.skip("run `make runtimes`")
    return RUNTIMES / name


def run_on_exports(models, scratch, command, **options):
    """Export each tokenizer, and return its texts and what `command` makes of them."""
    jobs = []
    for n, tok in enumerate(models):
        tok.export(scratch / str(n), "huggingface")
        jobs.append([str(scratch / str(n)), ["Title\n\nBody , it 's", *texts_for(tok, Random(n))]])
    done = subprocess.run(command, input=json.dumps(jobs).encode(), capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return zip(models, (texts for _, texts in jobs), json.loads(done.stdout), strict=True)


def trained_models():
    chat = {"special_tokens": ["<|im_start|>", "<|im_end|>"]}
    choices = [{}, {"add_dummy_prefix": False} | chat]
    choices += [{"mode": "byte"} | chat, {"mode": "byte", "pattern": "cl100k"}]
    return [bpecore.train(texts=LINES, vocab_size=800, **options) for options in choices]


@pytest.mark.parametrize("version", ["4.44", "4.57"])
def test_older_transformers(tmp_path, version):
    environment = os.environ | {"PYTHONPATH": str(runtime(f"transformers-{version}"))}
    saved_by_5 = {"tokenizer_class": "TokenizersBackend", "extra_special_tokens": ["<s>"]}
    models = [
        *trained_models(),
        *(hf.load(hf.build(family)) for family in ("prefix", "llama3", "first", "gemma")),
        zoo.get("unigram-json"),
        hf.load(hf.build("gpt2")).with_config(**saved_by_5),
    ]
    command = [sys.executable, "-S", "-c", IN_TRANSFORMERS]
    for tok, texts, result in run_on_exports(models, tmp_path, command, env=environment):
        ids = [tok.encode(text, allowed_special="all") for text in texts]
        assert result == [
            ids,
            tok.decode(ids[0]).replace(" ⁇ ", "<unk>"),
            ["attention_mask", "input_ids"],
        ]


def test_the_javascript_runtime(tmp_path):
    folder = runtime("node_modules").parent
    command = [shutil.which("node"), "--input-type=module", "--eval", IN_JAVASCRIPT]
    for tok, texts, ids in run_on_exports(trained_models(), tmp_path, command, cwd=folder):
        assert ids == [tok.encode(text, allowed_special="all") for text in texts]
