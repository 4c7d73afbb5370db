"""`bpecore play`: its page in a browser, and its server, which these tests start on 127.0.0.1."""

import base64
import json
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

import bpecore
from bpecore.analysis import explain
from bpecore.analysis.play import MAX_TEXT, Playground, Server

MARKUP = "</script><img src=x onerror=alert(1)><b>$data &amp;"
FIRST = ".model:first-child"


@contextmanager
def serving(models, port=0):
    with Server(Playground(models), port) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture(scope="module")
def models(lines):
    options = {"texts": [*lines, *[MARKUP] * 200], "vocab_size": 700}
    return {
        MARKUP: bpecore.train(**options, mode="byte", special_tokens=["<|end|>", "<img src=y>"]),
        "codepoint": bpecore.train(**options),
    }


@pytest.fixture(scope="module")
def server(models):
    with serving(models) as server:
        yield server


def settle(browser):
    browser.wait_for("document.getElementById('models').ariaBusy === 'false'")


@pytest.fixture
def page(browser, server):
    browser.open(server.url)
    settle(browser)
    return browser


def enter(page, text):
    page.type_in("#text", text)
    settle(page)


def assert_shows(page, models, text, **options):
    for n, tok in enumerate(models.values(), 1):
        card, ids = f".model:nth-child({n})", tok.encode(text, **options)
        assert page.ids(f"{card} .output") == ids
        assert page.text(f"{card} .ids").split() == list(map(str, ids))
        assert page.text(f"{card} .count b") == f"{len(ids):,}"


def test_what_is_typed_gets_the_ids_of_encode(page, models, server):
    for text in (
        "🦊 👩‍🚀 naïve",
        "日本語のテキスト、한국어",
        "\ufeff a\tb\n\n c\u202e",
        MARKUP,
        "",
    ):
        enter(page, text)
        assert_shows(page, models, text)
    for character in "a 日🦊":
        page.call("Input.insertText", text=character)
    settle(page)
    assert_shows(page, models, "a 日🦊")
    assert page.text("#size") == "4 characters, 9 of 100,000 bytes"
    assert page.console() == []
    urls = {event["request"]["url"] for event in page.seen("Network.requestWillBeSent")}
    assert urls == {server.url, f"{server.url}encode?special=0&run={server.playground.run}"}


def test_markup_stays_text(page):
    enter(page, MARKUP + "<img src=y>")
    shown = "".join(page.each(f"{FIRST} .output .token"))
    assert shown == (MARKUP + "<img src=y>").replace(" ", "·")
    assert page.text(f"{FIRST} h2") == MARKUP and "<img src=y>" in page.text(".warning")
    page.click("#special")
    settle(page)
    page.click(f"{FIRST} .output .token:last-child")
    page.wait_for("document.querySelector('.detail').innerText.includes('<img·src=y>')")
    assert page.evaluate("[document.images.length, document.scripts.length]") == [0, 2]
    assert page.console() == []


def test_the_switch_for_special_tokens_and_the_warnings(page, models):
    text = "a<|end|></s> "
    enter(page, text)
    assert_shows(page, models, text)
    space, special = page.each(f"{FIRST} .warning")
    assert "ends in a space" in space and "Match special tokens" in special
    page.click("#special")
    settle(page)
    assert_shows(page, models, text, allowed_special="all")
    assert len(page.each(f"{FIRST} .warning")) == 1


def test_a_chosen_token_shows_its_bytes_and_merges(page, models):
    enter(page, "a the")
    page.click(f"{FIRST} .output .token")
    page.press("ArrowRight")
    page.wait_for("document.querySelector('.bytes')?.innerText === '20 74 68 65'")
    (word,) = explain(models[MARKUP], " the", steps=True)["words"]
    rows = [word["symbols"], *(step["tokens"] for step in word["steps"])]
    assert page.ids(".steps") == [token["id"] for row in rows for token in row]
    page.point_at(f"{FIRST} .output .token:last-child")
    assert page.each(".output .linked") == ["·the", "·the"]
    page.press("Escape")
    assert page.each(".detail", "node.hidden") == [True, True]


def hold_back_the_next_answer(page):
    """It waits for `release()` in the page, where no abort can reach it any more."""
    page.evaluate("""{
        const realFetch = fetch;
        window.fetch = async (...request) => {
          window.fetch = realFetch;
          const answer = await (await realFetch(...request)).json();
          await new Promise((resume) => (window.release = resume));
          return { ok: true, json: async () => answer };
        };
    }""")


def test_a_slow_answer_never_overwrites_a_newer_one(page, models):
    hold_back_the_next_answer(page)
    page.type_in("#text", "the older text")
    page.wait_for("'release' in window")
    enter(page, "newer")
    page.evaluate("release(); setTimeout(() => (window.released = true))")
    page.wait_for("window.released")
    assert_shows(page, models, "newer")


def can_copy(page):
    return page.each(".ids-heading button", "!node.disabled")


def test_the_page_shows_that_it_waits_and_copies_only_current_ids(page):
    is_waiting = "getComputedStyle(document.getElementById('waiting')).visibility === 'visible'"
    assert can_copy(page) == [True, True] and not page.evaluate(is_waiting)
    hold_back_the_next_answer(page)
    page.type_in("#text", "slow")
    page.wait_for(f"'release' in window && {is_waiting}")
    assert can_copy(page) == [False, False]
    page.evaluate("release()")
    settle(page)
    assert can_copy(page) == [True, True] and not page.evaluate(is_waiting)
    enter(page, "")
    assert can_copy(page) == [False, False]


def test_tab_reaches_every_control(page):
    enter(page, "a the")
    controls = "button, textarea, input, .output"
    page.focus("#examples button")
    for _ in range(2 * len(page.each(controls))):  # a chosen token adds a button
        page.evaluate(f"(document.activeElement.closest({controls!r}) ?? {{}}).reached = true")
        if page.evaluate("document.activeElement.matches('.token')"):
            page.wait_for(
                "!document.activeElement.closest('.model').querySelector('.detail').hidden"
            )
        page.press("Tab")
    assert all(page.each(controls, "node.hidden || !!node.reached"))


@pytest.mark.parametrize("how", ["reload", "back"])
def test_the_text_stays_with_its_ids(page, models, how):
    text = "kept <|end|></s>"
    page.click("#special")
    enter(page, text)
    if how == "reload":
        page.load("Page.reload")
    else:
        page.leave_and_come_back()
    settle(page)
    assert page.each("#text", "node.value") == [text]
    assert page.each("#special", "node.checked") == [True]
    assert_shows(page, models, text, allowed_special="all")


def test_a_page_of_an_earlier_server_says_that_it_is_stale(browser, models):
    with serving(models) as server:
        browser.open(server.url)
        settle(browser)
    swapped = dict(reversed(models.items()))
    with serving(swapped, server.server_address[1]):
        enter(browser, "whose ids?")
        assert "stale" in browser.text("#problem") and browser.ids("#models .output") == []
        browser.load("Page.reload")
        settle(browser)
        assert_shows(browser, swapped, "whose ids?")


def test_a_long_text_is_counted_whole_and_one_over_the_limit_is_refused(page, models):
    text = "q" * 1100
    enter(page, text)
    assert page.text(".count b") == "1,100" and len(page.ids(".model:first-child .output")) == 1000
    page.evaluate("document.querySelectorAll('.output + button').forEach(more => more.click())")
    assert_shows(page, models, text)
    enter(page, "日" * (MAX_TEXT // 3 + 1))
    assert "limit of 100,000 bytes" in page.text("#problem") and page.ids("#models") == []
    enter(page, "short")
    assert page.text("#problem") == ""


def test_a_phone_and_a_server_that_has_stopped(browser, models):
    with serving(models) as server:
        browser.open(server.url, 360)
        enter(browser, "-" * 300 + " 日本語" * 20)
        browser.click(".output .token")
        browser.wait_for("document.querySelector('.steps') !== null")
        assert not browser.scrolls_sideways()
        browser.evaluate("window.fetch = () => Promise.reject(new TypeError())")
    enter(browser, "anyone there?")
    assert "still running" in browser.text("#problem") and browser.ids("#models .output") == []


def request(server, method, path, body=None, **headers):
    with closing(HTTPConnection(*server.server_address, timeout=60)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "example.test"}, 403),
        ({"Host": "127.0.0.1.example.test"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://example.test"}, 403),
    ],
)
def test_only_requests_addressed_to_loopback_are_answered(server, headers, status):
    assert server.server_address[0] == "127.0.0.1"
    assert request(server, "GET", "/", **headers)[0] == status
    assert request(server, "GET", "/token?model=0&id=5", **headers)[0] == status
    assert request(server, "POST", "/encode", b"text", **headers)[0] == status


def test_the_server_refuses_what_it_cannot_answer(server, capsys):
    assert request(server, "POST", "/encode", b"\xff" * MAX_TEXT)[0] == 200
    for size in (MAX_TEXT + 1, 50 * MAX_TEXT):
        status, message = request(server, "POST", "/encode", b"a" * size)
        assert status == 413 and "the limit is 100,000" in message
    assert request(server, "POST", "/encode", **{"Content-Length": "-1"})[0] == 411
    assert request(server, "POST", "/", b"text")[0] == 404
    queries = ("", "model=0&id=700", "model=0&id=-1", "model=-1&id=5", "model=0&id=" + "9" * 30)
    for path in ("/play.js", *(f"/token?{query}" for query in queries)):
        assert request(server, "GET", path)[0] == 404, path
    assert capsys.readouterr() == ("", "")


def test_a_model_that_lacks_a_byte_says_so_and_the_others_go_on(models):
    ranks = b"".join(b"%s %d\n" % (base64.b64encode(t), i) for i, t in enumerate([b"a", b"b"]))
    playground = Playground({"ab": bpecore.load(ranks, pattern="gpt2"), **models})
    lacking, *others = json.loads(json.dumps(playground.encode(b"abc", special=False)))
    assert "byte" in lacking["error"] and all(other["spans"] for other in others)
