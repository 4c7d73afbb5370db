"""GPT-2's byte alphabet: a printable character for each byte, so that a space reads `Ġ`."""

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = sorted(set(range(256)).difference(_VISIBLE))
_CHAR_OF = {b: b for b in _VISIBLE} | {b: 256 + i for i, b in enumerate(_HIDDEN)}
# A hidden byte's own code point is not in the alphabet: send it where Latin-1 refuses it.
_BYTE_OF = dict.fromkeys(_HIDDEN, 0xFFFD) | {char: b for b, char in _CHAR_OF.items()}


def spell(token: bytes) -> str:
    return token.decode("latin-1").translate(_CHAR_OF)


def unspell(text: str) -> bytes | None:
    """Return the bytes that `text` spells, or None if it strays from the alphabet."""
    try:
        return text.translate(_BYTE_OF).encode("latin-1")
    except UnicodeEncodeError:
        return None
