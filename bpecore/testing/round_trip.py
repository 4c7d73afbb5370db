"""Awkward text and a round-trip check, for your own test suite.

```python
@given(bpecore.testing.texts(tok))
def test_round_trip(text):
    bpecore.testing.check_round_trip(tok, text)
```
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from .. import _native
from .._util import import_on_use, require
from .._util.arguments import switch, whole_number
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
            return text.replace(alphabet.SPACE, " ") if model.mode == "codepoint" else text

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
    repaired = formed = _native.to_utf8(text).decode()
    if model.normalizers or plain_patterns(model.patterns) is None:
        formed = _after_steps(tokenizer, repaired)
    losses = _byte_losses if model.mode == "byte" else _codepoint_losses
    later = losses(tokenizer, formed, ids, decoded)
    if later is None:
        return None
    earlier = _holding({"a surrogate": text != repaired, "normalization": formed != repaired})
    causes = earlier + later + _holding({"spaces added or stripped": _moves_spaces(model)})
    return causes[0] if causes else None


def _holding(causes: dict[str, bool]) -> list[str]:
    return [cause for cause, holds in causes.items() if holds]


def _byte_losses(tokenizer: Tokenizer, text: str, ids: list[int], decoded: str) -> list[str] | None:
    """List what a byte model loses of the text after its steps, or None if more is lost."""
    model, data = model_of(tokenizer), text.encode()
    lost = bytes(b for b in set(data) if not _is_piece(tokenizer, alphabet.spell(bytes([b]))))
    if Kind.UNKNOWN in model.kinds:  # it stands where those bytes were
        decoded = tokenizer.decode([i for i in ids if model.kinds[i] != Kind.UNKNOWN])
    kept = data.translate(None, lost).decode(errors="replace")
    if _bare(model, text, decoded) != _bare(model, text, kept):
        return None
    return _holding({"bytes with no token": bool(lost)})


def _codepoint_losses(
    tokenizer: Tokenizer, text: str, ids: list[int], decoded: str
) -> list[str] | None:
    """Do the same for a codepoint model: its tokens must spell the text, and decode as spelled."""
    model = model_of(tokenizer)
    bare, moves_spaces = partial(_bare, model, text), _moves_spaces(model)
    normalized = normalize(tokenizer, text.encode()).decode()
    stretches, missing = _spell(model, ids), _maybe_unknown(tokenizer, normalized)
    if moves_spaces:  # an unknown token may stand for whitespace, which `bare` leaves out
        is_spelled = _fits([*map(bare, stretches)], bare(text), missing, least=0)
    else:
        is_spelled = _fits(stretches, normalized, missing, least=1)
    is_rewritten = bool((model.denormalizer_spec or {}).get("precompiled_charsmap"))
    is_decoded = is_rewritten or bare(decoded) == bare(model.option("unk_surface").join(stretches))
    if not (is_spelled and is_decoded):
        return None
    dummy = " " if model.option("add_dummy_prefix") else ""
    is_suffix = model.option("treat_whitespace_as_suffix")
    with_dummy = text + dummy if is_suffix else dummy + text
    is_unchanged = moves_spaces or normalized.replace(alphabet.SPACE, " ") == with_dummy.replace(
        alphabet.SPACE, " "
    )
    return _holding(
        {
            "normalization": not is_unchanged,
            "unknown characters": len(stretches) > 1,
            "a literal ▁": alphabet.SPACE in text,
            "denormalization": is_rewritten,
            "the dummy suffix": bool(is_suffix and dummy),
            "no token for a space": not missing.isdisjoint("▁ ") and not model.subword_prefix,
        }
    )


def _maybe_unknown(tokenizer: Tokenizer, text: str) -> set[str]:
    """Return the characters of `text` that an unknown token may stand for."""
    model = model_of(tokenizer)
    if model.algorithm == "wordpiece" or model.subword_prefix:
        return set(text)  # whether a character is known depends on its word
    ends = ("", model.word_suffix)
    missing = {c for c in set(text) if not all(_is_piece(tokenizer, c + end) for end in ends)}
    if model.double_scores and Kind.UNKNOWN in model.kinds:  # Hugging Face's also matches its text
        spelling = model.tokens[model.kinds.index(Kind.UNKNOWN)].decode()
        missing.update(spelling if spelling in text else "")
    return missing


def _bare(model: Model, text: str, part: str) -> str:
    """Leave out of `part` the spaces and word marks that the model may add to `text` or drop."""
    if model.subword_prefix:  # the text's own cannot be told from the model's, so both go
        part = part.translate(dict.fromkeys(map(ord, model.subword_prefix)))
    if model.word_suffix:
        part = part.replace(model.word_suffix, " ")
        if model.word_suffix in text:  # and the same holds here
            part = part.translate(dict.fromkeys(map(ord, model.word_suffix)))
    if model.mode == "codepoint":
        part = part.replace(alphabet.SPACE, " ")
    if _moves_spaces(model):
        return "".join(part.split())
    return part.lstrip(" ") if model.mode == "codepoint" else part


def _after_steps(tokenizer: Tokenizer, text: str) -> str:
    """Return what the model's normalizers and splits leave of a text, less its first prefix."""
    words = encoding_of(tokenizer).words(text.encode(), continued=True)
    parts = (word.text if word.id is None else tokenizer.token_bytes(word.id) for word in words)
    return b"".join(parts).decode(errors="replace")


def _moves_spaces(model: Model) -> bool:
    """Tell whether the model has one of Hugging Face's rules for adding and dropping spaces."""
    strips = any(flags & (Added.LSTRIP | Added.RSTRIP) for flags in set(model.added.values()))
    marks_words = bool(model.word_suffix or model.subword_prefix) or model.joining >= Joining.SPACES
    return strips or marks_words or model.prefix != Prefix.SPEC or model.strip != Strip.SPEC


def _spell(model: Model, ids: list[int]) -> list[str]:
    """Return the text of the tokens before, between and after the unknown ones."""
    stretches = [bytearray()]
    for i in ids:
        if model.kinds[i] == Kind.UNKNOWN:
            stretches.append(bytearray())
        elif model.kinds[i] == Kind.BYTE:
            stretches[-1].append(alphabet.byte_of(model.tokens[i]))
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
