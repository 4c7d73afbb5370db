"""Finding a model's special and added tokens, and the `Draft` in which every edit changes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from .._util.cached import cached_property
from .alphabet import SPACE, unspell
from .model import Added, Kind, Model, Prefix, usual_markers

Names = Mapping[str, int] | Iterable[str]

MAX_IDS = 2_000_000
MATCHED_KINDS = (Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED)


def ids_of_kind(kinds: bytes | bytearray, kind: Kind) -> list[int]:
    ids = []
    at = kinds.find(kind)
    while at >= 0:
        ids.append(at)
        at = kinds.find(kind, at + 1)
    return ids


def text_of(model: Model, i: int) -> str:
    """Return the text by which a special or added token is known."""
    text = model.tokens[i].decode(errors="replace")
    takes_the_prefix = model.prefix == Prefix.EVERY and model.kinds[i] == Kind.USER_DEFINED
    if takes_the_prefix and model.added.get(i, 0) & Added.NORMALIZED:
        return text.removeprefix(SPACE)
    return text


def special_tokens(model: Model) -> dict[str, int]:
    ids = {i for i, flags in model.added.items() if Added.SPECIAL in flags}
    ids.update(ids_of_kind(model.kinds, Kind.CONTROL))
    return {model.tokens[i].decode(errors="replace"): i for i in sorted(ids)}


def markers(model: Model) -> tuple[int | None, int | None]:
    """Return the BOS and EOS ids, as the core finds them."""
    named = special_tokens(model) if model.mode == "codepoint" else {}
    return (
        named.get(model.option("bos_piece")) if model.bos_id is None else model.bos_id,
        named.get(model.option("eos_piece")) if model.eos_id is None else model.eos_id,
    )


def resized(model: Model) -> Model:
    """Bring the trainer spec's record of the size up to date."""
    if "vocab_size" not in model.trainer_spec:
        return model
    return replace(model, trainer_spec={**model.trainer_spec, "vocab_size": len(model.tokens)})


def check_name(name: object) -> bytes:
    """Return the bytes of a token's text that a caller gave."""
    if not isinstance(name, str) or not name:
        raise ValueError(f"a token must be a str that is not empty, not {name!r:.60}")
    try:
        return name.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{name!r:.60} holds a lone surrogate, so it is not text") from None


def in_fixed_order(names: Iterable[str]) -> Iterable[str]:
    """Sort a set, whose own order would give other ids in each run."""
    return sorted(names, key=str) if isinstance(names, set | frozenset) else names


class Draft:
    """A copy of a model's tokens that can be changed. What cannot be done is a `ValueError`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.tokens = list(model.tokens)
        self.kinds = bytearray(model.kinds)
        self.added = dict(model.added)
        ids = {*model.added}.union(*(ids_of_kind(model.kinds, kind) for kind in MATCHED_KINDS))
        self.matched = {text_of(model, i): i for i in sorted(ids)}  # the special and added tokens

    @cached_property
    def ordinary(self) -> dict[bytes, int]:
        """The tokens that are not special or added by their kind, by their bytes."""
        tokens, kinds = self.model.tokens, self.model.kinds
        return {token: i for i, token in enumerate(tokens) if kinds[i] not in MATCHED_KINDS}

    def find(self, name: str) -> int | None:
        """Return the id of the token that has this text, and that a vocabulary spells so too."""
        if name in self.matched:
            return self.matched[name]
        token = check_name(name)
        if self.model.mode == "byte" and unspell(name) != token:
            return None
        i = self.ordinary.get(token)
        return i if i is not None and self.tokens[i] == token else None

    def flags(self, i: int) -> Added | None:
        """Say how a token is matched in raw text, or return None if it is not."""
        if self.kinds[i] == Kind.CONTROL:
            return Added.SPECIAL | self.added.get(i, 0)
        if self.kinds[i] == Kind.USER_DEFINED and self.model.mode == "byte":
            return self.added.get(i, Added(0))
        return self.added.get(i)

    def is_placeholder(self, i: int) -> bool:
        """Tell a token whose text may change, since it takes no part in merging."""
        if self.kinds[i] != Kind.NORMAL:
            return self.kinds[i] != Kind.BYTE
        token = self.tokens[i]
        is_bracketed = len(token) > 2 and token[:1] + token[-1:] in (b"<>", b"[]")
        if self.model.algorithm != "bpe":
            return is_bracketed
        cuts = range(1, len(token))
        return is_bracketed and not any(
            token[:cut] in self.ordinary and token[cut:] in self.ordinary for cut in cuts
        )

    def clear(self, i: int) -> None:
        """Take a placeholder's text away, so that `put` can give it another."""
        self.matched.pop(text_of(self.model, i), None)
        self.tokens[i] = b""

    def put(self, i: int, name: str, flags: Added | None) -> None:
        """Make a token at a free id. With no flags it is a user-defined symbol of SentencePiece."""
        token, size = check_name(name), len(self.tokens)
        if type(i) is not int or not 0 <= i < MAX_IDS:
            raise ValueError(f"id {i!r:.40} is not an integer from 0 to {MAX_IDS - 1:,}")
        if i < size and self.tokens[i]:
            raise ValueError(
                f"id {i} for {name!r:.60} is taken: the next free one is {size}, and `rename` "
                "gives a placeholder another text"
            )
        if self.model.mode == "codepoint" and i > size:
            raise ValueError(f"a codepoint model has no gaps: {name!r:.60} must get id {size}")
        self.tokens += [b""] * (i + 1 - size)
        self.kinds += bytes([Kind.UNUSED]) * (i + 1 - size)
        self.tokens[i] = token
        self.matched[name] = i
        if self.kinds[i] != Kind.UNKNOWN:
            self.kinds[i] = Kind.USER_DEFINED
        self.added.pop(i, None)
        if flags is not None:
            self.match(i, flags)

    def match(self, i: int, flags: Added) -> None:
        """Have a token matched in raw text. One that merging builds is still built."""
        if self.kinds[i] in (Kind.CONTROL, Kind.USER_DEFINED):
            self.kinds[i] = Kind.CONTROL if flags & Added.SPECIAL else Kind.USER_DEFINED
        self.added.pop(i, None)
        if self.flags(i) != flags:  # the kind alone may say it
            self.added[i] = flags

    def finish(self) -> Model:
        model = replace(self.model, tokens=self.tokens, kinds=bytes(self.kinds), added=self.added)
        if model.mode == "byte":
            return model
        scores = [*model.scores, *[0.0] * (len(self.tokens) - len(model.scores))]
        return resized(replace(model, scores=scores))


def add_special_tokens(model: Model, names: Names) -> Model:
    """Add special tokens at the given ids, or after the last id. Every old id stays.

    An added token that has one of the names becomes special.
    """
    if isinstance(names, str | bytes):
        raise ValueError(f"special tokens come as a list or a mapping: write [{names!r}]")
    draft, known, new = Draft(model), special_tokens(model), {}
    for name in in_fixed_order(names):
        token = check_name(name)
        own = known.get(name, draft.matched.get(name, len(draft.tokens)))
        i = names[name] if isinstance(names, Mapping) else own
        if name in known:
            if known[name] != i:
                raise ValueError(f"the special token {name!r} has id {known[name]}, not {i}")
            continue
        taken = draft.matched.get(name, draft.ordinary.get(token))
        if taken is None:
            draft.put(i, name, Added.SPECIAL)
        elif taken == i and name in draft.matched and draft.kinds[i] != Kind.UNKNOWN:
            draft.match(i, Added.SPECIAL | (draft.flags(i) or 0))
        else:
            raise ValueError(f"{name!r} is already token {taken}: pick another name")
        known[name] = new[name] = i
    model = draft.finish()
    if model.mode == "codepoint":
        return model
    bos, eos = usual_markers(new)
    if model.bos_id is None and "bos_token" not in model.config:
        model = replace(model, bos_id=bos)
    if model.eos_id is None and "eos_token" not in model.config:
        model = replace(model, eos_id=eos)
    return model
