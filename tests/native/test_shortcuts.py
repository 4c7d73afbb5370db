"""`encode` and `decode` are C functions in front of Python methods, and must act as those do."""

import inspect
import pickle
import pydoc

import pytest
import zoo
from hypothesis import given
from hypothesis import strategies as st

from bpecore import Tokenizer

each_route = pytest.mark.parametrize("name", ["gpt2", "llama", "regex"])


@pytest.mark.parametrize("name", ["gpt2", "llama", "nfkc", "metaspace"])
@given(data=st.data())
def test_a_bare_call_equals_one_with_keywords(name, data):
    tok, text = zoo.get(name), data.draw(zoo.texts(name) | zoo.any_bytes())
    assert tok.encode(text) == tok.encode(text=text) == tok.encode(text, bos=False)
    ids = data.draw(st.lists(st.integers(0, tok.vocab_size - 1)))
    assert tok.decode(ids) == tok.decode(ids=ids) == tok.decode(tuple(ids), errors="replace")


@each_route
def test_wrong_arguments_are_type_errors(name):
    tok = zoo.get(name)
    for method, value in ((tok.encode, "a"), (tok.decode, [300])):
        for args, options in (((), {}), ((value, True), {}), ((value,), {"bso": True}), ((3,), {})):
            with pytest.raises(TypeError):
                method(*args, **options)
    with pytest.raises(TypeError):
        Tokenizer.encode("not a tokenizer", "a")


def test_help_shows_the_options_and_the_docstring():
    tok = zoo.get("gpt2")
    assert str(inspect.signature(tok.decode)) == "(ids, *, skip_special=False, errors='replace')"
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


@each_route
def test_bound_methods_pickle_for_a_pool(name):
    tok = zoo.get(name)
    encode, decode = pickle.loads(pickle.dumps((tok.encode, tok.decode)))
    assert encode("the end") == tok.encode("the end")
    assert decode(encode("the end")) == "the end"
