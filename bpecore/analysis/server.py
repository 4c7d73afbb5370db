"""The server of `bpecore play`."""

from .play import Server

__all__ = ["Server"]
