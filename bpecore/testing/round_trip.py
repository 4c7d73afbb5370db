"""Awkward text and a round-trip check, for your own test suite.

```python
@given(bpecore.testing.texts(tok))
def test_round_trip(text):
    bpecore.testing.check_round_trip(tok, text)
```
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _native
from .._util import import_on_use
from .._util.arguments import switch, whole_number
from .._util.extras import require
from ..model import Added, Joining, Kind, Model, Prefix, Strip, alphabet, plain_patterns
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of, model_of, normalize

if TYPE_CHECKING:
    from hypothesis import strategies
else:
    import_on_use(globals(), "hypothesis.strategies")


# Each is a pool from which a run of characters is drawn.
_RUNS = (
    "ab ",  # so few letters that repeats and ties are common
    "etaoinshrdlu THE",
    " \n",
    " \t\r\n\v\f\x1c\x85\xa0\u1680\u2003\u2028\u202f\u3000▁",
    "0123456789٣९１²½Ⅷ",
    "'’sStTdDmMlLvVrReEſ",
    '.,;:!?-_/\\"()<>[]{}|#$%&*+=@^`~',
    "\0\x01\x1b\x1f\x7f\xad\u061c\u200b\u200d\u202e\ufeff\ufffd\uffff▅\ue000\U0010ffff",
    "aeoAÅéêßİıǅʰ\u0300\u0301\u0302\u0307\u0323\u0345\u20dd",
    "ﬁＡａ～ｶﾞ™㍿ﷺ…①ẛ𝐀",
    "αβΣςάΩабвгЖйё",
    "אבשָּالعربيةَّ",
    "कखषहिन्दी़สวัดี้ำ",
    "的一是中文𠮷あいがのアカー、。",
    "안녕하세요가\u1100\u1161\u11a8",
)
_PHRASES = (
    *("👩\u200d👩\u200d👧", "👍🏽", "🇯🇵", "❤\ufe0f", "1\ufe0f\u20e3", "🦊"),
    *("\r\n", "\n\n", "\n    ", " the", "don't", "I'LL", "camelCase", "3.14159", "1,000,000"),
    *("<s>", "</s>", "<unk>", "<0x41>", "<|endoftext|>", "<|"),
)


def texts(
    tokenizer: Tokenizer | None = None, *, max_size: int = 200
) -> strategies.SearchStrategy[str]:
    """Return a Hypothesis strategy for text of up to `max_size` characters that trips tokenizers.

    It mixes scripts, marks, emoji, digits, control characters and runs of whitespace, and the
    tokens and special tokens of `tokenizer`. It has no surrogates, so it is always valid UTF-8.
    """
    max_size = whole_number("max_size", max_size, 0)
    st = require("hypothesis.strategies", "verify", "generating text")
    parts = [
        st.text(st.characters(codec="utf-8"), max_size=4),
        st.sampled_from(_PHRASES),
        st.builds(str.__mul__, st.sampled_from(" \n\ta0-é中"), st.integers(1, 70)),
        *(st.text(pool, min_size=1, max_size=8) for pool in _RUNS),
    ]
    if tokenizer is not None:
        model = model_of(tokenizer)

        def spell(token_id: int) -> str:
            text = model.tokens[token_id].decode(errors="ignore")
            return text.replace("▁", " ") if model.mode == "codepoint" else text

        # Hypothesis favours small numbers, so counting from the end as well reaches rare tokens.
        # `one_of` drops a repeated strategy; these three are distinct, which triples their share.
        ids = st.integers(0, len(model.tokens) - 1)
        parts += [ids.map(spell), ids.map(lambda i: spell(~i))]
        parts.append(st.lists(ids.map(spell), max_size=4).map("".join))
        matched = (Kind.CONTROL, Kind.USER_DEFINED)
        if specials := [spell(i) for i, kind in enumerate(model.kinds) if kind in matched]:
            parts.append(st.sampled_from(specials))
    mixed = st.lists(st.one_of(parts), max_size=max_size)
    strategy: strategies.SearchStrategy[str] = mixed.map(lambda drawn: "".join(drawn)[:max_size])
    return strategy


def check_round_trip(tokenizer: Tokenizer, text: str, *, exact: bool = False) -> str | None:
    """Raise `AssertionError` unless `text` survives encoding and decoding.

    Return None if it came back unchanged. If the model itself implies the change, as by
    normalizing, return the cause instead; with `exact=True` that is a failure too.
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be str, not {type(text).__name__}")
    exact = switch("exact", exact)
    ids = tokenizer.encode(text)
    decoded = tokenizer.decode(ids)
    if decoded == text:
        return None
    cause = _implied_loss(tokenizer, text, ids, decoded)
    if exact or cause is None:
        why = f"the model implies this: {cause}" if cause else "nothing in the model explains this"
        raise AssertionError(f"{text!r} came back as {decoded!r} from the ids {ids}; {why}")
    return cause


def _implied_loss(tokenizer: Tokenizer, text: str, ids: list[int], decoded: str) -> str | None:
    """Name the setting that turns `text` into `decoded`, or return None if none does."""
    model = model_of(tokenizer)
    respaced = _moves_spaces(model)

    def bare(part: str) -> str:
        """Leave out the spaces that the model may add or drop."""
        if model.subword_prefix:  # the text's own cannot be told from the model's, so both go
            part = part.translate(dict.fromkeys(map(ord, model.subword_prefix)))
        if model.word_suffix:
            part = part.replace(model.word_suffix, " ")
            if model.word_suffix in text:  # then the text's own cannot be told from the model's
                part = part.translate(dict.fromkeys(map(ord, model.word_suffix)))
        if model.mode == "codepoint":
            part = part.replace("▁", " ")
        if respaced:
            return "".join(part.split())
        return part.lstrip(" ") if model.mode == "codepoint" else part

    repaired = _native.to_utf8(text).decode()
    causes = {"a surrogate": text != repaired}
    text = repaired
    if model.normalizers or plain_patterns(model.patterns) is None:
        formed = _after_steps(tokenizer, text)
        causes["normalization"], text = formed != text, formed
    if model.mode == "byte":
        data = text.encode()
        lost = [b for b in set(data) if not _is_piece(tokenizer, alphabet.spell(bytes([b])))]
        causes["bytes with no token"] = bool(lost)
        if Kind.UNKNOWN in model.kinds:  # it stands where those bytes were
            known = [i for i in ids if model.kinds[i] != Kind.UNKNOWN]
            decoded = tokenizer.decode(known)
        explained = bare(decoded) == bare(
            data.translate(None, bytes(lost)).decode(errors="replace")
        )
    else:
        normalized = normalize(tokenizer, text.encode()).decode()
        # An unknown token stands for characters that have no token of their own.
        stretches = _spell(model, ids)
        missing = {
            char
            for char in set(normalized)
            if not all(_is_piece(tokenizer, char + end) for end in ("", model.word_suffix))
        }
        if model.algorithm == "wordpiece" or model.subword_prefix:
            missing = set(normalized)  # whether a character is known depends on its word
        if respaced:  # an unknown token may stand for whitespace, which `bare` leaves out
            spelled = _fits([*map(bare, stretches)], bare(text), missing, least=0)
        else:
            spelled = _fits(stretches, normalized, missing, least=1)
        rewritten = bool((model.denormalizer_spec or {}).get("precompiled_charsmap"))
        expected = model.option("unk_surface").join(stretches)
        explained = spelled and (rewritten or bare(decoded) == bare(expected))
        dummy = " " if model.option("add_dummy_prefix") else ""
        suffix = model.option("treat_whitespace_as_suffix")
        plain = (text + dummy if suffix else dummy + text).replace("▁", " ")
        causes |= {
            "unknown characters": len(stretches) > 1,
            "a literal ▁": "▁" in text,
            "normalization": causes.get("normalization", False)
            or (not respaced and normalized.replace("▁", " ") != plain),
            "denormalization": rewritten,
            "the dummy suffix": bool(suffix and dummy),
            "no token for a space": not missing.isdisjoint("▁ "),
        }
    causes["spaces added or stripped"] = respaced
    return next((cause for cause, holds in causes.items() if holds and explained), None)


def _after_steps(tokenizer: Tokenizer, text: str) -> str:
    """Return what the model's normalizers and splits leave of a text, less its first prefix."""
    words = encoding_of(tokenizer).words(text.encode(), continued=True)
    parts = (word.text if word.id is None else tokenizer.token_bytes(word.id) for word in words)
    return b"".join(parts).decode(errors="replace")


def _moves_spaces(model: Model) -> bool:
    """Tell whether the model has one of Hugging Face's rules for adding and dropping spaces."""
    strips = any(flags & (Added.LSTRIP | Added.RSTRIP) for flags in model.added.values())
    marks_words = bool(model.word_suffix or model.subword_prefix) or model.joining >= Joining.SPACES
    return strips or marks_words or model.prefix != Prefix.SPEC or model.strip != Strip.SPEC


def _spell(model: Model, ids: list[int]) -> list[str]:
    """Return the text of the tokens before, between and after the unknown ones."""
    stretches = [bytearray()]
    for i in ids:
        if model.kinds[i] == Kind.UNKNOWN:
            stretches.append(bytearray())
        elif model.kinds[i] == Kind.BYTE:
            stretches[-1].append(int(model.tokens[i][3:5], 16))
        else:
            stretches[-1] += model.tokens[i]
    return [stretch.decode(errors="replace") for stretch in stretches]


def _fits(stretches: list[str], text: str, missing: set[str], least: int) -> bool:
    """Tell whether `text` is the stretches, with `least` or more missing characters between."""
    ends = {len(stretches[0])} if text.startswith(stretches[0]) else set()
    for stretch in [*filter(None, stretches[1:-1]), *stretches[1:][-1:]]:
        starts = set()
        for at in ends:
            stop = at
            while stop < len(text) and text[stop] in missing:
                stop += 1
            starts |= set(range(at + least, stop + 1))
        ends = {at + len(stretch) for at in starts if text.startswith(stretch, at)}
    return len(text) in ends


def _is_piece(tokenizer: Tokenizer, char: str) -> bool:
    found = tokenizer.token_to_id(char)
    return found is not None and model_of(tokenizer).kinds[found] in (
        Kind.NORMAL,
        Kind.USER_DEFINED,
    )
