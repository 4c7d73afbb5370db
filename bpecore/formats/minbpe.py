"""minbpe's `.model`: a pattern, the special tokens, then merges. Merge i makes id 256 + i."""

from __future__ import annotations

import unicodedata

from ..errors import ModelError
from ..model import Kind, Model
from ..model.known_patterns import scanner_for
from ..model.tokens import add_special_tokens, special_tokens
from ..steps import splitting
from . import writing
from .reading import check_id, decode, split_lines

_BYTES = [bytes([b]) for b in range(256)]
_MAX_TOKEN_BYTES = 64 << 20  # in all: each line can double a token, so 40 lines could ask for 1 TB


def read(data: bytes) -> Model:
    lines = split_lines(decode(data))
    if lines[0].strip() != "minbpe v1":
        raise ModelError(f"only minbpe v1 is supported, not {lines[0][:40]!r}")
    if len(lines) < 4 or lines[-1].strip():
        raise ModelError(
            "the file is truncated: its last line does not end. If it is whole, add a line break"
        )
    tokens, merges, specials, total = list(_BYTES), [], {}, 0
    number = 3
    try:
        first_merge = 3 + check_id(int(lines[2]))
        for number in range(4, first_merge + 1):
            name, i = lines[number - 1].split()
            specials[name] = check_id(int(i))
        for number in range(first_merge + 1, len(lines)):
            if lines[number - 1].strip():
                left, right = map(check_id, map(int, lines[number - 1].split()))
                total += len(tokens[left]) + len(tokens[right])
                if total > _MAX_TOKEN_BYTES:
                    break
                tokens.append(tokens[left] + tokens[right])
                merges.append((left, right))
    except (ValueError, IndexError):
        raise ModelError(
            f"the file is truncated or damaged: line {number}, {lines[number - 1][:40]!r}, should "
            "be a count, a special token and its id, or a merge of two earlier ids"
        ) from None
    if total > _MAX_TOKEN_BYTES:
        raise ModelError(
            f"its tokens take more than {_MAX_TOKEN_BYTES >> 20} MiB: the file is damaged"
        )
    model = Model(
        mode="byte",
        tokens=tokens,
        kinds=bytes([Kind.NORMAL]) * (check_id(len(tokens) - 1) + 1),
        merges=merges,
        patterns=(lines[1],) if lines[1] else (),
    )
    if not scanner_for(model.patterns):
        splitting.compile_pattern(lines[1])
    return add_special_tokens(model, specials)


def write(model: Model, path: str, differences: writing.Differences) -> dict[str, bytes]:
    """Return the `.model`, and beside a path that ends so, the `.vocab` listing for people."""
    writing.require_plain_bytes(model)
    tokens, merges, specials = model.tokens, writing.merge_list(model), special_tokens(model)
    made = _BYTES + [tokens[left] + tokens[right] for left, right in merges]
    in_order = all(max(pair) < i for i, pair in enumerate(merges, 256))
    if not in_order or model.normal_ids() != {token: i for i, token in enumerate(made)}:
        raise ModelError(
            'minbpe needs id = byte, then an id for each merge in order: use "huggingface"'
        )
    for name in specials:
        if name.split() != [name]:
            raise ModelError(
                f"the special token {name!r} holds whitespace, at which minbpe splits its lines: "
                'rename it, or use "huggingface"'
            )
    pattern = writing.only_pattern(model)
    if "\n" in pattern or "\r" in pattern:
        raise ModelError(r"the pattern must fit on a line: write its line breaks as \r and \n")
    writing.check_gaps(model, "minbpe", differences)
    lines = ["minbpe v1", pattern, str(len(specials))]
    lines += [f"{name} {i}" for name, i in specials.items()]
    lines += [f"{left} {right}" for left, right in merges]
    files = {path: lines}
    if path.endswith(".model"):
        shown = list(map(_bracketed, tokens))
        parts = {i: f"{shown[a]}{shown[b]} -> " for i, (a, b) in enumerate(merges, 256)}
        listing = [f"{parts.get(i, '')}{shown[i]} {i}" for i, token in enumerate(tokens) if token]
        files[path.removesuffix(".model") + ".vocab"] = listing
    return {name: "\n".join([*text, ""]).encode() for name, text in files.items()}


def _bracketed(token: bytes) -> str:
    text = token.decode(errors="replace")
    visible = (f"\\u{ord(c):04x}" if unicodedata.category(c)[0] == "C" else c for c in text)
    return f"[{''.join(visible)}]"
