"""The one streaming reader behind everything that takes files. Internal; start at `open_corpus`.

    names -> parts -> chunks of bytes -> decompressed -> UTF-8 -> blocks of documents

Each stage is a generator that holds about one block, so memory does not follow the corpus.
"""

from .blocks import Boundary, Weighted
from .corpus import Corpus, documents, open_corpus
from .files import Files, Part, find, names_in, standard_input, total_size
from .read_options import OPTIONS, Reading, Skipped, default_document
from .reader import BinaryFileError

__all__ = [
    "OPTIONS",
    "BinaryFileError",
    "Boundary",
    "Corpus",
    "Files",
    "Part",
    "Reading",
    "Skipped",
    "Weighted",
    "default_document",
    "documents",
    "find",
    "names_in",
    "open_corpus",
    "standard_input",
    "total_size",
]
