"""A corpus to a token file, or to a folder of shards."""

from .encoding_files import TokenFiles, encode_files

__all__ = ["TokenFiles", "encode_files"]
