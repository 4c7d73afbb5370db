"""The configuration that travels with a tokenizer."""

from dataclasses import replace

import pytest

import bpecore
from bpecore import ModelError
from bpecore.model import Model


@pytest.fixture(scope="module", params=["byte", "codepoint"])
def tok(request, prose):
    options = {"mode": request.param, "special_tokens": ["<|a|>", "<|b|>"]}
    return bpecore.train(texts=[prose[:20_000]], vocab_size=500, **options)


def test_the_model_file_holds_the_config_and_tells_damage(tok):
    config = {"chat_template": "{{ é }}\n", "model_max_length": 10**30}
    data = replace(Model.from_bytes(tok.to_bytes()), config=config).to_bytes()
    assert Model.from_bytes(data).config == config
    assert bpecore.load(data).encode("the text") == tok.encode("the text")
    with pytest.raises(ModelError, match="config is not a JSON object"):
        Model.from_bytes(data.replace(b'{"chat', b'["chat'))
