"""The slow twin of csrc/core/text/prepare.c: all that a model does to a text before it merges.

It works on `str`, in which a byte that is not UTF-8 is a surrogate. It has no `Precompiled`, and
of SentencePiece's rules only those of a model that neither maps characters nor trims spaces.
"""

import unicodedata
from itertools import pairwise

import regex
from normal_forms import normalize

from bpecore.model import Added, Behavior, Kind, Prefix, Replace, Split, View
from bpecore.model.alphabet import spell
from bpecore.steps.splitting import pin_unicode

SPACE = "▁"
WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
CHINESE = (
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002b81f"
    "\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f]"
)


def as_text(data):
    return data.decode(errors="surrogateescape")


def as_bytes(text):
    return text.encode(errors="surrogateescape")


def matches(pattern, text):
    """The spans that Rust and Oniguruma find: no empty match is where the last match ended."""
    spans, at = [], 0
    subject = pin_unicode(text) if regex.search(r"\\[pPwWdDbBX]|\[:", pattern) else text
    while at <= len(text) and (found := regex.compile(pattern).search(subject, at)):
        start, end = found.span()
        if start < end or not spans or spans[-1][1] < end:
            spans.append((start, end))
        at = end if start < end else end + 1
    return spans


def character_ends(patterns, text):
    """Where each word ends. Each pattern splits the words of the one before."""
    ends = [len(text)] if text else []
    for pattern in patterns:
        edges = set(ends)
        for start, end in pairwise([0, *ends]):
            edges.update(start + at for span in matches(pattern, text[start:end]) for at in span)
        ends = sorted(edges - {0})
    return ends


def _replaced(step, text):
    for start, end in reversed(matches(step.pattern, text) if text else []):
        text = text[:start] + step.content + text[end:]
    return text


def _bert_cleaned(char):
    if char in "\t\n\r":
        return " "
    if char == "\ufffd" or unicodedata.category(char) in ("Cc", "Cf", "Co"):
        return ""
    return " " if char in WHITESPACE else char


def _bert_spaced(char):
    return f" {char} " if regex.match(CHINESE, char) else char


# These have Python's Unicode data, so they hold for the characters that Unicode 8 had already.
CHARACTER_MAPS = {
    "Lowercase": str.lower,
    "StripAccents": lambda char: "" if unicodedata.category(char).startswith("M") else char,
    "BertCleanText": _bert_cleaned,
    "BertChineseChars": _bert_spaced,
    "BertStripAccents": lambda char: "" if unicodedata.category(char) == "Mn" else char,
}


def _normalized(model, text):
    for step in model.normalizers:
        if isinstance(step, Replace):
            text = _replaced(step, text)
        elif step in CHARACTER_MAPS:
            text = "".join(map(CHARACTER_MAPS[step], text))
        else:
            text = normalize(step, text)
    return text


def _split(step, word):
    if step.view == View.BYTES:
        units, shown = [bytes([byte]) for byte in word], spell(word)
    else:
        shown = as_text(word)
        units = [as_bytes(char) for char in shown]
        if step.view == View.ESCAPED:
            shown = shown.replace(" ", SPACE)
    parts, done = [], 0
    for start, end in matches(step.pattern, shown):
        if done < start:
            parts.append((b"".join(units[done:start]), step.invert))
        parts.append((b"".join(units[start:end]), not step.invert))
        done = end
    if done < len(units):
        parts.append((b"".join(units[done:]), step.invert))

    words, after_match = [], False
    for part, is_match in parts:
        joins = {
            Behavior.MERGED_WITH_PREVIOUS: is_match and not after_match,
            Behavior.MERGED_WITH_NEXT: after_match and not is_match,
            Behavior.CONTIGUOUS: is_match == after_match,
        }
        if words and joins.get(step.behavior):
            words[-1] += part
        elif not (is_match and step.behavior == Behavior.REMOVED):
            words.append(part)
        after_match = is_match
    return words


def _words(model, text):
    words = [as_bytes(text)]
    for step in model.patterns:
        if isinstance(step, str):
            step = Split(step, view=View.TEXT if model.mode == "byte" else View.ESCAPED)
        if isinstance(step, Replace):
            words = [as_bytes(_replaced(step, as_text(word))) for word in words]
        else:
            words = [part for word in words for part in _split(step, word)]
        words = [word for word in words if word]
    if model.mode == "byte":
        return words
    repaired = (regex.sub("[\udc80-\udcff]", "\ufffd", as_text(word)) for word in words)
    space = " " if model.option("escape_whitespaces") else SPACE
    return [word.replace(SPACE, space).encode() for word in repaired]


def _cut(tokens, text):
    """Yield the id of each added token, and the offset and the text of each stretch between."""
    done = at = 0
    while at < len(text):
        name = max((name for name in tokens if text.startswith(name, at)), key=len, default="")
        start, at = at, at + max(len(name), 1)
        if not name:
            continue
        (token, flags), end = tokens[name], at
        if flags & Added.SINGLE_WORD and matches(r"\w", text[start - 1 : start] + text[end:][:1]):
            continue
        if flags & Added.LSTRIP:
            start = done + len(text[done:start].rstrip(WHITESPACE))
        if flags & Added.RSTRIP:
            end = len(text) - len(text[end:].lstrip(WHITESPACE))
        if done < start:
            yield done, text[done:start]
        if start < end:
            yield token
        done = end
    if done < len(text):
        yield done, text[done:]


def _with_prefix_and_escapes(model, text, prefixed):
    """The text in which normalized tokens are sought."""
    if text and prefixed and model.prefix == Prefix.EVERY:
        text = " " + text
    escapes = model.mode == "codepoint" and model.option("escape_whitespaces")
    return text.replace(" ", SPACE) if escapes and model.prefix <= Prefix.EVERY else text


def _added_tokens(model, allowed):
    early, late = {}, {}
    for token, (name, kind) in enumerate(zip(model.tokens, model.kinds, strict=True)):
        if token not in model.added and kind not in (Kind.CONTROL, Kind.USER_DEFINED):
            continue
        flags = model.added.get(token, Added(0))
        if token not in allowed and (kind == Kind.CONTROL or flags & Added.SPECIAL):
            continue
        if flags & Added.NORMALIZED:
            normal = _normalized(model, as_text(name))
            late[_with_prefix_and_escapes(model, normal, kind != Kind.USER_DEFINED)] = token, flags
        else:
            early[as_text(name)] = token, flags
    return early, late


def _lacks_prefix(model, text, at_start):
    spaces = (" ", SPACE) if model.mode != "byte" and model.option("escape_whitespaces") else " "
    if model.prefix == Prefix.START_IF_MISSING:
        return at_start and not text.startswith(spaces)
    return model.prefix == Prefix.EVERY_IF_MISSING and not text.startswith(spaces)


def _is_special(model, token):
    return model.kinds[token] == Kind.CONTROL or Added.SPECIAL in model.added.get(token, Added(0))


def words(model, data, allowed=()):
    """Each word as bytes and each added token as its id. `allowed` has the special ids to match."""
    early, late = _added_tokens(model, allowed)
    dummy = model.mode != "byte" and not model.prefix and model.option("add_dummy_prefix")
    found = []
    for part in _cut(early, as_text(data)):
        if isinstance(part, int):
            found.append(part)
            dummy = dummy and _is_special(model, part)  # any other token starts the text
            continue
        normal = _normalized(model, part[1])
        if late:
            normal = _with_prefix_and_escapes(model, normal, True)
        elif normal and model.prefix == Prefix.EVERY:
            normal = " " + normal
        for inner in _cut(late, normal):
            if isinstance(inner, int):
                found.append(inner)
                dummy = dummy and _is_special(model, inner)
                continue
            prefixed = dummy or _lacks_prefix(model, inner[1], part[0] == inner[0] == 0)
            more = _words(model, " " + inner[1] if prefixed else inner[1])
            dummy = dummy and not more
            found += more
    return found
