"""Normal forms equal Hugging Face's. Run as a script, this prints `_NEWER_RANGES`."""

import unicodedata2 as newest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import normalizers

from bpecore.steps._normal_forms import _NEWER, byte_size, normalize, origins

FORMS = ("NFC", "NFD", "NFKC", "NFKD")
TRICKY = "ae \u0301\u0323\u0345\u0334\u07fd\u1100\u1161\u11a8가ｶﾞﬁ"
TRICKY += "Å㋿\u0b47\u0b3e\u0f73\U00011935\U00011930"


def theirs(form, text):
    return getattr(normalizers, form)().normalize_str(text)


def taking_part():
    """The characters that take part in normalization: those Hugging Face knows, and the rest."""
    known, newer = set(), set()
    for char in map(chr, range(0x30000)):
        if newest.combining(char) or newest.normalize("NFKD", char) != char:
            probe = f"a\u0345{char}\u0334"
            group = known if theirs("NFKD", probe) == newest.normalize("NFKD", probe) else newer
            group.update(char + newest.normalize("NFD", char))
    return known, newer - known


def test_the_ranges_part_the_newer_characters_from_the_known():
    known, newer = taking_part()
    assert len(newer) > 100
    assert all(map(_NEWER.match, newer))
    assert not any(map(_NEWER.match, known))
    text = "".join(
        f"a\u0345{char}\u0334 {newest.normalize('NFD', char)}" for char in sorted(known | newer)
    )
    for form in FORMS:
        assert normalize(form, text).split(" ") == theirs(form, text).split(" ")


@given(st.sampled_from(FORMS), st.text(TRICKY), st.sampled_from([1, 40]))
def test_mixed_text_and_its_origins(form, text, times):
    text *= times
    normal = normalize(form, text)
    assert normal == theirs(form, text)
    table = origins(form, text)
    assert len(table) == byte_size(normal) + 1
    assert table == sorted(table)
    assert (table[0], table[-1]) == (0, byte_size(text))


def test_a_long_run_of_marks():
    assert normalize("NFC", "\u0301\u0323" * 200_000) == "\u0323" * 200_000 + "\u0301" * 200_000


if __name__ == "__main__":
    known, newer = taking_part()
    ranges, last = [], None
    for char in sorted(known | newer):
        if char in newer:
            if last not in newer or ord(char) - ord(last) >= (256 if char <= "\uffff" else 4096):
                ranges.append([ord(char), 0])
            ranges[-1][1] = ord(char)
        last = char
    print(*(f"{first:X}-{last:X}" for first, last in ranges))
