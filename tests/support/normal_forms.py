"""The slow twin of csrc/core/text/forms.c: normal forms with Hugging Face's data, of Unicode 9.

A character's normalization never changes once it is assigned. So any newer data gives the same
result, provided that the characters added since are left alone and nothing moves across them.
"""

import re
import unicodedata

# Ranges in which only characters from Unicode 10 to 18 take part in normalization.
_NEWER_RANGES = """
    558-558 58B-58C 5C8-5C9 7FD-7FD 897-8D3 9FE-9FE C3C-C3C D3B-D3C EBA-EBA 1715-1715 1ABF-1AF0
    1DF6-1DFA 209D-209F 32FF-32FF A7F1-A7F4 A82C-A82C AB69-AB69 105C9-107BF 10D24-10F85 11070-11070
    1133B-1133B 11382-113D0 1145E-1145E 11839-11A99 11D42-11F42 1611E-1612F 16D63-16FF1 1B123-1B126
    1CCD6-1D128 1D250-1D281 1D6A6-1D6A6 1DF95-1DFFF 1E030-1E6F5 1F16C-1F16C 1FBF0-1FBF9
"""
_NEWER = re.compile(
    "([" + re.sub(r"\s*(\w+)\s*", lambda number: chr(int(number[1], 16)), _NEWER_RANGES) + "]+)"
)


def normalize(form, text):
    parts = _NEWER.split(text)
    parts[::2] = [unicodedata.normalize(form, part) for part in parts[::2]]
    return "".join(parts)
