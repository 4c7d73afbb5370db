"""Small trained models."""

import pytest

import bpecore


@pytest.fixture(scope="session")
def lines(prose):
    return prose[:120_000].split("\n") + ["naïve café 日本語のテキスト 🦊"] * 20 + ["ʘ rare ǂǂ"]


@pytest.fixture(scope="session", params=["codepoint", "byte"])
def trained(request, lines):
    return bpecore.train(texts=lines, vocab_size=900, mode=request.param)
