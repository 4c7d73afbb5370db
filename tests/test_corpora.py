"""Ids and training against the reference libraries on whole corpora. It takes many minutes."""

import os
from pathlib import Path

import pytest
import reference

import bpecore

CORPORA = ("cjk", "multilingual", "english", "code")


@pytest.fixture(params=CORPORA)
def corpus(request):
    if not (folder := os.environ.get("BPECORE_CORPORA")):
        pytest.skip("set BPECORE_CORPORA to the folder that holds the benchmark corpora")
    return Path(folder) / f"{request.param}.txt"


def documents(path, size=4000):
    with path.open(encoding="utf-8", newline="") as file:
        return list(iter(lambda: file.read(size), ""))


def first_difference(tok, theirs, texts):
    pairs = zip(texts, tok.encode_batch(texts), strict=True)
    return next((text for text, ids in pairs if ids != theirs(text)), None)


def test_training_equals_sentencepieces(corpus):
    tok = bpecore.train([corpus], vocab_size=32_000)
    with corpus.open("rb") as lines:
        theirs = reference.train_sentencepiece(lines, vocab_size=32_000)
    loaded = reference.as_sentencepiece(tok)
    assert reference.pieces(loaded) == reference.pieces(theirs)
    assert first_difference(tok, loaded.encode, documents(corpus)[::10]) is None


@pytest.mark.parametrize("name", reference.MODELS)
def test_ids_equal_the_reference_librarys(name, corpus, published, model_path):
    theirs = reference.encoder(model_path(name))
    assert first_difference(published(name), theirs, documents(corpus)) is None
