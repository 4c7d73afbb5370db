"""How vocabularies spell what is not plain text.

A codepoint model writes a space as `▁` and a lone byte as `<0x0A>`. A byte model uses GPT-2's
alphabet, which has a printable character for each byte, so that a space reads `Ġ`.
"""

SPACE = "▁"
SPACE_BYTES = SPACE.encode()
BYTE_TOKENS = tuple(b"<0x%02X>" % byte for byte in range(256))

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


def byte_of(token: bytes) -> int:
    """Return the byte that one of `BYTE_TOKENS` stands for."""
    return int(token[3:5], 16)
