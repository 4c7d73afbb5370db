import pytest

import bpecore
from bpecore.analysis import report, report_html

HOSTILE = "</script><img src=x onerror=alert(1)><!--\x1b[2J\u202e$data"
WORDS = "[...document.querySelectorAll('#words .token')].map(token => +token.dataset.id)"


def write(tmp_path, data, **options):
    (tmp_path / "page.html").write_text(report_html(data, **options), "utf-8")
    return tmp_path / "page.html"


@pytest.mark.parametrize("width", [1200, 360])
def test_the_slider_moves_through_the_merges(browser, trained, lines, tmp_path, width):
    data = report(trained, texts=lines)
    page = write(tmp_path, data)
    browser.open(page, width)
    browser.evaluate("document.getElementById('slider').focus()")
    for key, code, stage in (("End", 35, -1), ("Home", 36, 0)):
        browser.press(key, code)
        ids = [token["id"] for stages in data["words"] for token in stages[stage]["tokens"]]
        assert browser.evaluate(WORDS) == ids
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    browser.press("ArrowRight", 39)
    assert browser.evaluate("document.getElementById('position').innerText").startswith("1 merge,")
    assert browser.console() == []
    requests = browser.seen("Network.requestWillBeSent")
    assert [event["request"]["url"] for event in requests] == [page.as_uri()]


def test_hover_width_and_filter(browser, trained, lines, tmp_path):
    data = report(trained, texts=lines)
    browser.open(write(tmp_path, data))
    box = browser.evaluate(
        "const token = document.querySelector('#passages .token'); token.scrollIntoView();"
        "token.getBoundingClientRect().toJSON()"
    )
    browser.call("Page.captureScreenshot")  # waits for the frame that has scrolled
    browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=box["x"] + 4, y=box["y"] + 8)
    first = data["passages"][0][0][0]
    assert browser.evaluate("document.getElementById('tip').innerText") == f"id {first['id']}"

    def type_in(field, text):
        browser.evaluate(f"document.getElementById('{field}').select()")
        browser.call("Input.insertText", text=text)

    type_in("width", "1000")
    assert "900K embedding" in browser.evaluate("document.getElementById('readout').innerText")
    wanted = str(data["audit"]["unused"][3]["id"])
    type_in("filter", wanted)
    listed = "[...document.querySelectorAll('#audit .token')].map(token => token.dataset.id)"
    assert browser.evaluate(listed) == [wanted]
    assert browser.console() == []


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


def test_the_page_stays_small_however_much_is_found(trained, lines):
    data = report(trained, texts=lines[:50])
    data["audit"]["unused"] = [data["audit"]["unused"][0] | {"text": "<" * 999}] * 200_000
    assert len(report_html(data).encode()) < 1_000_000
