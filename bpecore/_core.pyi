"""The compiled module: cffi's view of the headers in csrc/, and the glue in csrc/python/."""

from typing import Any, SupportsIndex, TypeAlias

from _typeshed import ReadableBuffer

ffi: Any
lib: Any

_Options: TypeAlias = tuple[int, bytes, float, int]

class Error(Exception): ...

def shortcut(cls: type, decodes: bool, method: object, doc: str, /) -> Any: ...

class Numbers:
    def __init__(self, item_size: int, room: int, /) -> None: ...
    def __len__(self) -> int: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def extend(self, items: ReadableBuffer, shift: int, /) -> None: ...
    def clear(self) -> None: ...
    def trim(self) -> None: ...

class Engine:
    def __init__(self, owner: object, address: int, /) -> None: ...
    def run(
        self,
        options: _Options,
        form: int,
        text: str | bytes,
        prepared: bool,
        word_ends: bytes | None,
        /,
    ) -> Any: ...
    def encode_texts(
        self, options: _Options, stride: bool, ids: Numbers, ends: Numbers, texts: list[Any], /
    ) -> None: ...
    def encode_block(
        self,
        options: _Options,
        stride: bool,
        ids: Numbers,
        ends: Numbers,
        data: ReadableBuffer,
        document_ends: bytes | None,
        place: int,
        /,
    ) -> None: ...
    def token(self, id: SupportsIndex, /) -> bytes | None: ...
    def decode(self, ids: Any, flags: int, errors: str | None, /) -> Any: ...
