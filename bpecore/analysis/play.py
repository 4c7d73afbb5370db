"""`bpecore play`: what its page shows, and a server that only this machine's own pages can use.

GET  /                        the page
POST /encode?special=0|1      the tokens of the body, which is the text
GET  /token?model=N&id=N      one token's bytes and merges

The page adds `run=`, which names the server that made it. A later server may have other models.
"""

from __future__ import annotations

import json
import os
import re
import secrets
import socketserver
import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from ..model import Kind
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of
from .explaining import steps_of, warnings_about
from .merges import Data, Merges
from .reporting import describe_model, page

MAX_TEXT = 100_000  # bytes


class Playground:
    def __init__(self, models: Mapping[str, Tokenizer]) -> None:
        self.run = secrets.token_hex(8)  # tells this server's pages from an earlier one's
        self._names = list(models)
        self._models = [Merges(tok) for tok in models.values()]
        self._catching_warnings = threading.Lock()  # `catch_warnings` is for one thread at a time

    def page(self) -> str:
        models = [
            describe_model(merges) | {"name": name, "example": _special_example(merges.tok)}
            for name, merges in zip(self._names, self._models, strict=True)
        ]
        data = {"models": models, "max_text": MAX_TEXT, "run": self.run}
        return page("play", ", ".join(self._names), data)

    def encode(self, data: bytes, *, special: bool) -> list[Data]:
        """Return each model's tokens and warnings, or the `error` with which it refuses a text."""
        results = []
        for merges in self._models:
            with self._catching_warnings, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    result = _encoded(merges, data, special)
                except ValueError as error:  # a rank file may lack some bytes
                    result = {"spans": [], "tokens": {}, "warnings": [], "error": str(error)}
            result["warnings"] += [str(warning.message) for warning in caught]
            results.append(result)
        return results

    def token(self, model: int, token: int) -> Data:
        """Return a token's bytes, its kind, and the merges that make it."""
        if not 0 <= model < len(self._models):
            raise ValueError(f"there is no model {model}")
        merges = self._models[model]
        name = merges.tok.id_to_token(token)  # raises for an id that has no token
        no_steps = {"symbols": [merges.describe(token)], "steps": []}
        return (steps_of(merges, [token]) if merges.exist else no_steps) | {
            "name": name,
            "kind": _kind(merges, token),
            "bytes": list(merges.spelling([token])),
        }


def _special_example(tok: Tokenizer) -> str | None:
    """Pick a special token for the page's example, by preference the one that ends a text."""
    names = {i: name for name, i in tok.special_tokens.items()}
    return names[tok.eos_id] if tok.eos_id in names else next(iter(names.values()), None)


def _encoded(merges: Merges, data: bytes, special: bool) -> Data:
    spans = encoding_of(merges.tok, allowed_special="all" if special else ()).spans(data)
    ids = [i for i, _, _ in spans]
    return {
        "spans": spans,
        "tokens": {i: merges.describe(i) for i in set(ids)},
        "warnings": list(warnings_about(merges, data, ids, "turn on “Match special tokens”")),
    }


def _kind(merges: Merges, token: int) -> str:
    kind = merges.model.kinds[token]
    if kind == Kind.UNKNOWN:
        return "unknown"
    if token in merges.tok.special_tokens.values():
        return "special"
    if kind == Kind.USER_DEFINED or token in merges.model.added:
        return "added"
    if kind == Kind.BYTE:
        return "fallback"
    return "ordinary" if merges.exist else "unmerged"


# ---- The server ----

ADDRESS = "127.0.0.1"
# Any port will do, since a tunnel such as `ssh -L` may change it.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_CHUNK = 1 << 16
_STALE = "This page is stale, since bpecore play was restarted. Reload it: your text stays."


class Server(socketserver.ThreadingTCPServer):
    """Unlike `http.server.HTTPServer`, it asks no name server for the machine's name."""

    allow_reuse_address = os.name == "posix"  # on Windows it would share a port that is in use
    daemon_threads = True
    request_queue_size = 64  # each key that is typed opens a connection

    def __init__(self, playground: Playground, port: int) -> None:
        self.playground = playground
        super().__init__((ADDRESS, port), _Handler)
        self.url = f"http://{ADDRESS}:{self.server_address[1]}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30  # seconds, after which a silent connection gives its thread back

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page hangs up on an answer that it no longer needs
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Print nothing for a request."""

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if self._is_foreign():
            self._refuse_foreign()
        elif self._is_stale(query):
            self._refuse(HTTPStatus.CONFLICT, _STALE)
        elif path == "/":
            self._send(HTTPStatus.OK, "text/html", self.server.playground.page())
        elif path == "/token":
            self._send_token(dict(parse_qsl(query)))
        else:
            self._refuse(HTTPStatus.NOT_FOUND, f"there is no such page: open {self.server.url}")

    def do_POST(self) -> None:
        path, _, query = self.path.partition("?")
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,18}", length):
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "the request needs a Content-Length")
            return
        size = int(length)
        if self._is_foreign():
            self._refuse_foreign()
        elif self._is_stale(query):
            self._refuse(HTTPStatus.CONFLICT, _STALE)
        elif path != "/encode":
            self._refuse(HTTPStatus.NOT_FOUND, "post the text to /encode")
        elif size > MAX_TEXT:
            message = f"the text has {size:,} bytes, and the limit is {MAX_TEXT:,}"
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        else:
            special = dict(parse_qsl(query)).get("special") == "1"
            self._send_json(self.server.playground.encode(self.rfile.read(size), special=special))
            return
        # Closing with the body unread would reset the connection, and lose the refusal.
        while size and (chunk := self.rfile.read(min(size, _CHUNK))):
            size -= len(chunk)

    def _is_foreign(self) -> bool:
        """Tell a request from another site's page, or to a name that was pointed at loopback."""
        host = self.headers.get("Host", "")
        own_origin = f"http://{host}"
        origin = self.headers.get("Origin", own_origin)
        return not _LOOPBACK_HOST.fullmatch(host) or origin != own_origin

    def _is_stale(self, query: str) -> bool:
        run = self.server.playground.run
        return dict(parse_qsl(query)).get("run", run) != run

    def _send_token(self, query: dict[str, str]) -> None:
        try:
            token = self.server.playground.token(int(query["model"]), int(query["id"]))
        except (LookupError, ValueError, OverflowError):
            self._refuse(HTTPStatus.NOT_FOUND, "there is no such token")
        else:
            self._send_json(token)

    def _refuse_foreign(self) -> None:
        self._refuse(HTTPStatus.FORBIDDEN, f"this server answers only at {self.server.url}")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "text/plain", message)

    def _send_json(self, value: object) -> None:
        self._send(HTTPStatus.OK, "application/json", json.dumps(value, separators=(",", ":")))

    def _send(self, status: HTTPStatus, content_type: str, text: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)
