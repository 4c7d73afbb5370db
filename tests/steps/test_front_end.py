"""The core's steps against their slow twin, on generated models and texts."""

import pickle
from dataclasses import replace
from itertools import pairwise

import front_end
import hf_files as hf
import pytest
import zoo
from hypothesis import given, settings
from hypothesis import strategies as st

import bpecore
from bpecore import ModelError, Tokenizer
from bpecore.model import Added, Behavior, Joining, Kind, Model, Prefix, Replace, Split, View
from bpecore.model.known_patterns import PATTERNS
from bpecore.tokenizer.internal import encoding_of, model_of, uses_regex_package

LOOKS_FAR = r"(?<=ab)a|\d(?=\d\d)"  # no automaton can express it
REGEXES = [r"\s+", r"\w+|[^\w\s]+", r"\d", "a*", "ab", " ?[a-z]+", "▁[^▁]*", "Ġ|Ã", r"\s+(?!\S)"]
REGEXES += [r"\A\s+|\s+\Z", r"\A(?! )", PATTERNS["gpt2"], LOOKS_FAR]
NAMES = ["<s>", "<s>>", "ab", "  ", "\t", "É", "e\u0301", "a b", "_"]
PIECES = [*NAMES, *"aabbA1122 \n,é\u0301\u0323ﬁ中▁<>", "İ", "ᄀ", "ᅡ"]
STEP_TAGS = [b"\xe2\x0d", b"\xea\x0d"]  # of the fields `normalizers` and `splits`
MANY = settings(max_examples=3 * settings().max_examples)

regexes = st.sampled_from(REGEXES)
replacements = st.builds(Replace, regexes, st.sampled_from(["", " ", "é", "ba"]))
forms = st.sampled_from(["NFC", "NFD", "NFKC", "NFKD", *front_end.CHARACTER_MAPS])
pieces = st.sampled_from([*map(str.encode, PIECES), b"\xff", b"\xe4\xb8"])
texts = st.lists(pieces, max_size=25).map(b"".join)


def may_drop_text(step):
    if isinstance(step, Replace):
        return not step.content
    return step in front_end.CHARACTER_MAPS and step != "Lowercase"


@st.composite
def models(draw):
    base = model_of(zoo.get(draw(st.sampled_from(["unsplit", "ranks", "llama", "unknown"]))))
    views = st.sampled_from([View.TEXT, View.BYTES if base.mode == "byte" else View.ESCAPED])
    splits = st.builds(Split, regexes, st.sampled_from(Behavior), st.booleans(), views)
    normalizers = draw(st.lists(forms | replacements, max_size=3))
    prefixes = list(Prefix)
    if any(map(may_drop_text, normalizers)):
        prefixes.remove(Prefix.START_IF_MISSING)  # the twin knows no offsets; see the test below
    unused = [name for name in NAMES if base.mode == "byte" or name.encode() not in base.tokens]
    flags = st.integers(0, 31).map(Added)
    added = draw(st.dictionaries(st.sampled_from(unused), flags, max_size=3))
    added = {name: flags for name, flags in added.items() if name != "<s>"}
    return replace(
        base,
        tokens=[*base.tokens, *map(str.encode, added)],
        kinds=base.kinds + bytes([Kind.USER_DEFINED] * len(added)),
        scores=[*base.scores, *[0.0] * len(added)] if base.scores else (),
        added=dict(enumerate(added.values(), len(base.tokens))),
        normalizers=normalizers,
        prefix=draw(st.sampled_from(prefixes)),
        patterns=draw(st.lists(regexes | splits | replacements, max_size=3)),
    )


def opened(model):
    return Tokenizer(model.to_bytes())


def listed(tok, data, allowed_special=()):
    words = encoding_of(tok, allowed_special=allowed_special).words(data)
    return [word.text if word.id is None else word.id for word in words]


@MANY
@given(models(), st.lists(texts, min_size=4, max_size=4), st.booleans())
def test_words_are_the_twins(model, samples, allowed):
    tok = opened(model)
    ids = tok.special_tokens.values() if allowed else ()
    for data in samples:
        assert listed(tok, data, "all" if allowed else ()) == front_end.words(model, data, ids)


@given(models(), texts)
def test_each_word_is_merged_alone(model, data):
    tok = opened(model)
    bare = replace(
        model_of(tok),
        kinds=model.kinds.replace(bytes([Kind.USER_DEFINED]), bytes([Kind.CONTROL])),
        added={},
        normalizers=(),
        patterns=(),
        prefix=Prefix.SPEC,
        normalizer_spec={**model.normalizer_spec, "add_dummy_prefix": False},
    )
    merge = opened(bare).encode
    words = front_end.words(model, data)
    ids = [i for word in words for i in ([word] if isinstance(word, int) else merge(word))]
    assert tok.encode(data) == ids
    assert tok.encode_batch([data, data]) == [ids, ids]
    assert pickle.loads(pickle.dumps(tok)).encode(data) == ids


@given(regexes | st.sampled_from(["abb|b", "a*b|a", "a??", "é+1?2"]), texts, st.integers(1, 300))
def test_kept_matches_are_the_same_without_offsets(regex, data, times):
    patterns = [",[^,]*", Split(regex, Behavior.REMOVED, invert=True)]
    subwords = [b"#" + bytes([byte]) for byte in range(256)]  # so the ids show where words start
    tok = opened(bytes_model(*subwords, subword_prefix="#", patterns=patterns))
    assert tok.encode(data * times) == [token.id for token in tok.tokenize(data * times)]


@given(models(), texts)
def test_offsets_lie_in_the_text_in_order(model, data):
    tok = opened(model)
    tokens = tok.tokenize(data, allowed_special="all")
    assert [token.id for token in tokens] == tok.encode(data, allowed_special="all")
    assert all(0 <= token.start <= token.end <= len(data) for token in tokens)
    assert all(first.end <= second.start for first, second in pairwise(tokens))


@MANY
@given(models(), st.lists(texts, min_size=5, max_size=5).map(b"".join))
def test_a_text_cut_at_any_boundary_keeps_its_ids(model, data):
    encoding = encoding_of(opened(model), allowed_special="all")
    cuts = {encoding.boundary(data, start) for start in range(len(data))} - {-1}
    whole = encoding.ids(data)
    for cut in cuts:
        rest = encoding.unfinished_ids(data[cut:], continued=True)
        assert encoding.unfinished_ids(data[:cut]) + rest == whole


@pytest.mark.parametrize(
    "steps",
    [
        {"normalizers": ["NFC"], "patterns": [PATTERNS["gpt2"]]},
        {"patterns": [r"\d+", r" ?\w+|\s+"]},
        {
            "normalizers": ["NFKC", Replace(r"\s+", " "), "Lowercase"],
            "patterns": [Split(r"\w+|[^\w\s]+", Behavior.REMOVED, invert=True)],
        },
        {"patterns": [Split(r"\p{P}", Behavior.CONTIGUOUS), PATTERNS["gpt2"]]},
    ],
    ids=range(4),
)
def test_a_long_text_is_cut_into_parts_with_the_same_words(steps, prose):
    model = replace(model_of(zoo.get("unsplit")), **steps)
    tok, data = opened(model), prose[:140_000].replace("e ", "e\u0301 ").encode()
    assert 70_000 <= encoding_of(tok).boundary(data, 70_000) < 71_000
    lines = data.splitlines(keepends=True)
    assert listed(tok, b"".join(lines[:40])) == front_end.words(model, b"".join(lines[:40]))
    # Offsets into the normalized text keep the core from cutting.
    uncut = [i for i, _, _ in encoding_of(tok).spans(data, normalized=True)]
    assert tok.encode(data) == uncut


@given(models())
def test_steps_come_back_from_the_file(model):
    again = model_of(opened(model))
    assert again.normalizers == tuple(model.normalizers)
    assert opened(again) == opened(model)


def test_a_letter_keeps_the_span_of_the_accent_that_it_loses():
    tok = opened(replace(bytes_model(), normalizers=["BertChineseChars", "NFD", "StripAccents"]))
    found = [(tok.token_bytes(t.id), t.start, t.end) for t in tok.tokenize("ệé中")]
    assert found[:3] == [(b"e", 0, 1), (b"e", 1, 2), (b" ", 2, 2)]
    assert found[-2:] == [(b"\xad", 2, 3), (b" ", 3, 3)]


def test_offsets_point_into_the_text_before_normalization():
    steps = {"normalizers": ["NFKC", "Lowercase"], "patterns": [Split(r"\s+", Behavior.REMOVED)]}
    tok = opened(replace(bytes_model(), **steps))
    found = [(tok.token_bytes(t.id), t.start, t.end) for t in tok.tokenize("ﬁN  e\u0301 ")]
    assert found == [(b"f", 0, 0), (b"i", 0, 1), (b"n", 1, 2), (b"\xc3", 4, 4), (b"\xa9", 4, 6)]


def test_the_first_prefix_needs_the_texts_own_start():
    """Hugging Face asks where the stretch began in the caller's text."""
    steps = {"normalizers": [Replace(r"\A\s+", "")], "prefix": Prefix.START_IF_MISSING}
    tok = opened(replace(bytes_model(), **steps))
    assert (listed(tok, b"a"), listed(tok, b"\na")) == ([b" a"], [b"a"])


def bytes_model(*more, **changes):
    tokens = [bytes([byte]) for byte in range(256)] + list(more)
    model = Model(mode="byte", tokens=tokens, kinds=bytes([Kind.NORMAL] * len(tokens)), merges=[])
    return replace(model, **changes)


def small_model(mode, **changes):
    tokens = [b"[UNK]", b"a", b"b", b"a</w>", b"ba</w>"]
    return Model(
        mode=mode,
        tokens=tokens,
        kinds=bytes([Kind.UNKNOWN, *[Kind.NORMAL] * 4]),
        scores=[0.0] * 5,
        merges=[(2, 3)],
        patterns=[Split(r"\s+", Behavior.REMOVED)],
        trainer_spec={"model_type": 2, "unk_surface": "[UNK]"},
        normalizer_spec=dict.fromkeys(
            ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"), False
        ),
        **changes,
    )


@pytest.mark.parametrize("mode", ["byte", "codepoint"])
def test_a_run_of_unknown_characters_ends_with_its_word(mode):
    fused = opened(small_model(mode))
    assert [token[::2] for token in fused.tokenize("xy za")] == [(0, 0), (0, 3), (1, 4)]
    assert fused.encode_batch(["xy za", "x"]) == [[0, 0, 1], [0]]
    separate = opened(small_model(mode, separate_unknowns=True, joining=Joining.SPACES))
    assert separate.decode(separate.encode("xy za")) == "[UNK] [UNK] [UNK] a"


@pytest.mark.parametrize("mode", ["byte", "codepoint"])
def test_a_word_suffix(mode):
    tok = opened(small_model(mode, word_suffix="</w>", joining=Joining.SUFFIX))
    tokens = [(t.id, t.start, t.end) for t in tok.tokenize("aba ab a")]
    assert tokens == [(1, 0, 1), (4, 1, 3), (1, 4, 5), (0, 5, 6), (3, 7, 8)]
    assert tok.encode("a" * 99 + "ba") == [1] * 99 + [4]
    assert tok.decode([1, 4, 3]) == "aba a"
    healing = tok.heal("a aba")
    assert healing[:2] == ([3], b"aba")
    assert healing.allowed == [1]  # `a</w>` would end the word too early


def test_only_a_regex_with_no_automaton_stays_with_python():
    assert not uses_regex_package(opened(bytes_model(patterns=[r" ?\w+(?!\d)"])))
    tok = opened(bytes_model(patterns=[LOOKS_FAR]))
    assert uses_regex_package(tok)
    assert listed(tok, "éaba1234".encode()) == ["éab".encode(), b"a", b"1", b"2", b"34"]
    trained = bpecore.train(texts=["1234 1234"], vocab_size=258, mode="byte", pattern=LOOKS_FAR)
    assert [trained.token_bytes(i) for i in (256, 257)] == [b"34", b"34 "]


def test_steps_that_each_lengthen_a_text_are_stopped():
    tok = opened(bytes_model(normalizers=[Replace("a", "a" * 200)] * 9))
    with pytest.raises(ValueError, match="256 times as long"):
        tok.encode("a")
    assert tok.encode("b") == [98]


@pytest.mark.parametrize(
    "changes",
    [
        {"normalizers": ["NFX"]},
        {"patterns": ["("]},
        {"patterns": ["a"] * 65},
        {"normalizers": [Replace("a", "b" * 257)]},
        {"word_suffix": "</w>"},
    ],
    ids=range(5),
)
def test_bad_steps_are_refused_on_loading(changes):
    with pytest.raises(ModelError):
        bpecore.load(bytes_model(**changes).to_bytes())


@MANY
@given(models(), st.booleans(), st.integers(0, 400), st.integers(1, 255))
def test_a_damaged_step_is_refused_or_works(model, with_tables, place, flipped):
    data = bytearray(opened(model).to_bytes() if with_tables else model.to_bytes())
    first_step = min((at for tag in STEP_TAGS if (at := data.rfind(tag)) >= 0), default=0)
    data[(first_step + place) % len(data)] ^= flipped
    try:
        tok = Tokenizer(bytes(data))
    except ModelError:
        return
    assert all(0 <= i < tok.vocab_size for i in tok.encode("ab 12"))


def test_a_published_layout_in_batches_on_threads():
    tok, lines = hf.load(hf.build("nfkc", [("<n>", "normalized")])), hf.MIXED.splitlines()
    assert list(tok.encode_batch(lines, threads=2)) == list(map(tok.encode, lines))
