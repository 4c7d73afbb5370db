"""An error must not leave a caller's buffer lent out: CPython could not collect it."""

import pytest

from bpecore import _native
from bpecore._native.block import Block, TokenUses
from bpecore._native.readers import documents_are_utf8
from bpecore._native.vocab import scan_vocab


def refuse(*_):
    raise MemoryError


@pytest.mark.parametrize(
    ("use", "failing"),
    [
        (_native.narrow, "bpecore._native.core.bytearray"),
        (lambda view: TokenUses(1).add(view), "bpecore._native.block.len"),
        (lambda view: documents_are_utf8(Block(b"", view)), "bpecore._native.readers.len"),
        (scan_vocab, "bpecore._native.vocab._copy"),
    ],
)
def test_an_error_gives_the_buffer_back(use, failing, monkeypatch):
    view = memoryview(b'{"a": 0, "aa": 1}, "merges": ["a a"]}'.ljust(64))
    monkeypatch.setattr(failing, refuse, raising=False)
    with pytest.raises(MemoryError) as caught:
        use(view)
    assert caught.tb is not None
    view.release()  # raises BufferError while the buffer is lent out
