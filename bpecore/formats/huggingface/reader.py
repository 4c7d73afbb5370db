"""Reading a tokenizer.json's vocabulary, merges and added tokens. `steps` reads the rest.

The part for each algorithm gives a `Model` with no steps, and the added tokens by id.
"""

from __future__ import annotations

import codecs
from collections.abc import Callable, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import chain, product, repeat
from operator import itemgetter, neg
from typing import Any

from ..._util.warning import warn
from ...errors import ModelError
from ...model import Added, Kind, Model, Prefix, usual_markers
from ...model.alphabet import BYTE_TOKENS, SPACE, spell, unspell
from ...model.tokens import ids_of_kind, special_tokens
from ..reading import added_flags, by_id, check_id, codepoint_model, decode, encode, field, kinds_of
from . import steps
from .parsing import ScannedMerges, as_version_1, is_unigram, read_unigram_vocab
from .steps import Preparation

_ALPHABET = spell(bytes(range(256)))
# A codec's table is five times as fast as `str.translate`, but must map NUL to NUL.
_UNSPELL = codecs.charmap_build("\0" + _ALPHABET[1:])
# No text has these bytes, so DeepSeek Coder could give their spellings to added tokens.
_NOT_IN_UTF8 = spell(bytes([0xC0, 0xC1, *range(0xF5, 0x100)]))
_MOST_CUTS = 1024  # of an added token, to keep a huge one from taking quadratic time
_Added = dict[int, tuple[str, Added]]
_Merges = Sequence[tuple[int, int]]


def read(content: dict[str, Any]) -> Model:
    content = as_version_1(content)
    read_tokens, plan = _reader_of(content["model"]), steps.preparation(content)
    if plan.byte_level and read_tokens is not _read_bpe:
        name = "Unigram" if read_tokens is _read_unigram else "WordPiece"
        raise ModelError(f"a {name} model with a ByteLevel pre-tokenizer is not supported")
    model, added = read_tokens(content, plan)
    joining, strip = steps.decoding(content, plan, model)
    model = replace(
        model,
        normalizers=tuple(plan.normalizers),
        prefix=plan.prefix,
        patterns=tuple(plan.patterns),
        joining=joining,
        strip=strip,
        added={
            i: flags
            for i, (_, flags) in added.items()
            if (flags, model.kinds[i]) != (Added.SPECIAL, Kind.CONTROL)
        },
    )
    before, after = steps.template_markers(content)
    usual_bos, usual_eos = usual_markers(special_tokens(model))
    settings = {
        key: field(content, key, dict, None) for key in ("post_processor", "truncation", "padding")
    }
    settings |= {"id_before": before, "id_after": after}
    if (last := len(content["model"]["vocab"]) - 1) in added:
        settings["last_in_vocab"] = last
    return replace(
        model,
        bos_id=usual_bos if before is None else before,
        eos_id=usual_eos if after is None else after,
        export_settings={key: value for key, value in settings.items() if value is not None},
    )


def _reader_of(model: dict[str, Any]) -> Callable[..., tuple[Model, _Added]]:
    """Older files do not state their model's type, so its fields have to tell."""
    if is_unigram(model):
        return _read_unigram
    untyped = "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"
    kind = field(model, "type", str, "BPE" if "merges" in model else untyped)
    if kind == "Unigram":
        raise ModelError("a Unigram model's vocab must be a list of tokens with their scores")
    if kind not in ("BPE", "WordPiece"):
        raise ModelError(
            f"this is a {kind!r:.40} model, which bpecore does not run: it runs BPE, Unigram and "
            "WordPiece"
        )
    return _read_bpe if kind == "BPE" else _read_wordpiece


# ---- Added tokens ----


def _added_tokens(
    content: dict[str, Any], vocab: dict[str, int], names: list[str], plan: Preparation
) -> _Added:
    """Number the added tokens as Hugging Face does, and enter the new ones in `names`."""
    added: _Added = {}
    new: dict[str, int] = {}
    vocab_size = len(content["model"]["vocab"])
    for entry in field(content, "added_tokens", list, []):
        name, stated = field(entry, "content", str), check_id(field(entry, "id", int))
        if not name:
            continue
        i = vocab[name] if name in vocab else new.setdefault(name, vocab_size + len(new))
        names += [""] * (check_id(i) + 1 - len(names))
        if names[i] not in ("", name):
            raise ModelError(f"duplicate id {i}: for {names[i]!r:.60} and the added {name!r:.60}")
        if i != stated:
            warn(
                f"the file gives the added token {name!r:.60} id {stated}, but Hugging Face "
                f"numbers it {i}, and so does bpecore"
            )
        names[i], added[i] = name, (name, added_flags(entry))
    _clear_idle_normalized(added, plan)
    return added


def _clear_idle_normalized(added: _Added, plan: Preparation) -> None:
    """Drop the NORMALIZED flags if one pass over the raw text finds the same tokens as two.

    Hugging Face seeks the `early` tokens in the raw text, and then the `late` ones, which have the
    flag, in the normalized text between them. One pass is faster.
    """
    late = {name for name, flags in added.values() if Added.NORMALIZED in flags}
    early = {name for name, _ in added.values()} - late
    spaced = [name for name in late if " " in name or SPACE in name]
    # A `Model` escapes spaces before it matches such tokens, unless Metaspace adds the prefix.
    escapes_first = plan.prefix in (Prefix.SPEC, Prefix.EVERY)
    if spaced and plan.escaped_by and escapes_first != (plan.escaped_by == "Replace"):
        raise ModelError(
            f"the added token {spaced[0]!r:.60} holds a space and is matched after normalizing, "
            'which is not supported with these steps: set its "normalized" to false'
        )
    if plan.normalizers or plan.prefix == Prefix.EVERY or (spaced and plan.escaped_by == "Replace"):
        return  # the two passes see different text
    if late and early:
        if any(flags & Added.SINGLE_WORD for _, flags in added.values()):
            return  # an early token ends a word for the second pass
        if any(name != name.strip() for name in late | early):
            return  # another token may strip this one's whitespace
        firsts, sizes = {name[0] for name in early}, set(map(len, early))
        if any(firsts & set(name[1:]) or early & {name[:n] for n in sizes} for name in late):
            return  # an early token may start inside a late one, and would win
    for i, (name, flags) in added.items():
        if name in late:
            added[i] = name, flags & ~Added.NORMALIZED


def _added_kind(merging: bool, flags: Added) -> Kind:
    if merging:
        return Kind.NORMAL
    return Kind.CONTROL if Added.SPECIAL in flags else Kind.USER_DEFINED


# ---- What the models of characters share ----


def _codepoint_tokens(
    names: list[str], added: _Added, merging: set[int], plan: Preparation
) -> tuple[list[bytes], bytearray]:
    if not all(names):
        raise ModelError(
            f"id {names.index('')} has no token, which only a byte model may have: give that id "
            'a placeholder in the vocab, such as "<unused>"'
        )
    try:
        tokens = list(map(str.encode, names))
    except UnicodeEncodeError:
        tokens = list(map(encode, names))  # for its message
    kinds = kinds_of(tokens)
    for i, (name, flags) in added.items():
        kinds[i] = _added_kind(i in merging, flags)
        if (
            Added.NORMALIZED in flags
            and kinds[i] == Kind.USER_DEFINED
            and plan.prefix == Prefix.EVERY
        ):
            tokens[i] = encode(SPACE + name)  # it takes the space before it, so it decodes with one
    return tokens, kinds


def _mark_byte_tokens(vocab: dict[str, int], kinds: bytearray) -> None:
    """Mark the tokens that byte fallback uses.

    An ASCII character with a token of its own never falls back, so its byte token may be missing:
    Gemma 1 and 2 have a real tab in the place of <0x09>.
    """
    for byte, token in enumerate(BYTE_TOKENS):
        name, char = token.decode(), chr(byte)
        if name in vocab:
            kinds[vocab[name]] = Kind.BYTE
        elif not (char.isascii() and char in vocab and kinds[vocab[char]] == Kind.NORMAL):
            raise ModelError(
                f"the model has byte_fallback but no token {name}, so it cannot spell every "
                "text: add that token to its vocabulary"
            )


def _model(tokens: list[bytes], kinds: bytearray, plan: Preparation, **fields: Any) -> Model:
    has_prefix, escapes = plan.prefix != Prefix.SPEC, bool(plan.escaped_by)
    return codepoint_model(tokens, kinds, has_prefix=has_prefix, escapes=escapes, **fields)


# ---- Unigram and WordPiece ----


def _read_unigram(content: dict[str, Any], plan: Preparation) -> tuple[Model, _Added]:
    names, scores, unknown = read_unigram_vocab(content["model"])
    size = len(names)
    vocab = dict(zip(names, range(size), strict=True))  # of two equal tokens, the last is used
    added = _added_tokens(content, vocab, names, plan)
    ordinary = {i for i, (_, flags) in added.items() if i < size and not flags & Added.SPECIAL}
    tokens, kinds = _codepoint_tokens(names, added, ordinary, plan)
    if len(vocab) < size:
        for i in set(range(size)).difference(vocab.values()):
            kinds[i] = Kind.UNUSED
    kinds[unknown] = Kind.UNKNOWN
    if field(content["model"], "byte_fallback", bool, False):
        _mark_byte_tokens(vocab, kinds)
    scores += [0.0] * (len(tokens) - size)
    return _model(
        tokens, kinds, plan, algorithm="unigram", scores=scores, double_scores=True
    ), added


def _read_wordpiece(content: dict[str, Any], plan: Preparation) -> tuple[Model, _Added]:
    settings = content["model"]
    vocab, unknown = field(settings, "vocab", dict), field(settings, "unk_token", str)
    names = by_id(list(vocab), list(vocab.values()))
    if not unknown or unknown not in vocab:
        raise ModelError(
            f"the unknown token {unknown!r:.40} is not in the vocabulary, and WordPiece needs it "
            "for the words that it cannot spell: add it, or name another as unk_token"
        )
    added = _added_tokens(content, vocab, names, plan)
    # A special token that is a plain word is also what that word is spelled with.
    ordinary = {
        i
        for i, (name, flags) in added.items()
        if name in vocab and (not flags & Added.SPECIAL or name.isalnum() or len(name) == 1)
    }
    # A vocab.txt that repeats a line leaves the earlier id without a token.
    gaps = [i for i, name in enumerate(names) if not name]
    for i in gaps:
        names[i] = f"<no token {i}>"
    tokens, kinds = _codepoint_tokens(names, added, ordinary, plan)
    for i in gaps:
        kinds[i] = Kind.UNUSED
    kinds[vocab[unknown]] = Kind.UNKNOWN
    longest_word = field(settings, "max_input_chars_per_word", int)
    if not 0 <= longest_word < 2**64:
        raise ModelError(f"max_input_chars_per_word is out of range: {longest_word!r:.40}")
    model = _model(tokens, kinds, plan, algorithm="wordpiece", scores=[0.0] * len(tokens))
    return replace(model, subword_prefix=_prefix(settings), longest_word=longest_word), added


# ---- BPE ----


def _read_bpe(content: dict[str, Any], plan: Preparation) -> tuple[Model, _Added]:
    bpe = content["model"]
    for mark in ("continuing_subword_prefix", "end_of_word_suffix"):
        for name in ("byte_fallback", "ignore_merges"):
            if bpe.get(mark) and bpe.get(name):
                raise ModelError(f"{mark} together with {name} is not supported")
    if bpe.get("dropout"):
        raise ModelError("the file turns on dropout, which changes ids: set it to null")
    vocab = field(bpe, "vocab", dict)
    merges: _Merges
    if isinstance(scanned := bpe.get("merges"), ScannedMerges):
        check_id(len(vocab) - 1)
        names, merges = list(vocab), scanned
    else:
        names = by_id(list(vocab), list(vocab.values()))
        merges = merge_ids(vocab, field(bpe, "merges", list))
    added = _added_tokens(content, vocab, names, plan)
    merging = _used_in_merging(added, vocab, merges, plan, _prefix(bpe))
    if plan.byte_level:
        model = _byte_model(bpe, names, added, merging, merges)
    else:
        model = _character_model(bpe, names, added, merging, merges, plan)
    whole_words = field(bpe, "ignore_merges", bool, False)
    model = replace(
        model, subword_prefix=_prefix(bpe), word_suffix=_suffix(bpe), whole_words=whole_words
    )
    return model, added


def _prefix(model: dict[str, Any]) -> str:
    prefix = decode(encode(field(model, "continuing_subword_prefix", str, "")))
    if " " in prefix or SPACE in prefix:
        raise ModelError(f"a space or {SPACE} in the continuing_subword_prefix is not supported")
    return prefix


def _suffix(bpe: dict[str, Any]) -> str:
    return decode(encode(field(bpe, "end_of_word_suffix", str, "")))


def _unknown(bpe: dict[str, Any]) -> int | None:
    name = field(bpe, "unk_token", str, None)
    if name is None:
        return None
    if name not in bpe["vocab"] or len(name) == 1:
        raise ModelError(
            f"the unk_token {name!r:.40} must be a token of the vocabulary with two or more "
            'characters: add one such as "<unk>" to the file\'s vocab, and name it as unk_token'
        )
    return check_id(bpe["vocab"][name])


def merge_ids(vocab: dict[str, int], merges: list[Any]) -> list[tuple[int, int]]:
    """Turn merges, all as "a b" or all as ["a", "b"], into pairs of ids."""
    types = set(map(type, merges))
    try:
        if types == {str} and set(map(str.count, merges, repeat(" "))) == {1}:
            parts = " ".join(merges).split(" ")
        elif types <= {list} and set(map(len, merges)) <= {2}:
            parts = list(chain.from_iterable(merges))
        else:
            odd = (m for m in merges if type(m) is not str or m.count(" ") != 1)
            if type(merges[0]) is list:
                odd = (m for m in merges if type(m) is not list or len(m) != 2)
            raise ModelError(f"the merge {next(odd)!r:.80} is not two tokens")
        ids = iter(itemgetter(*parts)(vocab) if parts else ())
        pairs = list(zip(ids, ids, strict=True))
        if len(set(pairs)) < len(pairs):  # Hugging Face keeps a repeated merge's last place
            return list(dict.fromkeys(reversed(pairs)))[::-1]
    except KeyError as error:
        raise ModelError(
            f"a merge names the unknown token {error.args[0]!r:.60}: the merges and the "
            "vocabulary belong to different tokenizers, or one is truncated"
        ) from None
    except TypeError:
        raise ModelError("a merge's tokens must be strings, and their ids integers") from None
    return pairs


def _used_in_merging(
    added: _Added, vocab: dict[str, int], merges: _Merges, plan: Preparation, prefix: str
) -> set[int]:
    """Find the added tokens that are ordinary tokens too."""
    inside = {i: name for i, (name, _) in added.items() if name in vocab}
    used = {
        i for i, name in inside.items() if len(name) == 1 or len(name.removeprefix(prefix)) == 1
    }
    if plan.byte_level:
        used = {i for i in used if inside[i][-1] in _ALPHABET and inside[i][-1] not in _NOT_IN_UTF8}
    if isinstance(merges, ScannedMerges) and all(len(n) <= _MOST_CUTS for n in inside.values()):
        return used | {i for i in inside if merges.first_merges[i]}
    splits = {
        (vocab[name[:n]], vocab[prefix + name[n:]]): i
        for i, name in inside.items()
        for n in range(1, min(len(name), _MOST_CUTS))
        if name[:n] in vocab and prefix + name[n:] in vocab
    }
    # A token that is no start symbol and that no merge builds never takes part in one.
    used.update(splits[pair] for pair in (splits.keys() & merges if splits else ()))
    return used


# ---- BPE of bytes ----


def _byte_model(
    bpe: dict[str, Any],
    names: list[str],
    added: _Added,
    merging: set[int],
    merges: _Merges,
) -> Model:
    spelled = list(names)
    for i in added:
        spelled[i] = ""
    text = "".join(spelled).replace("\0", "\uffff").replace(_ALPHABET[0], "\0")
    try:
        tokens = list(
            map(BytesIO(codecs.charmap_encode(text, "strict", _UNSPELL)[0]).read, map(len, spelled))
        )
    except UnicodeEncodeError:
        tokens = [unspell(name) or b"" for name in spelled]
    kinds = kinds_of(tokens)
    # A token outside the byte alphabet decodes as itself, and no text is encoded with it.
    if strays := {i for i in ids_of_kind(kinds, Kind.UNUSED) if spelled[i]}:
        for i in strays:
            tokens[i] = encode(names[i])
        merges = list(filter(strays.isdisjoint, merges))
    for i, (name, flags) in added.items():
        tokens[i] = encode(name)
        kinds[i] = _added_kind(i in merging, flags)
        if i in merging and unspell(name) != tokens[i]:
            raise ModelError(
                f"the added token {name!r:.60} also spells other bytes in the vocabulary, and one "
                "id cannot stand for both: take it out of added_tokens"
            )
    unknown = _for_missing_bytes(bpe)
    if unknown is not None:
        kinds[unknown] = Kind.UNKNOWN
    return Model(
        mode="byte",
        tokens=tokens,
        kinds=bytes(kinds),
        merges=merges,
        separate_unknowns=unknown is not None and not field(bpe, "fuse_unk", bool, False),
    )


def _for_missing_bytes(bpe: dict[str, Any]) -> int | None:
    """Return the id of the unknown token of a byte model, if any text can lead to it."""
    vocab, prefix, suffix = bpe["vocab"], _prefix(bpe), _suffix(bpe)
    for mark in (prefix, suffix):
        if spell(encode(mark)) != mark:
            raise ModelError(f"the prefix or suffix {mark!r:.40} must be printable ASCII")
    if vocab.keys() >= set(map("".join, product({"", prefix}, _ALPHABET, {"", suffix}))):
        return None
    if bpe.get("byte_fallback"):
        raise ModelError(
            "byte_fallback for the missing bytes of a ByteLevel model is not supported"
        )
    return _unknown(bpe)


# ---- BPE of characters ----


def _character_model(
    bpe: dict[str, Any],
    names: list[str],
    added: _Added,
    merging: set[int],
    merges: _Merges,
    plan: Preparation,
) -> Model:
    vocab = bpe["vocab"]
    tokens, kinds = _codepoint_tokens(names, added, merging, plan)
    unknown = field(bpe, "unk_token", str, None)
    if unknown in vocab:
        kinds[vocab[unknown]] = Kind.UNKNOWN
    byte_fallback = field(bpe, "byte_fallback", bool, False)
    if byte_fallback:
        _mark_byte_tokens(vocab, kinds)
    elif _unknown(bpe) is None:
        raise ModelError(
            "a model with neither ByteLevel, byte_fallback nor an unk_token is not supported, "
            "since it would drop the characters that it lacks: give it an unk_token"
        )
    if plan.escaped_by and " " in vocab:  # no space is left for these to merge
        merges = [pair for pair in merges if " " not in names[pair[0]] + names[pair[1]]]
    scores = _scores(vocab, names, merges, _prefix(bpe))
    if (
        plan.patterns == [steps.AT_EACH_SPACE]
        and not _prefix(bpe)
        and not _suffix(bpe)
        and SPACE in vocab
        and not bpe.get("ignore_merges")
        and not any(names[right].startswith(SPACE) for _, right in merges)
    ):
        plan.patterns = []  # no merge crosses the cuts, so the core can do without them
    separate = not byte_fallback and not field(bpe, "fuse_unk", bool, False)
    return _model(tokens, kinds, plan, scores=scores, merges=merges, separate_unknowns=separate)


def _scores(vocab: dict[str, int], names: list[str], merges: _Merges, prefix: str) -> list[float]:
    """Give scores that fall with each token's first merge, so that sentencepiece reads alike."""
    scores = [0.0] * len(names)
    if isinstance(merges, ScannedMerges):
        scores[: len(vocab)] = map(float, map(neg, merges.first_merges))
        return scores
    for n, (left, right) in reversed(list(enumerate(merges, 1))):
        made = names[left] + names[right][len(prefix) :]
        if made not in vocab:
            raise ModelError(
                f"a merge makes the unknown token {made!r:.60}: add it to the vocab, or remove "
                "that merge"
            )
        scores[vocab[made]] = -float(n)
    return scores
