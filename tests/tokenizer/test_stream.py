"""Decoding one id at a time."""

import random

import pytest
import zoo
from hypothesis import given, settings
from hypothesis import strategies as st

import bpecore

few = settings(max_examples=settings().max_examples // 3)
# Low ids are specials and single bytes; these are the bytes that start and continue characters.
IDS = st.lists(st.integers(0, 799) | st.integers(0x80, 0xF8) | st.sampled_from([0, 1, 2, 32, 799]))


def streamed(stream, ids):
    return [*map(stream.push, ids), stream.flush()]


@pytest.mark.parametrize("name", zoo.NAMES)
@given(ids=IDS, skip=st.booleans())
def test_chunks_join_to_what_decode_gives(name, ids, skip):
    tok = zoo.get(name)
    stream = tok.stream_decoder(skip_special=skip)
    for _ in range(2):  # a flush readies it for another stream
        assert "".join(streamed(stream, ids)) == tok.decode(ids, skip_special=skip)
    raw = [*map(stream.push_bytes, ids), stream.flush_bytes()]
    assert b"".join(raw) == tok.decode_bytes(ids, skip_special=skip)


@pytest.mark.parametrize("name", ["gpt2", "llama"])
@given(st.text(st.characters(codec="utf-8", exclude_characters="▁\ufffd")))
def test_each_character_comes_whole_and_as_soon_as_it_can(name, text):
    tok = zoo.get(name)
    ids, stream, shown = tok.encode(text), tok.stream_decoder(), ""
    for count, token in enumerate(ids, 1):
        shown += stream.push(token)
        assert shown == tok.decode(ids[:count], errors="ignore")
    assert (shown, stream.flush()) == (text, "")


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_no_run_of_bad_bytes_is_held_back(name):
    tok = zoo.get(name)
    lead, rest = tok.encode("𠮷")[-4:-2]
    for token in (lead, rest):
        assert all(streamed(tok.stream_decoder(), [token] * 500)[1:-1])


def test_a_denormalizing_rule_may_span_tokens(tmp_path):
    (tmp_path / "rules.tsv").write_text("61 62 63\t58\n61\t59\n")
    tok = bpecore.train(
        texts=["abc a b"], vocab_size=264, denormalization_rule_tsv=tmp_path / "rules.tsv"
    )
    assert tok.decode(tok.encode("abc ab")) == "X Yb"
    rng = random.Random(0)
    for _ in range(300):
        ids = rng.choices([1, 3 + 0x61, 3 + 0xC3, *range(259, 264)], k=8)
        assert "".join(streamed(tok.stream_decoder(), ids)) == tok.decode(ids)


def test_a_mistake_leaves_the_stream_as_it_was():
    stream = zoo.get("gpt2").stream_decoder()
    assert stream.push(0xC3) == ""
    for bad in (-1, 800, 2**40):
        with pytest.raises(ValueError, match=f"id {bad} is out of range"):
            stream.push(bad)
    with pytest.raises(ValueError, match="began with push: end it with flush"):
        stream.push_bytes(0xA9)
    assert stream.push(0xA9) == "é"


def test_streaming_llama_2(published):
    tok = published("llama2.model")
    stream = tok.stream_decoder()
    assert [*map(stream.push, tok.encode("go on now")), stream.flush()] == ["go", " on", " now", ""]
    ids = [748, 29871, 243, 162, 169, 141]
    assert [*map(stream.push, ids), stream.flush()] == ["go", " ", "", "", "", "🦊", ""]
    assert list(map(stream.push_bytes, ids)) == [b"go", b" ", b"\xf0", b"\x9f", b"\xa6", b"\x8a"]


# ---- Prompts, stop strings and invalid ids ----


def before_first(stops, text):
    return text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]


def test_a_stream_continues_its_prompt(published):
    tok = published("llama2.model")
    stream = tok.stream_decoder(after=tok.encode("Once upon"))
    for _ in range(2):
        assert streamed(stream, [tok.token_to_id("▁time")]) == [" time", ""]
    *start, last = tok.encode("🦊")
    assert tok.stream_decoder(after=start).push(last) == "🦊"


@pytest.mark.parametrize("name", zoo.NAMES)
@few
@given(data=st.data(), prompt=IDS, ids=IDS, skip=st.booleans())
def test_the_text_is_decodes_from_the_prompt_to_the_first_stop(name, data, prompt, ids, skip):
    tok = zoo.get(name)
    shown = "".join(map(tok.stream_decoder(skip_special=skip).push, prompt))
    text = tok.decode(prompt + ids, skip_special=skip).removeprefix(shown)
    slices = st.builds(lambda at, size: text[at : at + size], st.integers(0, 30), st.integers(1, 5))
    stops = data.draw(st.lists(slices.filter(bool) | slices.map(lambda s: s + "\0"), max_size=3))
    stream = tok.stream_decoder(after=prompt, stop=stops, skip_special=skip)
    for _ in range(2):
        assert "".join(streamed(stream, ids)) == before_first(stops, text)
        assert stream.stopped == any(stop in text for stop in stops)


@given(text=st.text("ab é", max_size=12), stops=st.lists(st.text("abé", min_size=1, max_size=4)))
def test_it_does_not_matter_how_the_ids_divide_the_text(text, stops):
    tok = zoo.get("gpt2")
    for ids in (tok.encode(text), list(text.encode())):
        stream, shown = tok.stream_decoder(stop=stops), ""
        for token in ids:
            shown += stream.push(token)
            if stream.stopped:
                break
        assert shown + stream.flush() == before_first(stops, text)
        raw = b"".join([*map(stream.push_bytes, ids), stream.flush_bytes()])
        assert raw == before_first(stops, text).encode()


def test_only_what_may_begin_a_stop_string_is_held_back():
    stream = zoo.get("gpt2").stream_decoder(stop="END")
    assert list(map(stream.push, b"aENEx")) == ["a", "", "", "EN", "Ex"]
    assert [(stream.push(i), stream.stopped) for i in b"ENDa"][1:] == [
        ("", False),
        ("", True),
        ("", True),
    ]
    assert (stream.flush(), stream.stopped) == ("", True)
    assert (stream.push(97), stream.stopped) == ("a", False)


def test_ids_with_no_token_can_be_skipped():
    stream = zoo.get("gpt2").stream_decoder(after=[-100, 97], skip_invalid=True)
    assert streamed(stream, [0xC3, 800, -1, 2**70, 0xA9]) == ["", "", "", "", "é", ""]
    with pytest.raises(TypeError):
        stream.push(None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"after": "text"}, "after takes the prompt's ids"),
        ({"after": [1, -100]}, "id -100 at position 1 is out of range"),
        ({"stop": [2]}, "stop takes strings, not 2"),
        ({"stop": ["a", ""]}, "a stop string is empty"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        zoo.get("gpt2").stream_decoder(**options)
