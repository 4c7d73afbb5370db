"""The built-in tables, the charsmap format and rule files, against sentencepiece."""

import struct

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from bpecore.errors import ModelError
from bpecore.model import file_schema, protobuf
from bpecore.steps import normalization


def theirs(charsmap):
    spec = {"precompiled_charsmap": charsmap}
    return sentencepiece.SentencePieceNormalizer(
        normalizer_spec=protobuf.serialize(spec, file_schema.NORMALIZER)
    )


def charsmap_of(normalizer):
    spec = protobuf.parse(normalizer.serialized_normalizer_spec(), file_schema.NORMALIZER)
    return spec["precompiled_charsmap"]


@pytest.mark.parametrize("name", ["nfkc", "nfkc_cf", "nmt_nfkc", "nmt_nfkc_cf"])
def test_built_in_tables_equal_sentencepieces_rule_for_rule(name):
    expected = sentencepiece.SentencePieceNormalizer(rule_name=name).decompile()
    assert len(expected) > 225_000
    assert list(normalization.decompile(normalization.builtin_charsmap(name)).items()) == expected


def test_identity_is_empty_and_other_names_are_refused():
    assert normalization.decompile(normalization.builtin_charsmap("identity")) == {}
    with pytest.raises(ValueError, match=r"'\.\./nfc'.*nmt_nfkc"):
        normalization.builtin_charsmap("../nfc")


words = st.text("ab\x01é中🦊", max_size=4) | st.text(st.characters(codec="utf-8", min_codepoint=1))
tables = st.lists(
    st.tuples(words.filter(bool), words).filter(lambda rule: rule[0] != rule[1]), min_size=1
).map(dict)


@given(tables)
def test_each_library_reads_the_others_charsmap(rules):
    ours = theirs(normalization.compile_rules(rules))
    original = sentencepiece.SentencePieceNormalizer(norm_map=list(rules.items()))
    assert dict(ours.decompile()) == rules
    assert normalization.decompile(charsmap_of(original)) == rules
    text = "\0".join(rules) + "".join(rules)
    assert ours.normalize(text) == original.normalize(text)


@pytest.mark.parametrize(
    "content",
    [b"41", b"41\t42\r\n", b" U+41  300\t0xC0 \t# \xff\n42\t\tgone\n", b"41\t42\n41\t43 44"],
)
def test_rule_files_are_read_as_sentencepiece_reads_them(tmp_path, content):
    path = tmp_path / "rules.tsv"
    path.write_bytes(content)
    expected = sentencepiece.SentencePieceNormalizer(rule_tsv=str(path)).decompile()
    assert normalization.decompile(normalization.charsmap_from_tsv(path)) == dict(expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_rule_files_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "rules.tsv"
    path.write_text("41\t42\t# é\n\n43\t44\n \n\n", encoding, newline=newline)
    assert normalization.read_rules(path) == {"A": "B", "C": "D"}
    path.write_text("\n", encoding, newline=newline)
    with pytest.raises(ValueError, match=r"rules\.tsv holds no rules"):
        normalization.read_rules(path)


@pytest.mark.parametrize("line", ["\t41", "# note", "41\tzz", "D800\t41", "41\t110000", "F" * 20])
def test_a_bad_line_is_named(tmp_path, line):
    path = tmp_path / "rules.tsv"
    path.write_text(f"41\t42\n{line}\n43\t44\n")
    with pytest.raises(ValueError, match=r"rules\.tsv, line 2"):
        normalization.charsmap_from_tsv(path)


@pytest.mark.parametrize(
    "rules",
    [{}, {"": "a"}, {"a": "a"}, {"a\0": "b"}, {"a": "\0"}, {"a" * n: "b" for n in range(1, 33)}],
)
def test_rules_that_a_charsmap_cannot_hold_are_refused(rules):
    with pytest.raises(ValueError, match="rule"):
        normalization.compile_rules(rules)


def test_a_damaged_charsmap_is_refused():
    good = normalization.compile_rules({"a": "b"})
    cells = [1 << 10] + [1 << 31] * 255
    cells[1 ^ 97] = 97 << 10 | 97  # "a" leads from the root back to the root
    for bad in (good[:3], good[:500], good[:-1], struct.pack("<257I", 1024, *cells) + b"\0"):
        with pytest.raises(ModelError, match="damaged"):
            normalization.decompile(bad)
