import pytest

import bpecore


@pytest.fixture(scope="session")
def small(prose):
    options = {"mode": "byte", "pattern": "gpt2", "special_tokens": ["<|endoftext|>", "<|pad|>"]}
    return bpecore.train(texts=[prose[:20_000]], vocab_size=300, **options)
