"""SentencePiece's `.vocab` file: a line for each piece, with its score. It is never read back."""

from __future__ import annotations

import os

from ..errors import ModelError
from ..model import Model
from ..storage.atomic import write_atomically


def write(model: Model, path: str | os.PathLike[str]) -> None:
    if model.mode != "codepoint":
        raise ModelError("a .vocab file lists a codepoint model's pieces; this is a byte model")
    lines = model.tokens
    if model.option("vocabulary_output_piece_score"):
        lines = [b"%s\t%g" % entry for entry in zip(model.tokens, model.scores, strict=True)]
    write_atomically(path, b"".join(line + b"\n" for line in lines))
