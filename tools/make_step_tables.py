"""Write the tables of the normal forms and character maps: make_step_tables.py Scripts.txt

Hugging Face normalizes with the data of Unicode 9. A character's normalization never changes once
it is assigned, so newer data gives the same tables if later characters are left out. The argument,
Unicode 9's Scripts.txt, tells which those are. Lowercase follows Unicode 17, as Rust does.
StripAccents takes its categories from Unicode 9, and BertNormalizer from Unicode 8. The automaton
that finds graphemes has the data of the installed `regex` package.

docs/internals/model-format.md gives the layout, and tests/steps/test_normal_forms.py compares the
result with Hugging Face on every code point.
"""

import lzma
import re
import struct
import sys
from pathlib import Path

import unicodedata2

from bpecore import steps
from bpecore.steps import automata
from bpecore.steps.normalization import build_charsmap

FOLDER = Path(steps.__file__).with_name("tables")
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # the core works these out by arithmetic
HANGUL_VOWELS_AND_TAILS = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]
SAME_CHARACTER = "\x01"  # in a map's replacement, it stands for the character that is replaced

# The nonspacing marks and format characters of Unicode 9 that were not so in Unicode 8
NEW_IN_UNICODE_9 = (
    "8D4..8E2 1885..1886 1DFB A8C5 1123E 11438..11446 11C30..11CB6 1E000..1E02A 1E944..1E94A"
)
PRIVATE_USE = "E000..F8FF F0000..FFFFD 100000..10FFFD"
WHITESPACE = "9..A D A0 1680 2000..200A 2028..2029 202F 205F 3000"
CHINESE = "3400..4DBF 4E00..9FFF F900..FAFF 20000..2A6DF 2A700..2B81F 2B920..2CEAF 2F800..2FA1F"


def break_class(*names: str) -> str:
    return "".join(rf"\p{{GCB={name}}}" for name in names)


# An extended grapheme cluster, as Unicode Standard Annex 29 writes it.
_CONTROLS = break_class("Control", "CR", "LF")
_L, _V, _T, _LV, _LVT = map(break_class, ("L", "V", "T", "LV", "LVT"))
_HANGUL = f"{_L}*(?:{_V}+|{_LV}{_V}*|{_LVT}){_T}*|{_L}+|{_T}+"
_FLAG = break_class("RI", "RI")
_EMOJI = rf"\p{{ExtPict}}(?:{break_class('Extend')}*\u200d\p{{ExtPict}})*"
_JOINERS = r"[\p{InCB=Extend}\p{InCB=Linker}]*"
_CONJUNCT = rf"\p{{InCB=Consonant}}(?:{_JOINERS}\p{{InCB=Linker}}{_JOINERS}\p{{InCB=Consonant}})+"
GRAPHEME = (
    rf"\r\n|[{_CONTROLS}]|{break_class('Prepend')}*"
    rf"(?:{_HANGUL}|{_FLAG}|{_EMOJI}|{_CONJUNCT}|[^{_CONTROLS}])"
    rf"[{break_class('Extend', 'ZWJ', 'SpacingMark')}]*"
)


def spelled_out(ranges: str) -> list[str]:
    """List the characters of ranges such as "41..5A 5F"."""
    found = re.findall(r"(\w+)(?:\.\.(\w+))?", ranges)
    return [chr(c) for low, high in found for c in range(int(low, 16), int(high or low, 16) + 1)]


def categories(scripts: Path) -> dict[str, str]:
    """Map each character of Unicode 9 to its general category, in the order of code points."""
    lines = re.findall(r"(?m)^([\w.]+) *;.*?# (..)", scripts.read_text("utf-8"))
    return dict(sorted((char, name) for codes, name in lines for char in spelled_out(codes)))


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


def character_maps(unicode_9: dict[str, str]) -> dict[str, dict[str, str]]:
    newer = set(spelled_out(NEW_IN_UNICODE_9))
    unicode_8 = {char: name for char, name in unicode_9.items() if char not in newer}
    controls = [char for char, name in unicode_8.items() if name in ("Cc", "Cf")]
    dropped = dict.fromkeys([*controls, *spelled_out(PRIVATE_USE), "\ufffd"], "")
    every_character = map(chr, range(sys.maxunicode + 1))
    return {
        "Lowercase": {char: lowercase(char) for char in every_character if lowercase(char) != char},
        "StripAccents": {char: "" for char, name in unicode_9.items() if name.startswith("M")},
        "BertCleanText": dropped | dict.fromkeys(spelled_out(WHITESPACE), " "),
        "BertChineseChars": dict.fromkeys(spelled_out(CHINESE), f" {SAME_CHARACTER} "),
        "BertStripAccents": {char: "" for char, name in unicode_8.items() if name == "Mn"},
    }


if __name__ == "__main__":
    unicode_9 = categories(Path(sys.argv[1]))
    known = [char for char in unicode_9 if ord(char) not in HANGUL_SYLLABLES]
    tables = {form: normal_form_table(form, known) for form in ("NFC", "NFD", "NFKC", "NFKD")}
    tables |= {name: build_charsmap(rules) for name, rules in character_maps(unicode_9).items()}
    tables["graphemes"] = automata.compile_regex(GRAPHEME)
    for name, table in tables.items():
        (FOLDER / f"{name.lower()}.xz").write_bytes(lzma.compress(table))
