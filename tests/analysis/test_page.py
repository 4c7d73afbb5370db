import json
import re

import pytest

import bpecore
from bpecore.analysis import report, report_html

HOSTILE = "</script><img src=x onerror=alert(1)><!--\x1b[2J\u202e$data"


def write(tmp_path, data, **options):
    (tmp_path / "page.html").write_text(report_html(data, **options), "utf-8")
    return tmp_path / "page.html"


@pytest.fixture(scope="module")
def data(trained, lines):
    return report(trained, texts=lines)


def ids_at(data, size):
    """List each sample word's ids under a vocabulary of this size."""
    stages = ([s for s in word if s["vocab_size"] <= size][-1] for word in data["words"])
    return [[token["id"] for token in stage["tokens"]] for stage in stages]


def test_the_slider_starts_unmerged_and_stops_at_every_merge(browser, trained, data, tmp_path):
    page = write(tmp_path, data)
    browser.open(page)
    smallest = data["curve"][0]["vocab_size"]
    assert [stop["vocab_size"] for stop in data["stops"]] == list(range(smallest, 901))
    assert browser.text("#position").startswith("0 merges,")
    assert browser.text("#symbols") == {"byte": "bytes", "codepoint": "characters"}[trained.mode]
    browser.focus("#slider")
    ever_marked = False
    for merges in range(1, 25):
        browser.press("ArrowRight")
        before, now = ids_at(data, smallest + merges - 1), ids_at(data, smallest + merges)
        assert browser.text("#position").startswith(f"{merges} merge")
        assert browser.ids("#words") == [i for word in now for i in word]
        marked = browser.each(".word", "node.matches('.changed')")
        assert marked == [a != b for a, b in zip(before, now, strict=True)]
        ever_marked |= any(marked)
    assert ever_marked
    browser.press("End")
    assert browser.ids("#words") == [i for word in ids_at(data, 900) for i in word]
    assert browser.console() == []
    requests = browser.seen("Network.requestWillBeSent")
    assert [event["request"]["url"] for event in requests] == [page.as_uri()]


def test_a_word_in_bytes_is_labelled_and_play_goes_to_its_next_change(browser, tmp_path):
    tok = bpecore.train(counts={"xy": 9, "слово": 2}, vocab_size=259, mode="byte")
    browser.open(write(tmp_path, report(tok, texts=["слово"])))
    assert browser.text(".word .note") == "слово · 10 tokens"
    assert browser.text(".word .token") == "\\xd1"
    browser.evaluate("playStep()")
    assert browser.text("#position").startswith("2 merges")


def test_a_point_on_the_curve_stays_chosen(browser, data, tmp_path):
    browser.open(write(tmp_path, data), 360)
    at_first = browser.text("#readout")
    browser.tap("#chart")
    browser.point_at("h1")
    browser.evaluate("dispatchEvent(new Event('resize'))")
    assert browser.text("#readout") != at_first
    browser.focus("#chart")
    for key, place in (("End", -1), ("ArrowLeft", -2), ("Home", 0), ("ArrowRight", 1)):
        browser.press(key)
        assert "{vocab_size:,}\n{tokens:,} tokens".format(**data["curve"][place]) in browser.text(
            "#readout"
        )


def test_pointer_and_keyboard_reach_an_id(browser, data, tmp_path):
    browser.open(write(tmp_path, data))
    first, second = data["passages"][0][0][:2]
    browser.point_at("#passages .token")
    assert browser.text("#tip") == f"id {first['id']}"
    browser.point_at("h1")
    browser.focus("#slider")
    for key in ("Tab", "Tab", "Tab", "ArrowRight"):  # past the words and the first merges
        browser.press(key)
    assert browser.text("#tip:not([hidden])") == f"id {second['id']}"


def test_a_bad_width_is_flagged(browser, data, tmp_path):
    browser.open(write(tmp_path, data))
    for width in ("1000", "0", "-5", "1.5", "2000000", "e"):
        browser.type_in("#width", width)
        assert "900K embedding" in browser.text("#readout")
        assert ("whole number" in browser.text("#width-problem")) == (width != "1000")
    browser.type_in("#width", "10")
    assert browser.text("#width-problem") == "" and "9K embedding" in browser.text("#readout")


def test_counts_carry_units_and_the_corpus_is_named(browser, trained, lines, tmp_path):
    (tmp_path / "<b>.txt").write_text("\n".join([*lines[:300], "of " * 900]), "utf-8")
    data = report(trained, tmp_path / "<b>.txt")
    browser.open(write(tmp_path, data))
    assert "on <b>.txt: " in browser.text("#summary")
    assert f"{data['corpus']['tokens']:,} tokens" in browser.text("#figures")
    assert browser.text("#unused .badge") == f"{len(data['audit']['unused']):,} tokens"
    assert re.fullmatch(r" \d uses?", browser.each("#rare small")[0])
    assert re.fullmatch(r" \d+ uses in \d+ lines?", browser.each("#concentrated small")[0])


def test_the_audit_lists_every_token_and_filters_by_script(browser, tmp_path):
    words = ["Жук", " return", " extraordinary", "日本", "a\tb\x01", "-" * 16, "x·y"]
    options = {"mode": "byte", "pattern": None, "hard_vocab_limit": False}
    tok = bpecore.train(texts=words, vocab_size=400, **options)
    data = report(tok, texts=["Жук"])
    unused = {token["id"]: token for token in data["audit"]["unused"]}
    browser.open(write(tmp_path, data))
    browser.evaluate("document.querySelector('#unused button').click()")
    listed = browser.ids("#unused")
    assert sorted(listed) == sorted(unused)
    assert unused[listed[0]]["text"] == " extraordinary"
    fragments = [unused[i]["partial"] for i in listed]
    assert fragments == sorted(fragments) and fragments[-1]
    outlined = browser.each("#unused .token", "node.matches('.intermediate')")
    assert outlined == [unused[i]["intermediate"] for i in listed] and any(outlined)
    for i, shown in zip(listed, browser.each("#unused .token"), strict=True):
        for query in (shown, str(i)):
            browser.type_in("#filter", query)
            assert browser.ids("#unused")[0] == i, query
    browser.type_in("#filter", "")
    browser.evaluate(
        "[...script.options].find(option => option.text === 'Han').selected = true;"
        "script.dispatchEvent(new Event('change'))"
    )
    assert browser.each("#audit .token") == ["日本", "日"]
    assert browser.console() == []


@pytest.mark.parametrize(
    ("name", "query", "token"),
    [("gpt2", "SolidGoldMagikarp", 43453), ("o200k_base.tiktoken", "·cocos", 199997)],
)
def test_a_large_model_s_page(browser, published, lines, tmp_path, name, query, token):
    page = write(tmp_path, report(published(name), texts=lines), title="a-long-name" * 9)
    assert page.stat().st_size < 3_000_000
    browser.open(page, 360)
    assert not browser.scrolls_sideways()
    browser.type_in("#filter", query)
    assert browser.ids("#unused")[0] == token
    assert browser.console() == []


def test_no_sideways_scroll_on_a_phone(browser, data, tmp_path):
    data = data | {
        "curve": [point | {"tokens": point["tokens"] * 10**7} for point in data["curve"]]
    }
    browser.open(write(tmp_path, data), 360)
    assert not browser.scrolls_sideways()


def test_markup_in_tokens_stays_text(browser, tmp_path):
    options = {"mode": "byte", "pattern": None, "hard_vocab_limit": False}
    tok = bpecore.train(texts=[HOSTILE] * 2, vocab_size=400, **options)
    browser.open(write(tmp_path, report(tok, texts=[HOSTILE]), title=HOSTILE))
    assert browser.evaluate("document.querySelector('#passages .token').textContent") == (
        HOSTILE.replace(" ", "·").replace("\x1b", "\\u{1b}").replace("\u202e", "\\u{202e}")
    )
    assert browser.evaluate("document.querySelector('h1').textContent").startswith("</script><img")
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 2]
    assert browser.console() == []


def test_a_model_with_no_merges_on_one_character(browser, tmp_path):
    tok = bpecore.train(texts=["a"], vocab_size=256, mode="byte")
    browser.open(write(tmp_path, report(tok, texts=["a"])))
    assert "too few to tell" in browser.evaluate("document.body.innerText")
    assert browser.console() == []


def test_the_controls_agree_with_the_page_after_the_browsers_back(browser, data, tmp_path):
    def state():
        return browser.each("input, select", "node.value"), browser.text("main")

    browser.open(write(tmp_path, data))
    fresh = state()
    browser.type_in("#filter", "zz")
    browser.type_in("#width", "4096")
    changed = state()
    browser.leave_and_come_back()
    assert fresh != changed and state() in (fresh, changed)


def test_a_page_that_is_printed_to_a_terminal_holds_no_control_character():
    text = "clear \x9b2J \x1b[2J \x7f \u202e " * 20
    tok = bpecore.train(texts=[text], vocab_size=280, hard_vocab_limit=False)
    page = report_html(report(tok, texts=[text]))
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", page)
    payload = re.search('type="application/json">(.*?)</script>', page)[1]
    shown = [token["text"] for line in json.loads(payload)["passages"][0] for token in line]
    assert "clear \x9b2J" in "".join(shown)
