"""Random corpora, options and models, through sentencepiece and the drop-in.

BPECORE_RANDOM_CORPORA sets the number of corpora; each is made from its own number as the seed.
"""

import os
import random
from importlib.resources import files
from pathlib import Path

import pytest
import sentencepiece
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from bpecore import sentencepiece as dropin
from bpecore.testing import check_round_trip, texts

CORPORA = int(os.environ.get("BPECORE_RANDOM_CORPORA", "100"))
SCRIPTS = [
    *(["a", "b"], list("abcde"), list("etaoinsTH"), list("0123９٣"), list(".,-'|<>")),
    *(list("あいカー中文"), list("안녕가\u1100\u1161\u11a8"), list("αβжЖ"), list("🦊\u200d🥲")),
    *(list("eé\u0301\u0323ﬁＡ™ｶﾞ"), list("\t\r\x01\x1f\0\xa0\u3000\ufeff\ufffd▁")),
    ["<s>", "</s>", "<unk>", "<pad>", "<0x41>", "<u>", "<c>"],
]
SWITCHES = """add_dummy_prefix remove_extra_whitespaces split_by_unicode_script split_by_number
    split_by_whitespace split_digits treat_whitespace_as_suffix allow_whitespace_only_pieces
    byte_fallback vocabulary_output_piece_score""".split()  # noqa: SIM905
RULES = "61\t62\n61 62\t43\n63\t\n64\t20 78 20\n20 20\t5F\n65 301\tE9\n4E2D\t2581\n"
REVERSE_RULES = "62\t61 61\n20 61\t5F\n3042\t\n"


def writer(rng):
    """Return a function that writes random lines in a few scripts, with words that recur."""
    letters = [letter for script in rng.sample(SCRIPTS, rng.randint(1, 4)) for letter in script]
    words = ["".join(rng.choices(letters, k=rng.randint(1, 7))) for _ in range(rng.randint(1, 40))]
    gaps = [" "] * rng.randint(1, 12) + ["", "  ", "     "]

    def line():
        parts = [rng.choice(words) + rng.choice(gaps) for _ in range(rng.randint(0, 8))]
        if rng.random() < 0.2:
            odd = [*rng.choice(SCRIPTS), " ", "  ", "\n", "▅"]
            parts.insert(rng.randint(0, len(parts)), rng.choice(odd))
        data = "".join(parts).encode()
        return data[:-1] if rng.random() < 0.3 else data  # which may cut a character

    return line, words


def random_options(rng, words):
    def symbols():
        return sorted(
            {rng.choice([*words, "<u>", "<c>", "<s>", "▁", "a b", ","])[:3] for _ in "ab"}
        )

    options = {name: rng.random() < 0.5 for name in SWITCHES if rng.random() < 0.5}
    rare = {
        "character_coverage": rng.choice([0.98, 0.99, 0.999, 1.0]),
        "max_sentencepiece_length": rng.choice([1, 2, 3, 5, 64]),
        "max_sentence_length": rng.choice([20, 40, 100]),
        "user_defined_symbols": symbols(),
        "control_symbols": symbols(),
        "required_chars": rng.choice(["Z", "ab語", words[0].replace("\0", "")]),
        "pretokenization_delimiter": rng.choice(["|", "a", words[0][:2]]),
        "unk_surface": rng.choice(["", "?", "▁ "]),
        "bos_piece": rng.choice(["[B]", "ab"]),
        "bos_id": rng.choice([-1, 7]),
        "eos_id": rng.choice([-1, 5, 40]),
        "pad_id": rng.choice([3, 4, 2]),
        "unk_id": rng.choice([-1, 6, 9]),
        "normalization_rule_tsv": "rules.tsv",
        "denormalization_rule_tsv": "reverse.tsv",
    }
    options |= {name: value for name, value in rare.items() if rng.random() < 0.12}
    if rng.random() < 0.15:
        options |= {"auto_character_coverage": True, "byte_fallback": True}
    if rng.random() < 0.1:
        options |= {"input_sentence_size": 101, "shuffle_input_sentence": False}
    if rng.random() < 0.08:
        options["pretokenizer"] = lambda text: [text[:3], text[3:]]
    names = ["identity"] * 4 + ["nmt_nfkc", "nmt_nfkc", "nfkc", "nfkc_cf", "nmt_nfkc_cf"]
    return options | {
        "normalization_rule_name": rng.choice(names),
        "vocab_size": rng.randint(20, rng.choice([70, 400]))
        + 256 * options.get("byte_fallback", 0),
        "hard_vocab_limit": rng.random() < 0.2,
        "num_threads": 1,
    }


def shuffled(data, rng):
    """Give a model either algorithm, random types, and random scores with ties and both zeros."""
    model = ModelProto.FromString(data)
    model.trainer_spec.model_type = rng.choice([model.trainer_spec.BPE, model.trainer_spec.UNIGRAM])
    scores = [0.0, -0.0, *(rng.uniform(-9, 9) for _ in range(rng.choice([1, 5, 500])))]
    share = rng.choice([0, 0.1, 0.4])
    for piece in model.pieces:
        piece.score = rng.choice(scores)
        if piece.type == piece.NORMAL and rng.random() < share:
            piece.type = rng.choice([piece.UNUSED, piece.UNUSED, piece.USER_DEFINED, piece.CONTROL])
    for flag in ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"):
        if rng.random() < 0.15:
            setattr(model.normalizer_spec, flag, not getattr(model.normalizer_spec, flag))
    return model.SerializeToString()


def processors(data):
    return [library.SentencePieceProcessor(model_proto=data) for library in (dropin, sentencepiece)]


def assert_same_encoding(same, pair, text):
    for form in (str, "offset_mapping", "serialized_proto"):
        same(lambda sp, form=form: sp.encode(text, out_type=form), *pair, note=text)
    same(lambda sp: (sp.normalize(text), sp.normalize(text, with_offsets=True)), *pair, note=text)
    assert_same_decoding(same, pair, same(lambda sp: sp.encode(text), *pair, note=text))
    same(lambda sp: sp.decode(sp.encode(text, out_type=str)), *pair, note=text)


def assert_same_decoding(same, pair, ids):
    for form in (str, "serialized_proto"):
        same(lambda sp, form=form: sp.decode(ids, out_type=form), *pair, note=ids)
    # A denormalizer can leave the offsets past the text's end, which both refuse.
    denormalizes = pair[0]._vocabulary.model.denormalizer_spec is not None
    same(lambda sp: sp.decode(ids, "offset_mapping"), *pair, note=ids, may_raise=denormalizes)


def random_run(rng, line, words):
    """Return the lines and the options of a training run, and write the files that it names."""
    options = random_options(rng, words)
    lines = [line() for _ in range(rng.choice([1, 5, 30, 150]))]
    if rng.random() < 0.2:
        options["input_format"] = "tsv"
        weights = [1, 2, 7, rng.choice([100, 10**7, 2**33])]
        lines = [b"%s\t%d" % (b" ".join(text.split()), rng.choice(weights)) for text in lines]
    if rng.random() < 0.5:
        return lines, options
    options["input"] = ["a.txt", "b.txt", "c.txt"]
    cuts = [0, *sorted(rng.choices(range(len(lines) + 1), k=2)), len(lines)]
    for n, name in enumerate(options["input"]):
        ending = rng.choice([b"\n", b"\r\n"])
        Path(name).write_bytes(ending.join(lines[cuts[n] : cuts[n + 1]]))
    return None, options


@pytest.mark.parametrize("seed", range(CORPORA))
def test_training_and_the_trained_model(seed, same, train, tableless, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.tsv").write_text(RULES)
    Path("reverse.tsv").write_text(REVERSE_RULES)
    rng = random.Random(seed)
    line, words = writer(rng)
    models = []

    def trained(library):
        models.append(train(library, lines, **options))
        return tableless(models[-1])

    for _ in range(20):  # both refuse about a third of the runs, which proves little
        lines, options = random_run(rng, line, words)
        same(trained, note=options, may_raise=True)
        if models:
            break
    assert models, "no run was accepted"
    # Each library reads the other's charsmap, so both layouts are tried in both.
    for data in (models[0], shuffled(models[1], rng), shuffled(models[0], rng)):
        size = same(lambda spm, d=data: len(spm.SentencePieceProcessor(None, d)), may_raise=True)
        if size is RuntimeError:
            assert data is not models[0]
            continue
        pair = processors(data)
        batch = [line() + line() for _ in range(5)]
        same(lambda sp, batch=batch: sp.encode(batch, num_threads=1), *pair, note=batch)
        for text in batch:
            assert_same_encoding(same, pair, rng.choice([text, text.decode(errors="replace")]))
            check_round_trip(pair[0]._tokenizer, text.decode(errors="replace"))
            likely = [*range(3), *pair[1].encode(text), *rng.choices(range(size), k=8)]
            assert_same_decoding(same, pair, [i % size for i in rng.choices(likely, k=8)])


MISTRAL = sorted(
    (path for path in (files("mistral_common") / "data").iterdir() if ".model" in path.name),
    key=str,
)


@pytest.mark.parametrize("name", ["llama2.model", *(path.name for path in MISTRAL)])
def test_published_models(name, same, model_path, prose):
    path = next((path for path in MISTRAL if path.name == name), None) or model_path(name)
    pair = processors(path.read_bytes())
    same(lambda sp: sp.encode(prose[:100_000].split("\n\n")), *pair)
    same(lambda sp: (sp.unk_id(), sp.bos_id(), sp.eos_id(), sp.pad_id()), *pair)

    @settings(max_examples=settings().max_examples // 2)
    @given(texts(pair[0]._tokenizer), st.lists(st.integers(0, 1100) | st.integers(0, 31_999)))
    def check(text, ids):
        assert_same_encoding(same, pair, text)
        assert_same_decoding(same, pair, ids)

    check()
