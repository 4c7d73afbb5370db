"""An accelerated tokenizer gives what the original gives, for any call."""

import copy
import json
import pickle
import subprocess
import sys
import warnings

import folders
import hf_files as hf
import numpy as np
import pytest
import tokenizers
import transformers
from datasets.fingerprint import Hasher
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bpecore import testing
from bpecore.transformers import accelerate

# The published families with a folder that AutoTokenizer opens without the publisher's code
FAMILIES = """chinese-llama2 clip command-r deepseek falcon gemma3 gpt-oss llama2-json
    llama3.1 neox phi-2 phi-3-mini qwen3 smollm2 tortoise"""
FROM_THE_HUB = ["google-t5/t5-small", "google-bert/bert-base-uncased", "FacebookAI/roberta-base"]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "add_special_tokens": st.booleans(),
        "padding": st.sampled_from([True, False, "longest", "max_length"]),
        "truncation": st.sampled_from([True, False, "only_first"]),
        "max_length": st.sampled_from([0, 1, 2, 3, 8, 16, 16, 40]),
        "pad_to_multiple_of": st.sampled_from([None, 1, 8]),
        "padding_side": st.sampled_from(["left", "right"]),
        "return_tensors": st.sampled_from([None, "np"]),
        "return_token_type_ids": st.booleans(),
        "return_attention_mask": st.booleans(),
    },
)
RARE_OPTIONS = st.sampled_from(
    [
        *[{}] * 20,
        {"return_offsets_mapping": True},
        {"return_special_tokens_mask": True, "return_length": True},
        {"truncation": "only_second"},
        {"split_special_tokens": True},
        {"text_pair": "a pair"},
        {"text_target": "a target"},
        {"an_unknown_option": 1},
    ]
)


def quickened(tokenizer):
    with warnings.catch_warnings(action="error"):
        assert accelerate(tokenizer) is tokenizer
    return tokenizer


def small(family="gpt2", **changes):
    backend = hf.both(hf.build(family, **changes))[1]
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="</s>")


def outcome(call, tokenizer):
    """Return a call's result as plain data, or the type of its error."""
    try:
        result = call(tokenizer)
    except Exception as error:
        return type(error)
    if not isinstance(result, transformers.BatchEncoding):
        return result
    columns = [
        (name, repr(getattr(rows, "dtype", "")), plain(rows)) for name, rows in result.items()
    ]
    details = [(row.ids, row.tokens, row.offsets, row.word_ids) for row in result.encodings]
    return columns, details, result.n_sequences


def plain(rows):
    return (
        [plain(row) for row in rows] if isinstance(rows, list | tuple | np.ndarray) else int(rows)
    )


def assert_same(call, ours, theirs):
    assert outcome(call, ours) == outcome(call, theirs)


def check_generated_calls(theirs, examples):
    if theirs.pad_token is None:
        theirs.pad_token = theirs.convert_ids_to_tokens(0)
    theirs.model_max_length = 50
    ours = quickened(copy.copy(theirs))
    added = list(theirs.added_tokens_decoder)
    names = st.sampled_from(theirs.convert_ids_to_tokens(added))
    text = st.lists(testing.texts(max_size=30) | names, max_size=3).map("".join)
    any_id = st.integers(0, 400) | st.integers(0, len(theirs)) | st.sampled_from(added)

    @settings(max_examples=examples, phases=[Phase.generate])  # shrinking would take minutes
    @given(text, st.lists(text, max_size=3), OPTIONS, RARE_OPTIONS, st.lists(any_id), st.booleans())
    def check(one, batch, options, rare, ids, switch):
        for tokenizer in (ours, theirs):
            tokenizer.truncation_side = "left" if switch else "right"
        assert_same(lambda tok: tok(one), ours, theirs)
        assert_same(lambda tok: tok(one, **options | rare), ours, theirs)
        assert_same(lambda tok: tok(batch, **options | rare), ours, theirs)
        assert_same(lambda tok: (tok.encode(one), tok.tokenize(one)), ours, theirs)
        rows = [ids[:2], ids, theirs.encode(one)]
        assert_same(lambda tok: tok.decode(rows, skip_special_tokens=switch), ours, theirs)

    with warnings.catch_warnings(action="ignore"):  # of max_length without truncation
        check()


@pytest.mark.parametrize("family", FAMILIES.split())
def test_a_published_family_gives_the_same_results(family_folder, family):
    check_generated_calls(folders.auto(family_folder(family)), settings().max_examples // 4)


@pytest.mark.parametrize("repository", FROM_THE_HUB)
def test_t5_bert_and_roberta_give_the_same_results(repository):
    hf.hub_file(repository, "tokenizer.json")  # which skips the test where there is no hub
    check_generated_calls(folders.auto(repository), settings().max_examples // 2)


@pytest.mark.parametrize("family", ["gpt2", "first"])
def test_the_usual_calls_do_not_reach_the_original(family, monkeypatch):
    theirs, ours = small(family), quickened(small(family))
    calls = [
        lambda tok: dict(tok("a b<s>")),
        lambda tok: tok.encode("a b", add_special_tokens=False),
        lambda tok: dict(tok(["a b c d e", ""], padding=True, truncation=True, max_length=3)),
        lambda tok: tok(("a", "b c"), padding=True, return_tensors="np")["input_ids"].tolist(),
        lambda tok: tok.batch_decode([[300, 301, 800]], skip_special_tokens=True),
    ]
    expected = [call(theirs) for call in calls]
    monkeypatch.setattr(transformers.TokenizersBackend, "_encode_plus", None)
    monkeypatch.setattr(transformers.TokenizersBackend, "_decode", None)
    assert [call(ours) for call in calls] == expected


@pytest.mark.parametrize(
    "text", ["a\ud800", ["a", "\ud800"], [["a", "b"]], [("a", "b")], [], b"a", [b"a"], None, 5]
)
def test_odd_input_gets_the_originals_answer(text):
    assert_same(lambda tok: tok(text), quickened(small()), small())


def set_template(backend):
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s>:1 <s> $A:2 </s>:3", special_tokens=[("<s>", 800), ("</s>", 801)]
    )


def use_in_place(tok):
    tok.backend_tokenizer.pre_tokenizer.add_prefix_space = True


def renumber_the_model(tok):
    model = json.loads(tok.backend_tokenizer.to_str())["model"]
    vocab = dict(zip(model["vocab"], reversed(model["vocab"].values()), strict=True))
    tok.backend_tokenizer.model = tokenizers.models.BPE(vocab, list(map(tuple, model["merges"])))


CHANGES = {
    "model": renumber_the_model,
    "add_tokens": lambda tok: tok.add_tokens(["Hello wor"]),
    "flags": lambda tok: tok.add_tokens([tokenizers.AddedToken("<s>", lstrip=True, special=True)]),
    "template": lambda tok: set_template(tok.backend_tokenizer),
    "normalizer": lambda tok: setattr(
        tok._tokenizer, "normalizer", tokenizers.normalizers.Lowercase()
    ),
    "in place": use_in_place,
    "backend": lambda tok: setattr(tok, "_tokenizer", small("first").backend_tokenizer),
    "split": lambda tok: setattr(tok, "split_special_tokens", True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_tokenizer_is_followed(change):
    ours, theirs, text = quickened(small()), small(), "Hello world <s>"
    before, expected = ours(text), theirs(text)
    CHANGES[change](ours), CHANGES[change](theirs)
    assert theirs(text)["input_ids"] != expected["input_ids"]
    assert_same(lambda tok: tok(text), ours, theirs)
    assert_same(lambda tok: tok([text, ""], padding=True, return_token_type_ids=True), ours, theirs)
    assert before.tokens() == expected.tokens()  # an earlier result keeps its own


def test_a_change_through_a_backend_that_was_kept_is_followed():
    ours = quickened(small())
    backend, ids = ours.backend_tokenizer, ours.encode("a b")
    set_template(backend)
    assert ours.encode("a b") == [800, 800, *ids, 801]


def test_a_change_that_bpecore_cannot_run_goes_back_to_the_original():
    ours, theirs = quickened(small()), small()
    for tokenizer in (ours, theirs):
        tokenizer.backend_tokenizer.model.dropout = 1.0
    with pytest.warns(UserWarning, match="not faster.*dropout") as caught:
        for _ in range(2):
            assert_same(lambda tok: tok("the thing"), ours, theirs)
    assert len(caught) == 1


class OwnEncoding(transformers.PreTrainedTokenizerFast):
    def _encode_plus(self, text, **options):
        return super()._encode_plus(text.upper(), **options)


def word_level():
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a"))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


@pytest.mark.parametrize(
    "make",
    [
        word_level,
        transformers.ByT5Tokenizer,
        lambda: OwnEncoding(tokenizer_object=small().backend_tokenizer),
    ],
)
def test_what_bpecore_cannot_run_stays_untouched(make):
    tokenizer = make()
    kind, attributes = type(tokenizer), set(vars(tokenizer))
    with pytest.warns(UserWarning, match="not faster") as caught:
        assert accelerate(tokenizer) is tokenizer
    assert (type(tokenizer), set(vars(tokenizer)), len(caught)) == (kind, attributes, 1)


def test_hooks_that_are_not_recognised_are_left_alone(monkeypatch):
    def with_a_new_option(self, text, new_option=None):
        raise NotImplementedError

    class Newer(transformers.TokenizersBackend):
        pass

    tokenizer = Newer(tokenizer_object=small().backend_tokenizer)
    monkeypatch.setattr(transformers.TokenizersBackend, "_encode_plus", with_a_new_option)
    with pytest.warns(UserWarning, match="not faster.*hooks of transformers"):
        assert type(accelerate(tokenizer)) is Newer


def test_a_name_is_not_a_tokenizer():
    with pytest.raises(TypeError, match="what AutoTokenizer gives"):
        accelerate("openai-community/gpt2")


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))]
)
def test_a_copy_is_accelerated_too_and_so_is_a_results(clone):
    ours, theirs = quickened(quickened(small())), small()
    twin = clone(ours)
    assert type(twin) is type(ours) and isinstance(twin, type(theirs))
    assert_same(lambda tok: tok("a b<s>"), twin, theirs)
    assert clone(ours("a b")).word_ids() == theirs("a b").word_ids()


def test_it_saves_the_originals_files(tmp_path):
    small().save_pretrained(tmp_path / "theirs")
    quickened(small()).save_pretrained(tmp_path / "ours")
    assert folders.contents(tmp_path / "ours") == folders.contents(tmp_path / "theirs")


def test_datasets_caches_a_map_across_runs(tmp_path):
    small().save_pretrained(tmp_path)
    program = """if True:
        import sys, bpecore
        assert "transformers" not in sys.modules
        import datasets, transformers, bpecore.transformers
        tok = bpecore.transformers.accelerate(transformers.AutoTokenizer.from_pretrained("."))
        rows = datasets.Dataset.from_dict({"text": ["a b", "c"]})
        for _ in range(2):
            done = rows.map(lambda batch: tok(batch["text"], padding=True), batched=True)
            print(done._fingerprint)
    """
    command = [sys.executable, "-c", program]
    runs = [subprocess.check_output(command, cwd=tmp_path, text=True).split() for _ in range(2)]
    assert runs[0] == runs[1] == [runs[0][0]] * 2


@pytest.mark.parametrize("kind", ["Qwen2Tokenizer", "T5Tokenizer"])
def test_datasets_hashes_a_vocabulary_as_one_block(kind, tmp_path):
    def hashed(tokens):
        """Return how many Python calls it takes to hash a tokenizer, and the hash."""
        if kind == "T5Tokenizer":
            tables = {"vocab": [(token, -1.0) for token in ["<pad>", "</s>", "<unk>", *tokens]]}
        else:
            alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
            vocab = {token: i for i, token in enumerate(alphabet + tokens)}
            tables = {"vocab": vocab, "merges": [(token[:-1], token[-1]) for token in tokens]}
        getattr(transformers, kind)(**tables).save_pretrained(tmp_path)
        theirs = folders.auto(tmp_path)
        ours, calls = quickened(copy.copy(theirs)), []
        restored = vars(pickle.loads(pickle.dumps(ours)))
        for name in {"_vocab", "_vocab_scores", "_merges"} & vars(theirs).keys():
            assert restored[name] == vars(ours)[name] == vars(theirs)[name]
        Hasher.hash(ours)  # the first one registers the class
        sys.setprofile(lambda *event: calls.append(event[1]))
        try:
            digest = Hasher.hash(ours)
        finally:
            sys.setprofile(None)
        return calls.count("call"), digest

    few, many = hashed(["10", "11"]), hashed(list(map(str, range(10, 2000))))
    assert many[0] < few[0] + 100 and many[1] != few[1]


def test_a_tokenizer_that_is_made_from_it_is_an_ordinary_one(tmp_path):
    small().save_pretrained(tmp_path)
    ours = quickened(small())
    trained = ours.train_new_from_iterator(["abab abab"], 300, show_progress=False)
    assert type(trained) is type(type(ours).from_pretrained(tmp_path)) is type(small())
