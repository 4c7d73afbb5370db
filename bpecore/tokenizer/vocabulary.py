"""Looking tokens up, and spelling them as their ecosystem does."""

from __future__ import annotations

from .._native import Core, lib, to_utf8
from .._util import import_on_use
from .._util.cached import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import SupportsIndex

    from .. import model
    from ..model import alphabet, compact
    from . import merges
else:
    import_on_use(globals(), "..model", "..model.alphabet", "..model.compact", ".merges")


class Vocabulary:
    """A loaded model's tokens. Each table is built on first use, since encoding needs none."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self._data = core.data

    @cached_property
    def model(self) -> model.Model:
        return model.Model.from_bytes(self._data)

    @cached_property
    def saved(self) -> bytes:
        """The content of the `.model` file."""
        if not self.core.byte_level:
            return self._data
        data = compact.from_compact(self._data)  # so that equal tokenizers have equal bytes
        if len(data) > lib.BPE_MAX_MODEL_SIZE:
            return self._data
        if self.core.traits & lib.BPE_TRAIT_BARE_RANKS:
            return merges.with_last_merges(self.core, data)
        return data

    def compact(self) -> bytes:
        """Return the smallest `.model` file. A codepoint model has only one form."""
        return compact.to_compact(self._data) if self.core.byte_level else self._data

    @cached_property
    def merges(self) -> list[tuple[int, int]]:
        return merges.by_priority(self.core, self.model)

    @cached_property
    def specials(self) -> dict[str, int]:
        return {self.spell(i): i for i in self.core.special_ids()}

    @cached_property
    def _added(self) -> dict[str, int]:
        """The tokens of a byte model that are spelled as plain text, not in GPT-2's alphabet."""
        ids = [i for i, kind in enumerate(self.model.kinds) if kind == lib.BPE_USER_DEFINED]
        return {self.spell(i): i for i in ids} | self.specials

    def spell(self, token: SupportsIndex) -> str:
        text = self.core.token(token)
        if self.core.byte_level and self.core.kind(token.__index__()) == lib.BPE_NORMAL:
            return alphabet.spell(text)
        return text.decode(errors="replace")

    def find(self, spelling: str) -> int | None:
        if not isinstance(spelling, str):
            raise TypeError(f"a token is spelled as a str, not {type(spelling).__name__}")
        if not self.core.byte_level:
            found = self.core.find(to_utf8(spelling))
        elif spelling in self._added:
            return self._added[spelling]
        else:
            found = self.core.find(alphabet.unspell(spelling) or b"")
        return found if found is not None and self.spell(found) == spelling else None

    def decoded(self, token: SupportsIndex) -> bytes:
        text = self.core.token(token)
        kind = self.core.kind(token.__index__())
        if kind == lib.BPE_BYTE:  # spelled as <0x0A>
            return bytes([int(text[3:5], 16)])
        if kind == lib.BPE_UNKNOWN:
            return str(self.model.option("unk_surface")).encode(errors="surrogateescape")
        return text if self.core.byte_level else text.replace("▁".encode(), b" ")
