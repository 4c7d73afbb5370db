"""Serve a page on which to type and see each model's tokens.

The page is on 127.0.0.1 only, needs no network, and takes a text of up to 100,000 bytes. Open the
address that is printed. Ctrl-C stops the server.
"""

from __future__ import annotations

import argparse
import sys

from ..analysis.play import Playground, Server
from .flags import add_models_argument, load_models

_LAST_PORT = 65535


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_models_argument(parser)
    parser.add_argument("--port", type=_port, default=0, metavar="N", help="default: a free one")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > _LAST_PORT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to {_LAST_PORT}")
    return int(text)


def run(args: argparse.Namespace) -> int:
    playground = Playground(load_models(args))
    try:
        server = Server(playground, args.port)
    except OSError as error:
        raise OSError(
            f"cannot listen on port {args.port} ({error.strerror}): "
            "choose another, or leave out --port to get a free one"
        ) from None
    with server:
        print(server.url, flush=True)
        print("Open that address in a browser. Ctrl-C stops the server.", file=sys.stderr)
        server.serve_forever()
    return 0
