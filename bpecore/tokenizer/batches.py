"""Encoding many texts at once, to flat arrays or to counts."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate, chain, islice
from operator import sub
from typing import TYPE_CHECKING, Any, Literal, Protocol

from .. import _native
from .._native import Numbers, Rows
from .._native.block import Block, TokenUses, pad, spread
from .._util import import_on_use, public, require
from .._util.arguments import integer, refuse_table, whole_number

if TYPE_CHECKING:
    from .. import corpus
    from .._native import readers
    from .._util import threads
    from .encoding import Encoding, Output
else:  # a first small batch needs none of these
    import_on_use(globals(), "..corpus", ".._native.readers", ".._util.threads")

_TASK = 1 << 18  # characters: enough to hide the cost of a hand-over, and little to wait for
_LONG_TASK = 1 << 20  # where there are plenty: neighbours share words, so they should share a cache
_COLUMN_TASK = 1 << 19  # bytes of an Arrow column, whose size may not be known ahead
_MOST_ROOM = 1 << 28  # ids to reserve at the start; untouched memory costs nothing

_Task = Block | list[str | bytes]


class _Maker(Protocol):
    """The tokenizer that made a batch. It is asked for its `pad_id` only when that is needed."""

    _core: _native.Core

    @property
    def pad_id(self) -> int | None: ...


@public
class Batch(Rows, Sequence[list[int]]):
    """The ids of many texts. `batch[i]` is those of text `i`, as a list.

    `ids` (uint32) holds them all, end to end, and text `i` has `ids[offsets[i]:offsets[i + 1]]`.
    `numpy.asarray` wraps either without a copy.
    """

    __slots__ = ("_ids", "_offsets", "_pad_id")

    def __init__(self, ids: Any, offsets: Any, pad_id: _Maker | int | None = None) -> None:
        engine = None if pad_id is None or isinstance(pad_id, int) else pad_id._core.engine
        super().__init__(ids, offsets, engine)
        self._ids, self._offsets, self._pad_id = ids, offsets, pad_id

    @property
    def ids(self) -> memoryview:
        """The ids of all texts, end to end, as uint32."""
        return memoryview(self._ids).cast("B").cast("I")

    @property
    def offsets(self) -> memoryview:
        """0, and then where each text's ids end, as uint64."""
        return memoryview(self._offsets).cast("B").cast("Q")

    def to_arrow(self) -> Any:
        """Return a `pyarrow.LargeListArray` of uint32 that shares this batch's memory."""
        arrow = require("pyarrow", "parquet", "Batch.to_arrow")
        ids, offsets = arrow.py_buffer(self.ids), arrow.py_buffer(self.offsets)
        return arrow.LargeListArray.from_arrays(
            arrow.Array.from_buffers(arrow.int64(), len(self.offsets), [None, offsets]),
            arrow.Array.from_buffers(arrow.uint32(), len(self.ids), [None, ids]),
        )

    def padded(
        self,
        length: int | None = None,
        *,
        pad_id: int | None = None,
        side: Literal["left", "right"] = "right",
    ) -> tuple[memoryview, memoryview]:
        """Return the ids with a row for each text, and a mask that is 0 for padding.

        Both are two-dimensional memoryviews of int64. `numpy.asarray` wraps one without a copy,
        and `torch.from_numpy` wraps that. Rows have `length` ids, by default as many as the longest
        text; a longer text is an error. `pad_id` defaults to the tokenizer's.

        >>> ids, mask = gpt2.encode_batch(["hello", "hello world"]).padded(pad_id=0)
        >>> ids.tolist(), mask.tolist()
        ([[31373, 0], [31373, 995]], [[1, 0], [1, 1]])
        """
        if side not in ("left", "right"):
            raise ValueError(f'side must be "left" or "right", not {side!r:.60}')
        pad_id = self._own_pad_id() if pad_id is None else integer("pad_id", pad_id)
        if pad_id is None:
            raise ValueError("this model has no pad token: pass pad_id, such as its eos_id or 0")
        ids, offsets = self.ids, self.offsets
        counts = list(map(sub, offsets[1:], offsets))
        if min(counts, default=0) < 0 or offsets[-1] > len(ids):
            raise ValueError("this batch is damaged: its offsets do not fit its ids")
        longest = max(counts, default=0)
        length = longest if length is None else whole_number("length", length, 0)
        if longest > length:
            raise ValueError(
                f"text {counts.index(longest)} has {longest:,} ids, more than length={length}: "
                "pass a greater length, or first cut the texts with truncate or chunk"
            )
        return pad(ids, offsets, length, pad_id, side == "left")

    def _own_pad_id(self) -> int | None:
        given = self._pad_id
        return given if given is None or isinstance(given, int) else given.pad_id

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Batch):
            return self.ids == other.ids and self.offsets == other.offsets
        return list(self) == other if isinstance(other, list) else NotImplemented

    def __reduce__(self) -> tuple[type[Batch], tuple[bytearray, bytearray, int | None]]:
        return Batch, (bytearray(self.ids), bytearray(self.offsets), self._own_pad_id())

    def __repr__(self) -> str:
        return f"<bpecore.Batch: {len(self):,} texts, {len(self.ids):,} ids>"


def encode_batch(encoding: Encoding, given: Iterable[str | bytes], wanted: int | None) -> Output:
    """Return the arrays of a `Batch`. A short list of texts does not come here: see the glue."""
    if isinstance(given, str | bytes):
        raise TypeError("encode_batch takes a list of texts: for one, write [text] or use encode")
    refuse_table("texts", given)
    if isinstance(given, set | frozenset):
        raise TypeError("texts must have an order, and a set has none: pass sorted(texts)")
    workers = threads.thread_count(wanted)
    tasks: Iterator[_Task]
    if readers.is_arrow(given):
        tasks, output = _column_tasks(encoding, given), (Numbers(4, 0), Numbers(8, 0))
    else:
        texts = list(given)
        starts = _starts(texts)
        tasks = _list_tasks(encoding, texts, starts, workers)
        # A character may be several ids, and an output that has to grow may be copied.
        room = min(starts[-1] + min(2 * starts[-1], 1 << 24) + 64, _MOST_ROOM)
        output = encoding.room_for_ids(room), Numbers(8, len(texts) + 1)
    ids, offsets = output
    offsets.extend(bytes(8), 0)  # where the first text starts
    first_tasks = list(islice(tasks, 2))
    if workers == 1 or len(first_tasks) < 2:
        for task in chain(first_tasks, tasks):
            encoding.add(task, output if _ends_a_text(task) else (ids, Numbers(8, 0)))
    else:
        _encode_on_threads(encoding, chain(first_tasks, tasks), workers, output)
    ids.trim()
    return output


def _starts(texts: list[str | bytes]) -> list[int]:
    """Return how many characters come before each text, and last how many there are in all."""
    try:
        return list(accumulate(map(len, texts), initial=0))
    except TypeError:
        i, odd = next((i, text) for i, text in enumerate(texts) if not hasattr(text, "__len__"))
        raise TypeError(f"text {i} must be str or bytes, not {type(odd).__name__}") from None


def _column_tasks(encoding: Encoding, column: Any) -> Iterator[Block]:
    for block in readers.arrow_blocks(column, _COLUMN_TASK):
        if len(block.data) > _COLUMN_TASK:  # so it is one text
            yield from spread(block.data, _TASK, encoding.boundary)
        else:
            yield block


def _list_tasks(
    encoding: Encoding, texts: list[str | bytes], starts: list[int], workers: int
) -> Iterator[_Task]:
    first = 0
    while first < len(texts):
        size = min(max((starts[-1] - starts[first]) // (4 * workers), _TASK), _LONG_TASK)
        if len(texts[first]) > 2 * size:
            yield from spread(memoryview(_native.to_utf8(texts[first])), _TASK, encoding.boundary)
            first += 1
            continue
        stop = min(bisect_left(starts, starts[first] + size), len(texts), first + _TASK // 8)
        if len(texts[stop - 1]) > 2 * size:  # it is cut up in the next round
            stop -= 1
        yield texts[first:stop]
        first = stop


def _ends_a_text(task: _Task) -> bool:
    return not (isinstance(task, Block) and task.unfinished)


def _encode_on_threads(
    encoding: Encoding, tasks: Iterable[_Task], workers: int, output: Output
) -> None:
    ids, offsets = output
    spare: list[Output] = []  # reused, since fresh pages cost as much as encoding

    def encode(task: _Task) -> tuple[Output, bool]:
        try:
            part = spare.pop()
        except IndexError:
            part = Numbers(4, 0), Numbers(8, 0)
        encoding.add(task, part)
        return part, _ends_a_text(task)

    with closing(threads.ordered_map(encode, tasks, workers)) as results:
        for (part_ids, part_ends), ends_a_text in results:
            if ends_a_text:
                offsets.extend(part_ends, len(ids))
            ids.extend(part_ids, 0)
            part_ids.clear()
            part_ends.clear()
            spare.append((part_ids, part_ends))


def count_uses(
    encoding: Encoding,
    vocab_size: int,
    files: corpus.Files,
    *,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> list[int]:
    """Count how often a corpus uses each token, which `shrink(on=...)` goes by."""
    uses, reading = TokenUses(vocab_size), corpus.Reading.for_analysis(options)
    with corpus.open_corpus(files, reading, threads=threads, progress=progress) as source:
        for ids, _ in source.map(encoding.block, encoding.boundary):
            uses.add(ids)
        counts = uses.counts()
        if not any(counts):
            raise source.skipped.empty_corpus()
    return counts
