"""Very long words, runs and batches. The benchmarks show how their time grows."""

import numpy as np
import pytest
import reference
import zoo
from routes import both_modes, encode, measures_memory, run_python, small, train


@both_modes
@pytest.mark.parametrize("unit", ["q", " ", "\n", "-", "12", "中文"], ids=repr)
def test_one_run_of_a_million_characters(mode, unit):
    tok, text = small(mode), unit * (10**6 // len(unit)) + "x"
    assert tok.decode(encode(tok, text)) == text


@both_modes
def test_one_word_of_ten_million_letters(mode):
    tok = train(mode, texts=["q" * 8], **{"add_dummy_prefix": False} if mode == "codepoint" else {})
    eight, one = map(tok.token_to_id, ["q" * 8, "q"])
    assert tok.encode("q" * (10**7 + 1)) == [eight] * (10**7 // 8) + [one]


@both_modes
def test_a_million_tiny_documents(mode):
    tok = small(mode)
    batch, ids = tok.encode_batch(["", "a"] * 500_000, threads=2), tok.encode("a")
    assert batch.ids.tolist() == ids * 500_000
    assert np.diff(batch.offsets).tolist() == [0, len(ids)] * 500_000


@pytest.mark.parametrize("name", ["llama2.model", "gpt2", "o200k_base.tiktoken"])
def test_a_long_run_has_exact_ids(name, published, model_path):
    for text in ("q" * 10**5, " " * 5000 + "x"):
        assert encode(published(name), text) == reference.encoder(model_path(name))(text)


@pytest.mark.parametrize("name", ["regex", "nfc", "metaspace"])
def test_a_long_run_of_spaces_through_steps(name):
    tok, text = zoo.get(name), "x" + " " * 10**5 + "x"
    assert tok.decode(tok.encode(text)) == text


@measures_memory
@both_modes
def test_memory_levels_off_on_distinct_long_strings(mode, tmp_path):
    small(mode).save(tmp_path / "m")
    code = """
tok = bpecore.load(sys.argv[1])
letters = bytes(97 + b % 26 for b in range(256))
for _ in range(4):
    for _ in range(500):
        tok.encode(random.randbytes(10_000).translate(letters))
    print(megabytes())
"""
    _, early, _, late = map(int, run_python(code, tmp_path / "m"))
    assert late <= early + 4 and late < 80
