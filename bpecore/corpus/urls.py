"""Finding a corpus in an object store, by the same rules and in the same order as on a disk."""

from __future__ import annotations

import re

from ..storage.remote import RemoteStore

_PATTERN = re.compile(r"[*?\[]")


def sizes(url: str) -> dict[str, int]:
    """Return the size of each file that a URL names, which may be a folder or a glob."""
    store = RemoteStore(url)
    if not (mark := _PATTERN.search(url)) or store.exists(url):
        found = store.files(url)
        if url in found:
            return found
        root, pattern = url, ""
    else:
        found = {}
        for files in store.each(store.files, store.glob(url)):
            found |= files
        root = url[: mark.start()].rpartition("/")[0]
        pattern = url.removeprefix(root)
    # Names that begin with a dot are passed over, unless the pattern asks for such a name.
    wanted = [url for url in found if "/." in pattern or "/." not in url[len(root.rstrip("/")) :]]
    return {url: found[url] for url in sorted(wanted, key=lambda url: url.split("/"))}
