"""The glue in csrc/python/."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal, SupportsIndex, TypeAlias, overload

from _typeshed import ReadableBuffer

from bpecore import Batch, Token

# Flags, allowed ids as uint32, dropout, seed, and the ids of BOS and EOS or -1.
_Options: TypeAlias = tuple[int, bytes, float, int, int, int]

def capsule_address(capsule: object, name: str, /) -> int: ...
def empty_matrix(rows: int, columns: int, /) -> memoryview: ...

class CoreError(Exception): ...

class Numbers:
    def __init__(self, item_size: int, room: int, /) -> None: ...
    def __len__(self) -> int: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def successor(self, room: int, /) -> Numbers: ...
    def extend(self, items: ReadableBuffer, shift: int, /) -> None: ...
    def clear(self) -> None: ...
    def trim(self) -> None: ...

class Engine:
    def __init__(self, owner: object, address: int, /) -> None: ...
    def encode(
        self, options: _Options, form: int, text: str | bytes, token_type: type, /
    ) -> Any: ...
    def encode_texts(
        self, options: _Options, fresh_seeds: bool, ids: Numbers, ends: Numbers, texts: list[Any], /
    ) -> None: ...
    def encode_block(
        self,
        options: _Options,
        fresh_seeds: bool,
        ids: Numbers,
        ends: Numbers,
        data: ReadableBuffer,
        document_ends: ReadableBuffer | None,
        flags: int,
        /,
    ) -> None: ...
    def decode(
        self, ids: Any, skip_special: bool, skip_invalid: bool, errors: str | None, /
    ) -> Any: ...
    def spell(self, id: SupportsIndex, /) -> str: ...
    def refuse(self, id: int, where: str, /) -> None: ...
    def settings(self, data: bytes, /) -> tuple[bytes | None, bytes | None, bytes, int]: ...
    def uses_simd(self) -> bool: ...

class Rows:
    def __init__(
        self, ids: ReadableBuffer, offsets: ReadableBuffer, engine: Engine | None, /
    ) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[list[int]]: ...
    @overload
    def __getitem__(self, i: SupportsIndex, /) -> list[int]: ...
    @overload
    def __getitem__(self, i: slice, /) -> list[list[int]]: ...

class Stream:
    def __init__(
        self,
        engine: Engine,
        prompt: list[int],
        stops: tuple[bytes, ...],
        skip_special: bool,
        skip_invalid: bool,
        /,
    ) -> None: ...
    def push(self, id: SupportsIndex, /) -> str: ...
    def flush(self) -> str: ...
    def push_bytes(self, id: SupportsIndex, /) -> bytes: ...
    def flush_bytes(self) -> bytes: ...
    @property
    def stopped(self) -> bool: ...

class TokenizerBase:
    def __init__(self, engine: Engine, /) -> None: ...
    def encode(
        self,
        text: str | bytes,
        *,
        bos: bool | str = False,
        eos: bool | str = False,
        allowed_special: Literal["all"] | Collection[str] = (),
        lossless: bool = False,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> list[int]: ...
    def count(
        self,
        text: str | bytes,
        *,
        bos: bool | str = False,
        eos: bool | str = False,
        allowed_special: Literal["all"] | Collection[str] = (),
        lossless: bool = False,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> int: ...
    def tokenize(
        self,
        text: str | bytes,
        *,
        bos: bool | str = False,
        eos: bool | str = False,
        allowed_special: Literal["all"] | Collection[str] = (),
        lossless: bool = False,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> list[Token]: ...
    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        threads: int | None = None,
        bos: bool | str = False,
        eos: bool | str = False,
        allowed_special: Literal["all"] | Collection[str] = (),
        lossless: bool = False,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> Batch: ...
    def id_to_token(self, id: SupportsIndex, /) -> str: ...
    def token_to_id(self, token: str, /) -> int | None: ...
    def token_bytes(self, id: SupportsIndex, /) -> bytes: ...
    def decode(
        self,
        ids: Iterable[SupportsIndex],
        *,
        skip_special: bool = False,
        skip_invalid: bool = False,
        errors: str = "replace",
    ) -> str: ...
    def decode_bytes(
        self,
        ids: Iterable[SupportsIndex],
        *,
        skip_special: bool = False,
        skip_invalid: bool = False,
    ) -> bytes: ...
