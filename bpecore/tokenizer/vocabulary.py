"""What a tokenizer knows of its model beyond the core: its plain data, merges and settings."""

from __future__ import annotations

from .._native import Core, to_utf8
from .._util import import_on_use
from .._util.cached import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .. import model
    from ..model import file_schema
else:
    import_on_use(globals(), "..model", "..model.file_schema")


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
        return file_schema.usual_form(self.core)

    def compact(self) -> bytes:
        """Return the smallest `.model` file. A codepoint model has only one form."""
        return file_schema.compact_form(self.core)

    @cached_property
    def merges(self) -> list[tuple[int, int]]:
        return self.model.merges_by_priority(self.core)

    @cached_property
    def specials(self) -> dict[str, int]:
        return {self.core.engine.spell(i): i for i in self.core.special_ids()}

    # These do without `model`, which takes many times as long to parse as the core takes to load.

    @cached_property
    def _settings(self) -> tuple[bytes | None, bytes | None, bytes, int]:
        return self.core.engine.settings(self._data)

    @cached_property
    def config(self) -> dict[str, Any]:
        text, *_ = self._settings
        return file_schema.json_object("config", text) if text else {}

    def _configured_id(self, key: str) -> int | None:
        name = self.config[key]
        if not isinstance(name, str):
            return None
        return self.specials[name] if name in self.specials else self.core.find(to_utf8(name))

    @cached_property
    def pad_id(self) -> int | None:
        if "pad_token" in self.config:
            return self._configured_id("pad_token")
        _, text, pad_piece, _ = self._settings
        padding = file_schema.json_object("export_settings", text).get("padding") if text else None
        name = padding.get("pad_token") if isinstance(padding, dict) else None
        return self.specials.get(
            name if isinstance(name, str) else pad_piece.decode(errors="replace")
        )

    @cached_property
    def unk_id(self) -> int | None:
        if "unk_token" in self.config:
            return self._configured_id("unk_token")
        *_, unk_id = self._settings
        return None if unk_id < 0 else unk_id
