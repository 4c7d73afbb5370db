"""Write the tables of the normal forms and of Lowercase: make_step_tables.py Scripts.txt

Hugging Face normalizes with the data of Unicode 9. A character's normalization never changes once
it is assigned, so newer data gives the same tables if later characters are left out. The argument,
Unicode 9's Scripts.txt, tells which those are. Lowercase follows Unicode 17, as Rust does.

docs/model-format.md gives the layout, and tests/steps/test_normal_forms.py compares the result with
Hugging Face on every code point.
"""

import lzma
import re
import struct
import sys
from pathlib import Path

import unicodedata2

from bpecore import steps
from bpecore.steps.normalization import compile_rules

FOLDER = Path(steps.__file__).with_name("tables")
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # the core works these out by arithmetic
HANGUL_VOWELS_AND_TAILS = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]


def assigned(scripts: Path) -> list[str]:
    ranges = re.findall(r"(?m)^(\w+)(?:\.\.(\w+))? *;", scripts.read_text("utf-8"))
    codes = {c for low, high in ranges for c in range(int(low, 16), int(high or low, 16) + 1)}
    return [chr(code) for code in sorted(codes) if code not in HANGUL_SYLLABLES]


def compositions(chars: list[str]) -> list[tuple[int, int, int]]:
    """List each pair that composes, with what it makes."""
    found = []
    for char in chars:
        parts = unicodedata2.decomposition(char).split()
        is_canonical_pair = len(parts) == 2 and not parts[0].startswith("<")
        if is_canonical_pair and unicodedata2.normalize("NFC", char) == char:
            found.append((int(parts[0], 16), int(parts[1], 16), ord(char)))
    return sorted(found)


def normal_form_table(form: str, chars: list[str]) -> bytes:
    composes = form.endswith("C")
    pairs = compositions(chars) if composes else []
    joins_backwards = {second for _, second, _ in pairs}
    if composes:
        joins_backwards.update(HANGUL_VOWELS_AND_TAILS)
    entries: list[bytes] = []
    pool: list[int] = []
    for char in chars:
        apart = unicodedata2.normalize(form[:-1] + "D", char)
        parts = [] if apart == char else [*map(ord, apart)]
        changes = unicodedata2.normalize(form, char) != char or ord(char) in joins_backwards
        order = unicodedata2.combining(char)
        if parts or changes or order:
            entries.append(struct.pack("<IHBB", ord(char), len(pool), order, changes))
            pool += parts
    numbers = [number for pair in pairs for number in pair] + pool
    header = struct.pack("<III", len(entries), len(pairs), len(pool))
    return header + b"".join(entries) + struct.pack(f"<{len(numbers)}I", *numbers)


def lowercase(char: str) -> str:
    """Python knows the older letters. Each newer capital has a small letter of the same name."""
    if char.lower() != char or unicodedata2.category(char) != "Lu":
        return char.lower()
    if char.isupper():  # a capital with no small letter, such as those of mathematics
        return char
    return unicodedata2.lookup(unicodedata2.name(char).replace("CAPITAL", "SMALL"))


def lowercase_table() -> bytes:
    chars = map(chr, range(sys.maxunicode + 1))
    return compile_rules({char: lowercase(char) for char in chars if lowercase(char) != char})


if __name__ == "__main__":
    known = assigned(Path(sys.argv[1]))
    tables = {form: normal_form_table(form, known) for form in ("NFC", "NFD", "NFKC", "NFKD")}
    tables["Lowercase"] = lowercase_table()
    for name, table in tables.items():
        (FOLDER / f"{name.lower()}.xz").write_bytes(lzma.compress(table))
