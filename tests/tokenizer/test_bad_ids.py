"""Ids that have no token."""

import numpy as np
import pytest
from routes import BYTES, both_modes, drop_in, rank_file, small

import bpecore


def test_an_unassigned_id():
    data = rank_file(BYTES + [b"a" + byte for byte in BYTES[:44]])
    tok = bpecore.load(data, pattern="gpt2", special_tokens={"<x>": 305})
    assert tok.decode([305]) == "<x>"
    for decode in (tok.decode, tok.decode_bytes):
        with pytest.raises(ValueError, match="id 302 at position 1 has no token"):
            decode([5, 302])
    for look_up in (tok.stream_decoder().push, tok.id_to_token, tok.token_bytes):
        with pytest.raises(ValueError, match="id 302 has no token"):
            look_up(302)


@both_modes
@pytest.mark.parametrize("bad", [-100, 10**9, 2**32 + 5, 10**30])
def test_an_id_out_of_range(mode, bad):
    tok, ids = small(mode), [5, bad, 10**9]
    for given in (ids, np.array(ids), *([np.array(ids, "i4")] if bad < 2**31 else [])):
        for decode in (tok.decode, tok.decode_bytes):
            with pytest.raises(ValueError, match=f"id {bad} at position 1 is out of range"):
                decode(given)
    if mode == "codepoint":
        with pytest.raises((IndexError, TypeError)):  # as sentencepiece does
            drop_in(tok).decode(ids)
