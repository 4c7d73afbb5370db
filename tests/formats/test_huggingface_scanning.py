"""The C reader of a vocabulary and its merges, against `json` and the reader in Python."""

import json
import random

import pytest
import small_files

import bpecore
from bpecore import ModelError
from bpecore.formats import huggingface
from bpecore.formats.huggingface.parsing import ScannedMerges
from bpecore.formats.reading import parse_json

pytestmark = pytest.mark.filterwarnings("ignore")
LETTERS = 'qz\n\0"\\/é中😀▁ '
DAMAGE = [*b'"\\,:[]{} \n019.e-u', 0, 0x80, 0xC3, 0xED, 0xFF]


def outcome(parse, data):
    try:
        content = parse(data)
        if not isinstance(content.get("model"), dict):
            return content
        return huggingface.read(content).to_bytes()
    except ModelError as error:
        return str(error)


def is_scanned(data):
    try:
        return isinstance(huggingface.parse(data)["model"]["merges"], ScannedMerges)
    except (ModelError, KeyError, TypeError):
        return False


def as_written(content, **layout):
    """Spell a file with its merges right after its vocabulary, as Hugging Face does."""
    bpe = content["model"]
    content["model"] |= {name: bpe.pop(name) for name in ("vocab", "merges")}
    return json.dumps(content, **layout).encode()


def generated(rng):
    content = json.loads(json.dumps(small_files.tokenizer_json(rng.choice(["gpt2", "first"]))))
    bpe, tokens, merges = content["model"], rng.sample(LETTERS, 3), []
    for _ in range(rng.randrange(1, 12)):
        merges.append(rng.choices(tokens, k=2))
        tokens.append("".join(merges[-1]))
    for token in tokens:
        bpe["vocab"].setdefault(token, len(bpe["vocab"]))
    bpe["merges"] = merges if rng.random() < 0.6 else list(map(" ".join, merges))
    added = rng.choice(tokens)
    content["added_tokens"] = [{"id": bpe["vocab"][added], "content": added, "special": True}]
    return as_written(content, indent=rng.choice([None, 1, "\t"]), ensure_ascii=rng.random() < 0.5)


def damaged(rng, data):
    at = rng.randrange(data.rindex(b'"merges"') - 200 if rng.random() < 0.7 else 1, len(data))
    byte = bytes([rng.choice(DAMAGE)])
    rest = rng.choice([b"", data[at + 1 :], byte + data[at:], byte + data[at + 1 :]])
    return data[:at] + rest


def test_generated_and_damaged_files_read_alike():
    rng, scanned = random.Random(0), 0
    for _ in range(200):
        data = generated(rng)
        for copy in [data, *(damaged(rng, data) for _ in range(6))]:
            assert outcome(huggingface.parse, copy) == outcome(parse_json, copy), copy
            scanned += is_scanned(copy)
    assert scanned > 100


GOOD = '"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]'


@pytest.mark.parametrize(
    "members",
    [
        f'"other": {{{GOOD}}}, "model": {{"vocab": {{"c": 0}}, "merges": []}}',
        f'"model": {{{GOOD}, "vocab": {{"c": 0}}}}',
        f'"model": {{{GOOD}, "merges": []}}',
        f'"model": {{{GOOD}}}, "model": {{"vocab": {{"c": 0}}, "merges": []}}',
        '"model": {"vocab": {"a": 0, "a": 1, "aa": 2}, "merges": ["a a"]}',
        '"model": {"vocab": {"a": 1, "aa": 0}, "merges": ["a a"]}',
        '"model": {"vocab": {"a": 0, "aa": 1.0}, "merges": ["a a"]}',
        '"model": {"vocab": {"a": 0, "aa": 1}, "merges": ["a a", "a a"]}',
        '"model": {"vocab": {"a": 0, "aa": 1, "aaa": 2}, "merges": ["a a", ["aa", "a"]]}',
        '"model": {"vocab": {"a": 0, "aa": 1, "\\ud800": 2}, "merges": ["a a"]}',
        '"model": {"vocab": {"a": 0, "aa": 1, "' + "b" * 5000 + '": 2}, "merges": ["a a"]}',
    ],
    ids=lambda members: members[-50:],
)
def test_an_unusual_file_is_left_to_json(members):
    assert is_scanned(f'{{"model": {{{GOOD}}}}}'.encode())
    data = f"{{{members}}}".encode()
    assert not is_scanned(data)
    assert huggingface.parse(data) == json.loads(data)


def test_scanned_merges_serve_as_a_list():
    content = json.loads(json.dumps(small_files.tokenizer_json("gpt2")))
    data = as_written(content)
    fast, slow = (huggingface.read(parse(data)) for parse in (huggingface.parse, parse_json))
    assert isinstance(fast.merges, ScannedMerges)
    assert fast == slow
    assert (fast.merges[-1], fast.merges[1:]) == (slow.merges[-1], slow.merges[1:])
    assert bpecore.load(data).merges == slow.merges


@pytest.mark.parametrize("name", ["neox", "llama2-json", "clip"])
def test_published_files_read_alike(family_folder, name):
    data = (family_folder(name) / "tokenizer.json").read_bytes()
    assert is_scanned(data)
    assert outcome(huggingface.parse, data) == outcome(parse_json, data)
