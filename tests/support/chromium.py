"""Headless Chromium, driven through its DevTools pipe."""

import json
import os
import select
import subprocess
import time

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-back-forward-cache",  # with it, Back would not load the page again
)
KEY_CODES = {"Tab": 9, "Escape": 27, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39}


class Browser:
    def __init__(self, program, profile):
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [program, *FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"]
        # Chromium reads descriptor 3 and writes 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.events, self._unread, self._session, self._calls = [], b"", {}, 0
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium is silent"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        message, self._unread = self._unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, page, width=1200, *, dark=False):
        """Open a file, or an address."""
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.evaluate("try { sessionStorage.clear() } catch {}")
        self.load("Page.navigate", url=page if isinstance(page, str) else page.as_uri())

    def load(self, method, **params):
        """Make a call that loads a page, and wait for it."""
        self.events.clear()
        self.call(method, **params)
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def leave_and_come_back(self):
        """Go to another page, and press Back."""
        self.load("Page.navigate", url="data:text/html,elsewhere")
        self.load("Runtime.evaluate", expression="history.back()")

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def wait_for(self, expression):
        deadline = time.monotonic() + 60
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.02)

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).innerText")

    def each(self, selector, expression="node.textContent"):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(node => {expression})"
        )

    def ids(self, selector):
        """Return the ids of the tokens inside an element."""
        return self.each(f"{selector} .token", "+node.dataset.id")

    def focus(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).focus()")

    def type_in(self, selector, text):
        """Replace what a field holds."""
        self.focus(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def middle_of(self, selector):
        box = self.evaluate(
            f"var node = document.querySelector({selector!r});"
            "node.scrollIntoView({block: 'center'}); node.getBoundingClientRect().toJSON()"
        )
        frames = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        self.call("Runtime.evaluate", expression=frames, awaitPromise=True)
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def point_at(self, selector):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **self.middle_of(selector))

    def click(self, selector):
        place = self.middle_of(selector)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def tap(self, selector):
        touch = self.middle_of(selector)
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[touch])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def scrolls_sideways(self):
        page = "document.documentElement"
        return self.evaluate(f"{page}.scrollWidth > {page}.clientWidth")

    def press(self, key):
        code = KEY_CODES[key]
        for kind in ("rawKeyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def console(self):
        self.evaluate("0")  # events that came before the reply are read with it
        return self.seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def close(self):
        self.process.terminate()
        self.process.communicate()
