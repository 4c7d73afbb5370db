"""One commit of a repository on the Hugging Face Hub, read file by file.

A file is either had or known to be absent, or the read fails. So what a reader sees depends on
the commit alone, and never on what else the cache holds or on which request failed.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path, PurePosixPath

from .._util import require

_NOT_FOUND = 404
_SERVER_ERROR = 500  # and above


class Repository:
    def __init__(self, repo_id: str, revision: str | None, token: str | None) -> None:
        self._hub = require("huggingface_hub", "hub", "loading from the Hugging Face Hub")
        self.id, self._revision, self._token = repo_id, revision, token
        self._snapshot: Path | None = None  # the commit's folder in the cache, once it is known
        self._absent: list[str] = []

    def fetch(self, name: str) -> str | None:
        """Return the path of a file in the cache, or None if the commit has no such file."""
        path = None
        if self._snapshot is None or not self._is_known_absent(name):
            path = self._download(name)
        if path is None:
            self._absent.append(name)
        elif self._snapshot is None:
            self._snapshot = Path(path).parents[len(PurePosixPath(name).parts) - 1]
            self._revision = self._snapshot.name  # the branch may move meanwhile
        self._record_absences()
        return path

    def names_in(self, folder: str) -> list[str]:
        """List a folder, once a file has been fetched. With no answer, list the cache's copy."""
        if self._hub.try_to_load_from_cache(self.id, folder, revision=self._revision) is not None:
            return []  # the cache has a mark of its absence
        try:
            options = {"revision": self._revision, "token": self._token}
            entries = self._hub.HfApi().list_repo_tree(self.id, folder, **options)
            paths = [entry.path for entry in entries]
        except self._hub.errors.EntryNotFoundError:
            self._absent.append(folder)
            self._record_absences()
            return []
        except Exception as error:  # each version of huggingface_hub has another HTTP client
            if (_status(error) or 0) >= _SERVER_ERROR:
                raise OSError(f"cannot list {folder} of {self.id}: {_brief(error)}") from error
            cached = self._snapshot.glob(f"{folder}/*") if self._snapshot else ()
            paths = [f"{folder}/{file.name}" for file in cached]
        parts = (path.rpartition("/") for path in paths)
        return sorted(name for parent, _, name in parts if parent == folder)

    def _download(self, name: str) -> str | None:
        try:
            options = {"revision": self._revision, "token": self._token}
            return str(self._hub.hf_hub_download(self.id, name, **options))
        except self._hub.errors.LocalEntryNotFoundError as error:  # no answer, and not cached
            # A mirror says 404 without the header by which huggingface_hub knows a missing file.
            if _status(error.__cause__) == _NOT_FOUND or self._is_known_absent(name):
                return None
            raise OSError(
                f"cannot download {name} of {self.id}, nor tell from the cache that there is "
                f"none, and it may change the ids: {_brief(error.__cause__ or error)}"
            ) from error
        except self._hub.errors.EntryNotFoundError:
            return None
        except self._hub.errors.HfHubHTTPError as error:
            raise OSError(
                f"cannot download {name} of {self.id}: {_brief(error)} Check the name and the "
                "revision. For a private or gated repository, get access and run `hf auth login`"
            ) from error

    def _is_known_absent(self, name: str) -> bool:
        """Ask the cache, which has a mark for each 404 and the listing of each whole download."""
        cached = self._hub.try_to_load_from_cache(self.id, name, revision=self._revision)
        if cached is not None:
            return not isinstance(cached, str)
        try:
            listing = self._hub.get_cached_repo_tree(self.id, revision=self._revision)
        except Exception:  # there is no listing, or huggingface_hub is too old to keep any
            return False
        return all(file.path != name for file in listing)

    def _record_absences(self) -> None:
        """Mark missing files for offline use. huggingface_hub does so, but not behind a mirror."""
        while self._snapshot is not None and self._absent:
            cache, commit = self._snapshot.parents[1], self._snapshot.name
            mark = cache / ".no_exist" / commit / self._absent.pop()
            with suppress(OSError):  # a cache may be read-only
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()


def _status(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _brief(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
