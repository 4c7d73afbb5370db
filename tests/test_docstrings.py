"""Every public name has a docstring whose examples run, and annotations that resolve."""

import doctest
import importlib
import importlib.util
import inspect
import pkgutil
import re
import typing

import pytest
from hf_files import hub_file

import bpecore

PUBLIC_MODULES = [
    "bpecore",
    "bpecore.analysis",
    "bpecore.sentencepiece",
    "bpecore.testing",
    "bpecore.tiktoken",
]


def members(owner):
    """Yield the public methods and properties that the package gives a class."""
    for base in owner.__mro__:
        if base.__module__.startswith("bpecore"):
            for name in vars(base):
                member = getattr(owner, name, None)
                is_code = inspect.isroutine(member) or isinstance(member, property)
                if (
                    is_code
                    and not name.startswith("_")
                    and name not in getattr(owner, "_fields", ())
                ):
                    yield name, member


def public_things():
    things = {}
    for module in map(importlib.import_module, filter(importlib.util.find_spec, PUBLIC_MODULES)):
        things[module.__name__] = module
        for name in module.__all__:
            thing = things[f"{module.__name__}.{name}"] = getattr(module, name)
            if inspect.isclass(thing):
                things |= {f"{module.__name__}.{name}.{n}": m for n, m in members(thing)}
    return things


def examples():
    """Find the examples of public names, wherever they are defined, and those of private ones."""
    docs = {thing.__doc__: name for name, thing in public_things().items()}
    for found in pkgutil.walk_packages(bpecore.__path__, "bpecore."):
        if not found.name.endswith("__main__"):
            module = importlib.import_module(found.name)
            for name, thing in vars(module).items():
                if inspect.isfunction(thing) and thing.__module__ == found.name:
                    docs.setdefault(thing.__doc__, f"{found.name}.{name}")
    return {name: doc for doc, name in docs.items() if doc and ">>>" in doc}


def test_every_public_name_has_a_docstring():
    assert [name for name, thing in public_things().items() if not thing.__doc__] == []


def test_the_annotations_of_public_names_resolve():
    unresolved = []
    for name, thing in public_things().items():
        parts = [thing.fget] if isinstance(thing, property) else [thing]
        if inspect.isclass(thing):
            parts.append(thing.__init__)
        try:
            for part in parts:
                typing.get_type_hints(part)
        except NameError as error:
            unresolved.append(f"{name}: {error}")
    assert unresolved == []
    assert typing.get_type_hints(bpecore.Tokenizer.heal)["return"] is bpecore.Healing


EXAMPLES = examples()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, model_path, published, tmp_path, monkeypatch):
    """An example may use the public names, `gpt2`, `llama2` and the published models' files."""
    doc = EXAMPLES[name]
    names = {public: getattr(bpecore, public) for public in bpecore.__all__}
    names |= {"bpecore": bpecore, name.rpartition(".")[2]: pkgutil.resolve_name(name)}
    code = "".join(example.source for example in doctest.DocTestParser().get_examples(doc))
    if "gpt2." in code or "(gpt2" in code:
        names["gpt2"] = published("gpt2")
    if "llama2." in code or "(llama2" in code:
        names["llama2"] = published("llama2.model")
    if "cl100k_base.tiktoken" in code:
        (tmp_path / "cl100k_base.tiktoken").write_bytes(
            model_path("cl100k_base.tiktoken").read_bytes()
        )
    for repo in re.findall(r'from_hub\("(.*?)"', code):
        hub_file(repo, "tokenizer.json")  # which skips the test if the hub is out of reach
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(doc, names, name, None, 0)
    result = doctest.DocTestRunner(verbose=False).run(test)
    assert result.attempted == len(test.examples) and not result.failed
