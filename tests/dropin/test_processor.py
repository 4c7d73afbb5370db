"""`SentencePieceProcessor` and `SentencePieceNormalizer`, call by call against sentencepiece."""

import inspect
import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import sentencepiece

import bpecore
from bpecore import sentencepiece as dropin
from bpecore.model import Model
from bpecore.steps.normalization import compile_rules

TEXT = "The  ﬁrst 안녕 class <u>"
FORMS = [int, str, bytes, "numpy", "proto", "serialized_proto", "offset_mapping"]
SPAN_FORMS = FORMS[-3:]
OPTIONS = {
    "default": {"user_defined_symbols": ["<u>"], "pad_id": 3},
    "unigram": {"model_type": "unigram", "user_defined_symbols": ["<u>"], "num_threads": 1},
    "bytes": {"byte_fallback": True, "unk_id": -1, "bos_id": -1},
}


@pytest.fixture(scope="module", params=OPTIONS)
def model(request, train, prose):
    return train(
        sentencepiece, prose[:30_000].splitlines(), vocab_size=500, **OPTIONS[request.param]
    )


@pytest.fixture(scope="module")
def pair(model):
    return [spm.SentencePieceProcessor(model_proto=model) for spm in (dropin, sentencepiece)]


@pytest.mark.parametrize("name", [name for name in dropin.__all__ if name.startswith("Sentence")])
def test_the_classes_have_the_same_names(name):
    ours, theirs = (
        {method for method in dir(getattr(spm, name)) if not method.startswith("_")}
        for spm in (dropin, sentencepiece)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    "method", ["__init__", "Load", "Encode", "NBestEncode", "ParallelEncode", "Decode"]
)
def test_arguments_have_the_same_order_and_defaults(same, method):
    def arguments(spm):
        signature = inspect.signature(getattr(spm.SentencePieceProcessor, method))
        return [(p.name, p.default) for p in signature.parameters.values()]

    same(arguments)


@pytest.mark.parametrize("form", FORMS)
def test_encode_with_every_option(same, pair, form):
    names = ("add_bos", "add_eos", "reverse", "emit_unk_piece")
    inputs = [TEXT, "", TEXT.encode() + b"\xff", [TEXT, ""], [b"a", "\xe9"]]
    for text, flags in product(inputs, product([False, True], repeat=4)):
        options = dict(zip(names, flags, strict=True), input=text, return_type=form)
        lacks_bos = options["add_bos"] and pair[1].bos_id() < 0
        lacks_unk = options["emit_unk_piece"] and pair[1].unk_id() < 0 and form in (str, bytes)
        if form in SPAN_FORMS:
            error = RuntimeError if any(flags) else None
        else:
            error = ValueError if lacks_bos or lacks_unk else None
        same(lambda sp, options=options: sp.encode(**options), *pair, note=options, raises=error)


@pytest.mark.parametrize("form", [str, bytes, *SPAN_FORMS])
def test_decode_takes_every_shape(same, pair, form):
    ids, pieces = pair[1].encode(TEXT), pair[1].encode(TEXT, out_type=str)
    for value in [
        *(ids, tuple(ids), [ids, []], [[], pieces], [], [[], []], None, "", 300, "▁the", range(9)),
        *(pieces, [p.encode() for p in pieces], ["", "▁the", "x▁y", "<unk>", "<0x41>", "</s>"]),
        *(np.array(ids, kind) for kind in ("int32", "int64", "uint16")),
        *(np.array([ids, ids]), np.array(ids)[::2], np.int64(300), [np.array(ids)]),
    ]:
        same(lambda sp, value=value: sp.decode(value, form), *pair, note=value)
    for value in [-1], [500], np.array([2**40]):
        same(lambda sp, value=value: sp.decode(value, form), *pair, note=value, raises=IndexError)
    for value in np.array(ids, "float32"), [1, "a"], ["a", 1], [1.0], ["\ud800"]:
        same(lambda sp, value=value: sp.decode(value, form), *pair, note=value, raises=TypeError)


CALLS = [
    lambda sp: (len(sp), sp.vocab_size(), sp.GetPieceSize(), sp.serialized_model_proto()),
    lambda sp: (sp.unk_id(), sp.bos_id(), sp.eos_id(), sp.pad_id()),
    lambda sp: (sp["▁the"], sp["missing"], sp.PieceToId(("a", b"b", ""))),
    lambda sp: [f(range(500)) for f in (sp.IdToPiece, sp.GetScore, sp.IsByte, sp.IsUnknown)],
    lambda sp: [f(np.arange(500)) for f in (sp.is_control, sp.is_unused)],
    lambda sp: (sp.id_to_piece(np.int64(7)), sp.is_control(2)),
    lambda sp: sp.encode([]),
    lambda sp: sp.encode([TEXT], num_threads=0),
    lambda sp: sp.encode_as_offset_mapping(TEXT, return_bytes=True),
    lambda sp: sp.encode_as_offset_mapping(b"\x80\xe3\x81a\x80b", return_bytes=False),
    lambda sp: sp.decode([300, 301], "offset_mapping", return_bytes=True),
    lambda sp: [
        f(TEXT) for f in (sp.EncodeAsIds, sp.EncodeAsPieces, sp.EncodeAsNumpy, sp.Tokenize)
    ],
    lambda sp: [f([300]) for f in (sp.DecodeIds, sp.DecodeIdsAsProto, sp.detokenize)],
    lambda sp: sp.parallel_encode_as_ids(TEXT * 50, chunk_len=200, add_eos=True),
    lambda sp: sp.normalize([TEXT, b" \xff", "", "  ", b"", b" ", b"\x01"], with_offsets=True),
    lambda sp: [sp.normalize("a" * n + "ﷺ") for n in range(40)],
]


@pytest.mark.parametrize("number", range(len(CALLS)))
def test_calls(same, pair, number):
    same(CALLS[number], *pair)


MISTAKES = [
    (IndexError, lambda sp: sp.id_to_piece(-1)),
    (IndexError, lambda sp: sp.get_score([500])),
    (TypeError, lambda sp: sp.id_to_piece(1.0)),
    (TypeError, lambda sp: sp.piece_to_id(1)),
    (TypeError, lambda sp: sp.encode((TEXT,))),
    (TypeError, lambda sp: sp.encode(None)),
    (TypeError, lambda sp: sp.encode([1])),
    (TypeError, lambda sp: sp.encode(["\ud800"])),
    (TypeError, lambda sp: sp.encode([TEXT], num_threads="2")),
    (ValueError, lambda sp: sp.encode(TEXT, out_type=str, return_type=str)),
    (ValueError, lambda sp: sp.encode(TEXT, return_bytes=True)),
    (ValueError, lambda sp: sp.sample_encode_as_ids(TEXT, nbest_size=1)),
    (ValueError, lambda sp: sp.parallel_encode(TEXT)),
    (ValueError, lambda sp: sp.load()),
    (ValueError, lambda sp: sp.load("a", b"b")),
    (ValueError, lambda sp: sp.encode(TEXT, out_type="x")),
    (ValueError, lambda sp: sp.decode([1], int)),
    (ValueError, lambda sp: sp.decode([1], "numpy")),
    (ValueError, lambda sp: sp.nbest_encode(TEXT, out_type="offset_mapping")),
    (RuntimeError, lambda sp: sp.encode("\ud800")),
    (RuntimeError, lambda sp: sp.sample_encode_as_ids(TEXT, nbest_size=513)),
    (RuntimeError, lambda sp: sp.sample_encode_as_ids(TEXT, alpha=-1)),
    (RuntimeError, lambda sp: sp.sample_encode_as_ids(TEXT, alpha=float("inf"))),
    (RuntimeError, lambda sp: sp.NBestEncodeAsIds(TEXT, 513)),
    (RuntimeError, lambda sp: sp.NBestEncodeAsProto(TEXT, 2, add_eos=True)),
]


@pytest.mark.parametrize(("error", "call"), MISTAKES)
def test_mistakes(same, pair, error, call):
    same(call, *pair, raises=error)


@pytest.fixture(scope="module")
def bpe_pair(train, prose):
    model = train(sentencepiece, prose[:30_000].splitlines(), vocab_size=500, byte_fallback=True)
    return [spm.SentencePieceProcessor(model_proto=model) for spm in (dropin, sentencepiece)]


def test_bpe_has_dropout_and_no_n_best(same, bpe_pair):
    same(lambda sp: [sp.sample_encode_as_pieces(TEXT, -1, alpha) for alpha in (0, 1, 2)], *bpe_pair)
    same(lambda sp: sp.SampleEncodeAsProto([TEXT], alpha=1), *bpe_pair)
    same(lambda sp: sp.NBestEncodeAsIds(TEXT, 2), *bpe_pair, raises=RuntimeError)


def test_loading_defaults_and_pickling(same, model, tmp_path):
    path = tmp_path / "m.model"
    path.write_bytes(model)

    def run(spm):
        kind, options = spm.SentencePieceProcessor, {"out_type": str, "add_eos": True}
        made = [kind.from_file(str(path), **options), kind.from_proto(model, reverse=True), kind()]
        loaded = made[2].Load(str(path))
        made += pickle.loads(pickle.dumps(made))
        return [loaded, *(sp.encode([TEXT], thread_pool=spm.ThreadPool(2)) for sp in made)]

    assert same(run)[0] is True
    for source in ({"model_file": "missing"}, {"model_proto": b"xx"}, {"model_proto": model[:999]}):
        same(lambda spm, s=source: spm.SentencePieceProcessor(**s), raises=RuntimeError)
    same(lambda spm: spm.SentencePieceProcessor().encode("a"), raises=RuntimeError)
    assert same(lambda spm: len(spm.SentencePieceProcessor())) == 0


def test_dropout_varies_follows_the_seed_and_splits_as_often(pair, prose):
    ours, theirs = pair
    text = " ".join(prose[:20_000].split())

    def draw():
        dropin.set_random_generator_seed(7)
        return [ours.encode(text, enable_sampling=True, alpha=0.3) for _ in range(2)]

    first, second = draw()
    assert first != second
    assert draw() == [first, second]
    assert ours.decode(first) == ours.decode(ours.encode(text))
    expected = len(theirs.encode(text, enable_sampling=True, alpha=0.3))
    assert len(first) == pytest.approx(expected, rel=0.05)


def test_equal_texts_in_a_batch_drop_out_apart(pair, prose):
    first, second = pair[0].sample_encode_as_pieces([prose[:2000] + TEXT] * 2, alpha=0.3)
    assert first != second
    assert "".join(first) == "".join(second)


def test_odd_models_that_sentencepiece_loads_are_refused_by_name(model):
    plain = Model.from_bytes(model)
    rules = {"precompiled_charsmap": compile_rules({"a": "b"})}
    spec = replace(plain, normalizer_spec={}).to_bytes()
    for data, cause in [
        (replace(plain, denormalizer_spec=rules).to_bytes(), "denormalizer"),
        (replace(plain, tokens=[*plain.tokens[:-1], b"\xff"]).to_bytes(), "UTF-8"),
        (spec.removesuffix(b"\x1a\x00"), "normalizer spec"),
    ]:
        assert len(sentencepiece.SentencePieceProcessor(model_proto=data)) == 500
        with pytest.raises(RuntimeError, match=cause):
            dropin.SentencePieceProcessor(model_proto=data)


def test_what_is_not_offered_says_so():
    with pytest.raises(AttributeError, match="does not offer"):
        dropin.convert_to_flatbuffer("m.model")
    byte_model = bpecore.train(texts=["aaa"], vocab_size=257, mode="byte").to_bytes()
    with pytest.raises(RuntimeError, match=r"bpecore\.load"):
        dropin.SentencePieceProcessor(model_proto=byte_model)


@pytest.mark.parametrize(
    "source",
    [
        {"rule_name": "nmt_nfkc_cf"},
        {"rule_name": "identity"},
        {"rule_name": "nfkc", "add_dummy_prefix": False, "escape_whitespaces": False},
        {"norm_map": [("T", ""), ("s", " ")]},
        {"normalizer_spec": b"\n\x01a", "remove_extra_whitespaces": False},
    ],
)
def test_normalizer(same, source):
    def run(spm):
        normalizer = pickle.loads(pickle.dumps(spm.SentencePieceNormalizer(**source)))
        return normalizer.Normalize([TEXT, f" {TEXT} ".encode()], True), normalizer.normalize(TEXT)

    same(run)


def test_decompile(same):
    same(lambda spm: spm.SentencePieceNormalizer(norm_map=[("T", ""), ("s", " ")]).Decompile())
    same(
        lambda spm: spm.SentencePieceNormalizer(rule_name="identity").Decompile(),
        raises=RuntimeError,
    )


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ({"rule_name": ""}, ValueError),
        ({"norm_map": [("a", "a")]}, ValueError),
        ({"norm_map": [("a", "b")] * 2}, ValueError),
        ({"rule_name": "nfd"}, RuntimeError),
        ({"rule_tsv": "missing"}, RuntimeError),
        ({"model_file": "missing"}, RuntimeError),
    ],
)
def test_a_bad_source_of_rules(same, source, error):
    same(lambda spm: spm.SentencePieceNormalizer(**source), raises=error)


def test_normalizer_from_a_model(same, model):
    def run(spm):
        normalizer = spm.SentencePieceNormalizer(model_proto=model, add_dummy_prefix=False)
        return normalizer.normalize(TEXT), normalizer.serialized_model_proto()

    assert same(run)[0].startswith("The▁first")
