"""`encode`, `decode` and the like are methods in C. Their twins are the general ones in Python."""

import inspect
import pickle
import pydoc
import sys
from array import array
from concurrent.futures import ThreadPoolExecutor

import pytest
import zoo
from hypothesis import given
from hypothesis import strategies as st

from bpecore import Token, Tokenizer

each_route = pytest.mark.parametrize("name", ["gpt2", "llama", "regex"])


each_kind = pytest.mark.parametrize("name", ["gpt2", "llama", "nfkc", "stripping", "metaspace"])

NAMES = st.sampled_from([*zoo.SPECIALS, "<unk>", "the", "\ud800"])
MARKERS = st.booleans() | NAMES
COLLECTIONS = [st.lists(NAMES, max_size=3).map(kind) for kind in (list, tuple, set, frozenset)]
ENCODING = {
    "bos": MARKERS,
    "eos": MARKERS,
    "allowed_special": st.one_of(st.just("all"), *COLLECTIONS),
    "lossless": st.booleans(),
}
DECODING = {"skip_special": st.booleans(), "skip_invalid": st.booleans()}


def outcome(method, *args, **options):
    try:
        return method(*args, **options)
    except ValueError as error:
        return type(error)


def python_calls(function):
    """The names of the Python functions that `function` enters."""
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        function()
    finally:
        sys.setprofile(None)
    return names[1:]


@each_kind
@given(data=st.data(), options=st.fixed_dictionaries({}, optional=ENCODING))
def test_encoding_equals_the_general_method(name, data, options):
    parts = st.lists(zoo.texts(name) | NAMES, max_size=4).map("".join)
    tok, text = zoo.get(name), data.draw(parts | zoo.any_bytes())
    ids = outcome(tok._encode, text, **options)
    assert outcome(tok.encode, text, **options) == outcome(tok.encode, text=text, **options) == ids
    assert outcome(tok.count, text, **options) == (len(ids) if isinstance(ids, list) else ids)
    assert outcome(tok.tokenize, text, **options) == outcome(tok._tokenize, text, **options)
    texts = [text, "", b"the", text]
    batch = outcome(tok._encode_batch, texts, **options)
    assert outcome(tok.encode_batch, texts, threads=2, **options) == batch


@each_kind
@given(data=st.data(), options=st.fixed_dictionaries({}, optional=DECODING))
def test_decoding_equals_the_general_method(name, data, options):
    tok = zoo.get(name)
    ids = data.draw(st.lists(st.integers(-2, tok.vocab_size + 2)))
    errors = data.draw(st.sampled_from(["replace", "strict", "ignore"]))
    text = outcome(tok._decode, array("i", ids), errors=errors, **options)
    assert outcome(tok.decode, ids, errors=errors, **options) == text
    assert outcome(tok.decode, ids=tuple(ids), errors=errors, **options) == text
    raw = outcome(tok._decode_bytes, array("q", ids), **options)
    assert outcome(tok.decode_bytes, ids, **options) == raw


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_the_usual_options_run_no_python_code(name):
    tok = zoo.get(name)

    def usual():
        for method in (tok.encode, tok.count):
            method("a <s>", bos=True, eos="<|end|>", allowed_special="all")
            method(b"a <s>", allowed_special={"<s>", "</s>"}, lossless=True, dropout=0.0, seed=None)
        tok.decode([300, -100], skip_special=True, skip_invalid=True, errors="ignore")
        tok.decode_bytes((300, 301))
        tok.token_to_id(tok.id_to_token(300)), tok.token_bytes(300), stream.push(300)
        list(batch), batch[-1], batch[::-1]

    stream, batch = tok.stream_decoder(stop="end"), tok.encode_batch(["a", "b"])
    tok.tokenize("a")  # which imports its type
    assert python_calls(lambda: tok.tokenize("a b c", bos=True)) == ["_token_type"]
    assert python_calls(lambda: tok.encode_batch(["a", "b"], eos=True)) == ["_batch", "__init__"]
    assert python_calls(usual) == []
    assert "_encode" in python_calls(lambda: tok.encode("a", dropout=0.5))


def test_any_number_of_special_tokens_may_be_allowed():
    names = [f"<{i}>" for i in range(40)]
    tok = zoo.get("gpt2").with_special_tokens(names)
    for count in range(30, 40):
        for allowed in (names[:count], names[:count][::-1], iter(names[:count])):
            ids = tok.encode("".join(names), allowed_special=allowed)
            assert ids == [*range(800, 800 + count), *tok.encode("".join(names[count:]))]


@each_route
def test_a_marker_may_be_any_special_token(name):
    tok, text = zoo.get(name), "the end " * 100_000
    end, options = tok.special_tokens["<|end|>"], {"bos": "</s>", "eos": "<|end|>"}
    expected = [tok.eos_id, *tok.encode("the end"), end]
    assert tok.encode("the end", **options) == expected
    tokens = tok.tokenize("the end", **options)
    assert [token.id for token in tokens] == expected
    assert (tokens[0][2:], tokens[-1][2:]) == ((0, 0), (7, 7))
    batch = tok.encode_batch(["the end", "", text], threads=2, **options)
    assert batch == [expected, [tok.eos_id, end], [tok.eos_id, *tok.encode(text), end]]


@each_route
def test_ids_with_no_token_can_be_passed_over(name):
    tok = zoo.get(name)
    first, *rest = tok.encode("the end of it")
    ids = [-100, first, tok.vocab_size, 2**32 + 5, *rest, -(2**70)]
    assert tok.decode(ids, skip_invalid=True) == "the end of it"
    assert tok.decode([False, *ids], skip_invalid=1) == tok.decode([0, first, *rest])
    with pytest.raises(ValueError, match=r"id -100 at position 0 .* \(skip_invalid=True"):
        tok.decode(ids)
    with pytest.raises(TypeError, match="position 1 is not an integer"):
        tok.decode([first, None], skip_invalid=True)


def test_errors_must_name_a_handler():
    tok = zoo.get("gpt2")
    with pytest.raises(TypeError, match="use decode_bytes"):
        tok.decode([97], errors=None)
    with pytest.raises(LookupError):
        tok.decode([97], errors="replcae")
    with pytest.raises(TypeError, match="unexpected keyword argument 'errors'"):
        tok.decode_bytes([97], errors="strict")


@each_route
def test_wrong_arguments_are_type_errors(name):
    tok = zoo.get(name)
    for method, value in ((tok.encode, "a"), (tok.decode, [300])):
        for args, options in (((), {}), ((value, True), {}), ((value,), {"bso": True}), ((3,), {})):
            with pytest.raises(TypeError):
                method(*args, **options)
    with pytest.raises(TypeError, match="multiple values for argument 'text'"):
        tok.count("a", text="b")
    with pytest.raises(TypeError):
        Tokenizer.encode("not a tokenizer", "a")


def test_help_shows_the_options_and_the_docstring():
    tok = zoo.get("gpt2")
    options = "skip_special=False, skip_invalid=False, errors='replace'"
    assert str(inspect.signature(tok.decode)) == f"(ids, *, {options})"
    assert inspect.signature(tok.count) == inspect.signature(tok.encode)
    batch = inspect.signature(tok.encode_batch).parameters
    for name, option in list(inspect.signature(tok.encode).parameters.items())[1:]:
        assert (option.kind, option.default) == (batch[name].kind, batch[name].default)
    page = pydoc.plain(pydoc.render_doc(Tokenizer))
    assert "bos=False" in page and "Return the ids of `text`." in page


@each_route
def test_a_subclass_can_override_and_call_them(name):
    class Shouting(Tokenizer):
        def encode(self, text, **options):
            return super().encode(text.upper(), **options)

    tok = Shouting(zoo.get(name).to_bytes())
    assert tok.decode(tok.encode("the end")) == "THE END"
    assert tok.encode("a", eos=True) == zoo.get(name).encode("A", eos=True)


def test_a_tokenizer_gets_its_model_once():
    tok = Tokenizer.__new__(Tokenizer)
    with pytest.raises(AttributeError):
        tok.encode("the")
    tok.__init__(zoo.get("gpt2").to_bytes())
    with pytest.raises(TypeError, match="never changes"):
        tok.__init__(zoo.get("llama").to_bytes())
    assert tok == zoo.get("gpt2") and tok.encode("the") == zoo.get("gpt2").encode("the")


@each_route
def test_bound_methods_pickle_for_a_pool(name):
    tok = zoo.get(name)
    encode, decode = pickle.loads(pickle.dumps((tok.encode, tok.decode)))
    assert encode("the end") == tok.encode("the end")
    assert decode(encode("the end")) == "the end"


def test_a_token_is_an_ordinary_named_tuple():
    tokens = zoo.get("gpt2").tokenize("of the" * 400)  # its offsets pass the table of ints
    last = tokens[-1]
    assert last == (last.id, "Ġthe", 2396, 2400) and type(last) is Token
    assert hash(last) == hash(tuple(last)) and last._replace(id=1)._asdict()["id"] == 1
    assert pickle.loads(pickle.dumps(tokens)) == tokens


def test_threads_may_share_a_batch_and_even_a_stream():
    tok = Tokenizer(zoo.get("gpt2").to_bytes())
    ids = tok.encode("the end of it " * 500)
    stream, batch = tok.stream_decoder(), tok.encode_batch(["the end", "of it"] * 200)

    def work(_):
        return "".join(map(stream.push, ids)), list(batch), tok.tokenize("the end " * 300)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == [work(0)] * 16
