"""The fields, checksum and two forms of the `.model` file: see docs/internals/model-format.md.

A byte model is saved with what makes it quick to load: sizes of 32 bits, and under ranks its last
merges. Its compact form, which is for downloads, has sizes as varints and no last merges.
"""

import json
import struct
from collections.abc import Mapping
from typing import Any

from .._native import Core, lib
from ..errors import ModelError
from . import protobuf
from .protobuf import Field

# bpecore's fields come first, so that a file cut anywhere loses its required normalizer spec.
MODEL = {
    "version": Field(200, int),
    "byte_mode": Field(201, bool),
    "token_sizes": Field(202, bytes),
    "token_bytes": Field(203, bytes),
    "token_kinds": Field(204, bytes),
    "merge_list": Field(205, bool),
    "merges": Field(206, bytes),
    "whole_words": Field(207, bool),
    "patterns": Field(208, str, repeated=True),
    "scanner": Field(209, str),
    "normal_form": Field(210, str),
    "prefix": Field(211, int),
    "strip": Field(212, int),
    "added": Field(213, bytes),
    "bos_id": Field(214, int),
    "eos_id": Field(215, int),
    "last_merges": Field(216, bytes),
    "normalizers": Field(220, bytes, repeated=True),
    "splits": Field(221, bytes, repeated=True),
    "word_suffix": Field(222, str),
    "separate_unknowns": Field(223, bool),
    "joining": Field(224, int),
    "word_char": Field(225, bytes),
    "compact_sizes": Field(226, bytes),
    "algorithm": Field(227, int),
    "double_scores": Field(228, bytes),
    "checksum": Field(229, bytes),  # it counts only as the second field
    "config": Field(230, str),
    "export_settings": Field(231, str),
    "subword_prefix": Field(232, str),
    "longest_word": Field(233, int),
    # In place of `pieces` where sentencepiece would give other ids, so that it refuses the file
    "own_pieces": Field(234, bytes, repeated=True),
    "pieces": Field(1, bytes, repeated=True),
    # Protobuf joins the parts of a message that occurs more than once.
    "trainer_spec": Field(2, bytes, repeated=True),
    "normalizer_spec": Field(3, bytes, repeated=True),
    "denormalizer_spec": Field(5, bytes, repeated=True),
}

_SINCE_VERSION_2 = (
    "normalizers",
    "splits",
    "word_suffix",
    "separate_unknowns",
    "joining",
    "compact_sizes",
)
_SINCE_VERSION_3 = ("algorithm", "double_scores", "subword_prefix", "longest_word", "own_pieces")
_LAST_JOINING_IN_VERSION_2 = 3
_STEP_LISTS = ("normalizers", "splits")
_NAMES_IN_VERSION_2 = ("", "NFC", "NFD", "NFKC", "NFKD", "Lowercase")


def _is_step_of_version_3(step: Mapping[str, Any]) -> bool:
    return "group_size" in step or step.get("name", "") not in _NAMES_IN_VERSION_2


def version_of(fields: Mapping[str, Any]) -> int:
    """Return the oldest version whose readers run a file with these fields rightly."""
    if fields.get("joining", 0) > _LAST_JOINING_IN_VERSION_2:
        return 3
    steps = [protobuf.parse(step, STEP) for name in _STEP_LISTS for step in fields.get(name, ())]
    if any(name in fields for name in _SINCE_VERSION_3) or any(map(_is_step_of_version_3, steps)):
        return 3
    return 2 if any(name in fields for name in _SINCE_VERSION_2) else 1


STEP = {
    "kind": Field(1, int),
    "name": Field(2, str),
    "pattern": Field(3, str),
    "content": Field(4, str),
    "behavior": Field(5, int),
    "invert": Field(6, bool),
    "view": Field(7, int),
    "table": Field(8, bytes),
    "automaton": Field(9, bytes),
    "group_size": Field(10, int),
    "marks_groups": Field(11, bool),
}

PIECE = {"piece": Field(1, bytes, b""), "score": Field(2, float, 0.0), "type": Field(3, int, 1)}

NORMALIZER = {
    "name": Field(1, str, ""),
    "precompiled_charsmap": Field(2, bytes, b""),
    "add_dummy_prefix": Field(3, bool, True),
    "remove_extra_whitespaces": Field(4, bool, True),
    "escape_whitespaces": Field(5, bool, True),
    "normalization_rule_tsv": Field(6, str, ""),
}

MODEL_TYPES = {"unigram": 1, "bpe": 2, "word": 3, "char": 4}

TRAINER = {
    "input": Field(1, str, (), repeated=True),
    "model_prefix": Field(2, str, ""),
    "model_type": Field(3, int, MODEL_TYPES["unigram"]),
    "vocab_size": Field(4, int, 8000),
    "input_format": Field(7, str, ""),
    "character_coverage": Field(10, float, 0.9995),
    "input_sentence_size": Field(11, int, 0),
    "seed_sentencepiece_size": Field(14, int, 1000000),
    "shrinking_factor": Field(15, float, 0.75),
    "num_threads": Field(16, int, 16),
    "num_sub_iterations": Field(17, int, 2),
    "max_sentence_length": Field(18, int, 4192),
    "shuffle_input_sentence": Field(19, bool, True),
    "max_sentencepiece_length": Field(20, int, 16),
    "split_by_unicode_script": Field(21, bool, True),
    "split_by_whitespace": Field(22, bool, True),
    "split_by_number": Field(23, bool, True),
    "treat_whitespace_as_suffix": Field(24, bool, False),
    "split_digits": Field(25, bool, False),
    "allow_whitespace_only_pieces": Field(26, bool, False),
    "control_symbols": Field(30, str, (), repeated=True),
    "user_defined_symbols": Field(31, str, (), repeated=True),
    "vocabulary_output_piece_score": Field(32, bool, True),
    "hard_vocab_limit": Field(33, bool, True),
    "use_all_vocab": Field(34, bool, False),
    "byte_fallback": Field(35, bool, False),
    "required_chars": Field(36, str, ""),
    "unk_id": Field(40, int, 0),
    "bos_id": Field(41, int, 1),
    "eos_id": Field(42, int, 2),
    "pad_id": Field(43, int, -1),
    "unk_surface": Field(44, str, " \u2047 "),
    "unk_piece": Field(45, str, "<unk>"),
    "bos_piece": Field(46, str, "<s>"),
    "eos_piece": Field(47, str, "</s>"),
    "pad_piece": Field(48, str, "<pad>"),
    "pretokenization_delimiter": Field(53, str, ""),
    "seed_sentencepieces_file": Field(54, str, ""),
    "auto_character_coverage": Field(55, bool, False),
}


def json_object(name: str, text: str | bytes) -> dict[str, Any]:
    """Read the field "config" or "export_settings"."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise ModelError(f"the model is damaged: its {name} is not a JSON object")
    return content


# ---- Writing ----

# A file of ours starts with its version, by which `load` knows it. The checksum comes next.
_VERSION_TAG = b"\xc0\x0c"
_VERSION_END = len(_VERSION_TAG) + 1
_CHECKSUM_HEADER = b"\xaa\x0e\x08"  # its tag and its size
_CHECKSUM = struct.Struct("<Q")
_CHECKSUM_END = _VERSION_END + len(_CHECKSUM_HEADER) + _CHECKSUM.size


def without_checksum(data: bytes) -> bytes:
    if data.startswith(_CHECKSUM_HEADER, _VERSION_END):
        return data[:_VERSION_END] + data[_CHECKSUM_END:]
    return data


def with_checksum(data: bytes) -> bytes:
    """Give a file that has fields of ours a checksum. A SentencePiece file stays as it is."""
    if not data.startswith(_VERSION_TAG) or data.startswith(_CHECKSUM_HEADER, _VERSION_END):
        return data
    version, rest = data[:_VERSION_END], data[_VERSION_END:]
    checksum = lib.bpe_checksum(int.from_bytes(version, "little"), rest, len(rest))
    return b"".join([version, _CHECKSUM_HEADER, _CHECKSUM.pack(checksum), rest])


def split_at_pieces(data: bytes) -> tuple[bytes, bytes]:
    """Part our fields from the pieces and all after them, which are slow to parse.

    Only a checksum shows that we wrote the file, and so that no field of ours comes later.
    """
    if not data.startswith(_CHECKSUM_HEADER, _VERSION_END):
        return data, b""
    at = protobuf.find(data, MODEL["pieces"], MODEL["own_pieces"])
    return data[:at], data[at:]


def serialize(message: Mapping[str, Any], rest: bytes = b"") -> bytes:
    """Return the file for fields that were parsed and then changed, and for any that were not."""
    # `version_of` cannot see the pieces in `rest`.
    version = 3 if rest.startswith(protobuf.tag_of(MODEL["own_pieces"])) else version_of(message)
    fields = {**message, "version": version}
    fields.pop("checksum", None)
    unknown: bytes = fields.pop(protobuf.UNKNOWN, b"")  # they go last, as `Model` writes them
    return with_checksum(protobuf.serialize(fields, MODEL) + unknown + rest)


def token_sizes(message: Mapping[str, Any]) -> list[int]:
    """Return the size of each token of a byte model, whichever form its file has."""
    if message.get("compact_sizes"):
        return protobuf.unpack_varints(message["compact_sizes"])
    return list(protobuf.unpack_array(message.get("token_sizes", b"")))


def compact_form(core: Core) -> bytes:
    if not core.byte_level:
        return usual_form(core)
    message = protobuf.parse(core.data, MODEL)
    message["compact_sizes"] = protobuf.pack_varints(token_sizes(message))
    message.pop("token_sizes", None)
    message.pop("last_merges", None)
    return serialize(message)


def usual_form(core: Core) -> bytes:
    """Return the file that `save` writes. It is the same whichever form was loaded."""
    data = core.data
    message = protobuf.parse(data, MODEL) if core.byte_level else {}
    if message.get("compact_sizes"):
        message["token_sizes"] = protobuf.pack_array(token_sizes(message))
        del message["compact_sizes"]
        data = serialize(message)
    if core.traits & lib.BPE_TRAIT_BARE_RANKS:
        first = {"version": 1, "last_merges": protobuf.pack_array(core.last_merges())}
        data = protobuf.serialize(first, MODEL) + without_checksum(data)
    data = with_checksum(data)
    return data if len(data) <= lib.BPE_MAX_MODEL_SIZE else core.data
