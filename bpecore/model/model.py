"""A tokenizer as plain data, and its `.model` bytes. Internal.

Readers, the trainer and the editors make a `Model`; the core runs its bytes. The core is also
what validates them, so this module trusts the content and checks only the framing.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, IntFlag
from itertools import accumulate, pairwise
from typing import Any, Literal, get_args

from .._native import Core
from ..errors import ModelError
from . import file_schema, protobuf, step_types
from .known_patterns import patterns_of, scanner_for
from .step_types import (
    Normalizer,
    Pattern,
    plain_patterns,
)

Algorithm = Literal["bpe", "unigram", "wordpiece"]
_ALGORITHMS: tuple[Algorithm, ...] = get_args(Algorithm)  # by their number in a file


class Kind(IntEnum):
    """What a token is, in SentencePiece's numbering."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3  # a special token
    USER_DEFINED = 4  # always matches and never merges
    UNUSED = 5  # never given by encoding; in byte mode as a rule an id with no token, and empty
    BYTE = 6


class Added(IntFlag):
    """How a token is matched in raw text, as Hugging Face's added tokens are."""

    SPECIAL = 1  # only when allowed; CONTROL tokens are so without an entry
    LSTRIP = 2
    RSTRIP = 4
    SINGLE_WORD = 8  # not beside a letter, a digit or an underscore
    NORMALIZED = 16  # sought in what the normalizers give


class Prefix(IntEnum):
    """Which stretches of text, between added tokens, get a space before them."""

    SPEC = 0  # the first, if the normalizer spec says so; none in byte mode
    EVERY = 1  # Prepend
    START_IF_MISSING = 2  # Metaspace "first": at offset 0, unless it starts with a space
    EVERY_IF_MISSING = 3  # Metaspace "always", and ByteLevel's add_prefix_space


class Strip(IntEnum):
    """Which spaces decoding removes from the start."""

    SPEC = 0  # as SentencePiece does; none in byte mode
    NONE = 1
    ONE_SPACE = 2  # the Strip decoder: the output's first byte, if it is a space
    FIRST_TOKEN = 3  # the Metaspace decoder: every `▁` of the first token


class Joining(IntEnum):
    """What decoding puts between tokens."""

    PLAIN = 0  # nothing, and in codepoint mode `▁` becomes a space
    VERBATIM = 1  # nothing. From here on, only a model that escapes spaces loses `▁`
    SPACES = 2  # a space, as Hugging Face does without a decoder
    SUFFIX = 3  # a space in the place of a word suffix, as BPEDecoder does
    WORDPIECE = 4  # a space, or nothing in the place of a subword prefix
    WORDPIECE_CLEANUP = 5  # the same, but no space before `.`, `,`, `n't` and the like


@dataclass(frozen=True, kw_only=True)
class Model:
    mode: Literal["byte", "codepoint"]
    algorithm: Algorithm = "bpe"  # the other two need codepoint mode, and have no merges
    tokens: Sequence[bytes]  # by id: raw bytes, or in codepoint mode the piece with its `▁`
    kinds: bytes  # a `Kind` per id
    scores: Sequence[float] = ()  # codepoint mode only
    # A Unigram model follows sentencepiece, which adds up float32 scores along the whole text.
    # With this it follows Hugging Face, which adds up doubles, in each word alone.
    double_scores: bool = False
    # Id pairs by priority. With None, any two tokens that spell a third merge: by its score in
    # codepoint mode and by its id, as a rank, in byte mode.
    merges: Sequence[tuple[int, int]] | None = None
    whole_words: bool = False  # a word that is a token is that token, as in tiktoken
    # Text meets the next three in this order. `step_types` says what each element does.
    normalizers: Sequence[Normalizer] = ()
    prefix: Prefix = Prefix.SPEC
    patterns: Sequence[Pattern] = ()
    word_suffix: str = ""  # a word's last character starts as the token that adds this to it
    subword_prefix: str = ""  # such as "##": every token of a word but the first starts with it
    longest_word: int = 0  # WordPiece only: a word with more characters is the unknown token
    separate_unknowns: bool = False  # each unknown character gives the unknown token, not each run
    joining: Joining = Joining.PLAIN
    strip: Strip = Strip.SPEC
    added: Mapping[int, Added] = field(default_factory=dict)
    bos_id: int | None = None  # None leaves it to the trainer spec's `bos_piece`
    eos_id: int | None = None
    # The core reads neither of the next two. They are JSON objects that an export writes back.
    config: Mapping[str, Any] = field(default_factory=dict)  # the keys of tokenizer_config.json
    # What a tokenizer.json says that changes no id of ours. docs/internals/model-format.md lists
    # the keys.
    export_settings: Mapping[str, Any] = field(default_factory=dict)
    # The specs hold only the fields that are set; `option` fills in the defaults.
    trainer_spec: Mapping[str, Any] = field(default_factory=dict)
    normalizer_spec: Mapping[str, Any] = field(default_factory=dict)
    denormalizer_spec: Mapping[str, Any] | None = None
    unknown_fields: bytes = b""
    unknown_piece_fields: Mapping[bytes, bytes] = field(default_factory=dict)  # by token

    def option(self, name: str) -> Any:
        """Return a field of the trainer spec or the normalizer spec, or its default."""
        if name in file_schema.TRAINER:
            return self.trainer_spec.get(name, file_schema.TRAINER[name].default)
        return self.normalizer_spec.get(name, file_schema.NORMALIZER[name].default)

    def is_from_tokenizer_json(self) -> bool:
        """Tell a model that follows Hugging Face's rules from one with ranks or sentencepiece's."""
        return self.merges is not None or self.double_scores or self.algorithm == "wordpiece"

    def is_sentencepiece(self) -> bool:
        return self.mode == "codepoint" and not self.is_from_tokenizer_json()

    def require_merges(self, purpose: str) -> None:
        if self.algorithm != "bpe":
            name = "Unigram" if self.algorithm == "unigram" else "WordPiece"
            raise ValueError(f"{purpose} needs a BPE model: a {name} model has no merges")

    def last_merges(self, core: Core | None = None) -> dict[int, tuple[int, int]]:
        """Map each token that merging can reach to the pair that makes it, in order of id.

        No merge crosses a token's ends before it is built, so it is always built from one pair. A
        part past the vocabulary is a character that has no id. Pass `core` if there is one.
        """
        self.require_merges("this")
        if core is None:
            core = Core(replace(self, normalizers=(), patterns=(), added={}).to_bytes())
        flat = core.last_merges()
        pairs = zip(flat[::2], flat[1::2], strict=True)
        return {i: pair for i, pair in enumerate(pairs) if pair[0] != _NO_PART}

    def merges_by_priority(self, core: Core) -> list[tuple[int, int]]:
        """Return the list of merges, or under ranks and scores the last merge of each token."""
        self.require_merges("`merges`")
        if self.merges is not None:
            return list(self.merges)
        parts = self.last_merges(core)
        made = [i for i, pair in parts.items() if max(pair) < len(self.tokens)]
        if self.scores:
            made.sort(key=lambda i: -self.scores[i])
        return [parts[i] for i in made]

    def normal_ids(self) -> dict[bytes, int]:
        """Map each token that merging starts from or can make to its id."""
        kinds, normal = self.kinds, Kind.NORMAL
        return {token: i for i, token in enumerate(self.tokens) if kinds[i] == normal}

    def own_token_count(self) -> int:
        """Return the size of a tokenizer.json's `vocab`. The tokens after it are only added."""
        count = len(self.tokens)
        last_own = self.export_settings.get("last_in_vocab")
        added_kinds = (Kind.CONTROL, Kind.USER_DEFINED)
        while count > 1 and count - 1 != last_own and self.kinds[count - 1] in added_kinds:
            count -= 1
        return count

    def symbols_of(self, token: bytes) -> list[bytes]:
        """Split a token into the bytes or characters that it merges from.

        With the subword prefix `##` and the word suffix `</w>`, `ab</w>` gives `a` and `##b</w>`.
        """
        prefix = self.subword_prefix.encode()
        unprefixed = token.removeprefix(prefix) or token
        body = unprefixed.removesuffix(self.word_suffix.encode()) or unprefixed
        if self.mode == "byte":
            symbols = [prefix + bytes([byte]) for byte in body]
        else:
            symbols = [prefix + character.encode() for character in body.decode()]
        if symbols and unprefixed == token:
            symbols[0] = symbols[0].removeprefix(prefix)
        if body != unprefixed:
            symbols[-1] += unprefixed[len(body) :]
        return symbols

    def to_bytes(self) -> bytes:
        """Return the `.model` file, but for the tables that `steps.compiling` gives its steps."""
        ours: dict[str, Any] = {
            "byte_mode": self.mode == "byte",
            "merge_list": self.merges is not None,
            "merges": protobuf.pack_pairs(self.merges or ()),
            **{name: getattr(self, name) for name in _PLAIN_FIELDS},
            "joining": self.joining,
            "prefix": self.prefix,
            "strip": self.strip,
            "added": protobuf.pack_pairs(sorted(self.added.items())),
        }
        if self.mode == "byte":
            ours["token_sizes"] = protobuf.pack_array(map(len, self.tokens))
            ours["token_bytes"] = b"".join(self.tokens)
            ours["token_kinds"] = self.kinds
        if self.algorithm == "wordpiece" or self.double_scores:  # sentencepiece has neither
            ours["algorithm"] = _ALGORITHMS.index(self.algorithm)
        if self.double_scores:
            scores = self.scores[: self.own_token_count()]
            ours["double_scores"] = struct.pack(f"<{len(scores)}d", *scores)
        ours |= _step_fields(self.normalizers, self.patterns, self.mode == "byte")
        for name in ("normalizers", "splits"):
            ours[name] = list(map(step_types.serialize_step, ours.get(name, ())))
        for name in _JSON_FIELDS:
            if getattr(self, name):
                ours[name] = json.dumps(getattr(self, name), sort_keys=True)
        message = {name: value for name, value in ours.items() if value}
        for name in ("bos_id", "eos_id"):
            if getattr(self, name) is not None:
                message[name] = getattr(self, name)
        piece_field = "pieces"
        if self.mode == "codepoint" and self.is_from_tokenizer_json():
            piece_field = "own_pieces"
            message[piece_field] = ()  # they count for the version, and are written below
        if message:
            message["version"] = file_schema.version_of(message)
        specs = {}
        for name, schema in _SPECS.items():
            spec = self._typed_trainer_spec() if name == "trainer_spec" else getattr(self, name)
            if spec or name == "normalizer_spec":
                specs[name] = [protobuf.serialize(spec, schema)]
        head, tail = (protobuf.serialize(fields, file_schema.MODEL) for fields in (message, specs))
        pieces = self._pieces(piece_field) if self.mode == "codepoint" else b""
        return file_schema.with_checksum(b"".join([head, pieces, tail, self.unknown_fields]))

    def _typed_trainer_spec(self) -> Mapping[str, Any]:
        """Return the trainer spec, whose `model_type` tells sentencepiece the algorithm."""
        types = file_schema.MODEL_TYPES
        wanted = types.get(self.algorithm)
        is_other = {self.option("model_type"), wanted} == {types["bpe"], types["unigram"]}
        if self.mode == "codepoint" and is_other:
            return {**self.trainer_spec, "model_type": wanted}
        return self.trainer_spec

    def _pieces(self, name: str) -> bytes:
        """Return the field of each piece. The usual one skips `serialize`, and is 20x faster."""
        usual_kind = None if self.unknown_piece_fields else int(Kind.NORMAL)
        tag, pack = protobuf.tag_of(file_schema.MODEL[name]), struct.Struct("<f").pack
        return b"".join(
            [
                _USUAL_PIECE % (tag, len(token) + _PIECE_FRAME, len(token), token, pack(score))
                if kind == usual_kind and len(token) + _PIECE_FRAME < _TWO_BYTE_SIZE
                else self._piece(name, token, score, kind)
                for token, score, kind in zip(self.tokens, self.scores, self.kinds, strict=False)
            ]
        )

    def _piece(self, name: str, token: bytes, score: float, kind: int) -> bytes:
        fields = {"piece": token, "score": score} | ({} if kind == Kind.NORMAL else {"type": kind})
        unknown = self.unknown_piece_fields.get(token, b"")
        piece = protobuf.serialize(fields, file_schema.PIECE) + unknown
        return protobuf.serialize({name: [piece]}, {name: file_schema.MODEL[name]})

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        message = protobuf.parse(data, file_schema.MODEL)
        content: dict[str, Any]
        if message.get("byte_mode"):
            text = message.get("token_bytes", b"")
            ends = accumulate(file_schema.token_sizes(message), initial=0)
            tokens = [text[start:end] for start, end in pairwise(ends)]
            content = {"mode": "byte", "tokens": tokens, "kinds": message.get("token_kinds", b"")}
        else:
            raw_pieces = message.get("pieces") or message.get("own_pieces", ())
            pieces = [protobuf.parse(raw, file_schema.PIECE) for raw in raw_pieces]
            content = {
                "mode": "codepoint",
                "tokens": [piece.get("piece", b"") for piece in pieces],
                "scores": [piece.get("score", 0.0) for piece in pieces],
                "kinds": bytes(piece.get("type", Kind.NORMAL) for piece in pieces),
                "unknown_piece_fields": {
                    p.get("piece"): p[protobuf.UNKNOWN] for p in pieces if protobuf.UNKNOWN in p
                },
            }
        for name, schema in _SPECS.items():
            if name in message:
                content[name] = protobuf.parse(b"".join(message[name]), schema)
        for name in _JSON_FIELDS:
            if name in message:
                content[name] = file_schema.json_object(name, message[name])
        content |= {name: message[name] for name in _PLAIN_FIELDS if name in message}
        if doubles := message.get("double_scores"):
            scores = list(struct.unpack_from(f"<{len(doubles) // 8}d", doubles))
            content["scores"] = scores + content.get("scores", [])[len(scores) :]
        return cls(
            algorithm=_read_algorithm(message, content.get("trainer_spec", {})),
            double_scores=bool(doubles),
            merges=protobuf.unpack_pairs(message.get("merges", b""))
            if message.get("merge_list")
            else None,
            normalizers=step_types.read_normalizers(message),
            patterns=read_patterns(message),
            joining=Joining(message.get("joining", 0)),
            prefix=Prefix(message.get("prefix", 0)),
            strip=Strip(message.get("strip", 0)),
            added=read_added(message),
            bos_id=message.get("bos_id"),
            eos_id=message.get("eos_id"),
            unknown_fields=message.get(protobuf.UNKNOWN, b""),
            **content,
        )


_SPECS = {
    "trainer_spec": file_schema.TRAINER,
    "normalizer_spec": file_schema.NORMALIZER,
    "denormalizer_spec": file_schema.NORMALIZER,
}
_USUAL_PIECE = b"%b%c\n%c%b\x15%b"  # the tag and size of a piece and of its text, then its score
_PIECE_FRAME = 7  # the bytes of such a piece beside its text
_TWO_BYTE_SIZE = 128  # the least size that protobuf writes in two bytes
_NO_PART = 0xFFFFFFFF
# The fields that a file holds just as a `Model` does.
_PLAIN_FIELDS = (
    "whole_words",
    "word_suffix",
    "subword_prefix",
    "longest_word",
    "separate_unknowns",
)
_JSON_FIELDS = ("config", "export_settings")
_BOS_NAMES = ("<|begin_of_text|>", "<|startoftext|>", "<s>", "<bos>", "<|bos|>", "<|endoftext|>")
_EOS_NAMES = ("<|end_of_text|>", "<|endoftext|>", "</s>", "<eos>", "<|eos|>")


def usual_markers(special_tokens: Mapping[str, int]) -> tuple[int | None, int | None]:
    """Pick the BOS and EOS ids by their customary names, for formats that do not say."""
    bos, eos = (
        next((special_tokens[name] for name in names if name in special_tokens), None)
        for names in (_BOS_NAMES, _EOS_NAMES)
    )
    return bos, eos


def _step_fields(
    normalizers: Sequence[Normalizer], patterns: Sequence[Pattern], byte_mode: bool
) -> dict[str, Any]:
    """Return the fields that hold these steps. A step that is a message is still a dict."""
    fields: dict[str, Any] = {}
    if normalizers:
        fields["normalizers"] = list(map(step_types.normalizer_fields, normalizers))
    if plain_patterns(patterns) is None:
        fields["splits"] = [step_types.pattern_fields(pattern, byte_mode) for pattern in patterns]
    elif patterns:
        fields["patterns"] = patterns
    if byte_mode and scanner_for(patterns):
        fields["scanner"] = scanner_for(patterns)
    return fields


def _read_algorithm(message: Mapping[str, Any], trainer_spec: Mapping[str, Any]) -> Algorithm:
    number: int = message.get("algorithm", 0)
    if number >= len(_ALGORITHMS):
        raise ModelError("the model is damaged: its algorithm is unknown")
    if number or message.get("byte_mode"):
        return _ALGORITHMS[number]
    unigram = file_schema.MODEL_TYPES["unigram"]  # which is also the default
    return "unigram" if trainer_spec.get("model_type", unigram) == unigram else "bpe"


def read_patterns(message: Mapping[str, Any]) -> tuple[Pattern, ...]:
    """The core goes by a file's splits, or else its scanner, so other patterns give way."""
    if "splits" in message:
        return step_types.read_splits(message)
    patterns, scanner = tuple(message.get("patterns", ())), message.get("scanner", "")
    if not message.get("byte_mode") or scanner == scanner_for(patterns):
        return patterns
    of_scanner = patterns_of(scanner)
    return patterns if of_scanner is None else of_scanner


def read_added(message: Mapping[str, Any]) -> dict[int, Added]:
    return {i: Added(flags) for i, flags in protobuf.unpack_pairs(message.get("added", b""))}
