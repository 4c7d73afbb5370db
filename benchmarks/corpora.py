"""Build the five corpora from Debian packages, and keep them in the user's cache."""

import gzip
import html
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

FOLDER = Path.home() / ".cache" / "bpecore-corpora"
NAMES = ("english", "code", "multilingual", "cjk")
LONG = "linux"
FULL = 100_000_000  # a corpus ends with the text that takes it past this many bytes
LONG_FULL = 1_024_000_000

PARAGRAPH_BREAK = re.compile(r"\n\s*\n|\n(?=\S+\n    )")  # a blank line, or a WordNet headword
ROFF_MARKUP = re.compile(r"^\.\S*|\\f[BIRP]|\\&", re.MULTILINE)
HTML_TAG = re.compile("<[^>]*>")
KANA_HAN_HANGUL = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")


def text_of(path: Path) -> str:
    with (gzip.open if path.suffix in (".gz", ".dz") else open)(path, "rb") as file:
        return file.read().decode(errors="ignore")


class Debian:
    """The corpora as streams of text, from packages that are unpacked in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files(self, package: str, glob: str) -> list[Path]:
        """Return some files of the last package whose name matches the regex `package`."""
        search = ["apt-cache", "search", "--names-only", f"^{package}$"]
        found = re.findall(r"(?m)^\S+", subprocess.check_output(search, text=True))
        if not found:
            sys.exit(f"apt knows no package {package}: run `apt-get update`, on Debian 12")
        home = self.folder / max(found)
        if not home.exists():
            home.mkdir()
            download = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", home.name]
            subprocess.check_call(download, cwd=home)
            subprocess.check_call(["dpkg-deb", "--extract", *home.glob("*.deb"), home])
        return sorted(path for path in home.rglob(glob) if path.is_file() and not path.is_symlink())

    def kernel_manual(self, *, translated: bool) -> list[Path]:
        pages = self.files("linux-doc-[0-9.]+", "*.rst.gz")
        return [page for page in pages if ("translations" in page.parts) == translated]

    def english(self) -> Iterator[str]:
        gcide, wordnet = (self.files(name, "*.dict.dz") for name in ("dict-gcide", "dict-wn"))
        for path in gcide + self.kernel_manual(translated=False) + wordnet:
            paragraphs = map(str.split, PARAGRAPH_BREAK.split(text_of(path)))
            yield from (" ".join(words) + "\n" for words in paragraphs if words)

    def kernel_source(self) -> Iterator[tuple[str, bytes]]:
        with tarfile.open(self.files("linux-source-[0-9.]+", "linux-source-*.xz")[0], "r|*") as tar:
            for entry in tar:
                if entry.isfile() and (file := tar.extractfile(entry)):
                    yield entry.name, file.read()

    def code(self) -> Iterator[str]:
        c_files = (data for name, data in self.kernel_source() if name.endswith(".c"))
        return (data.decode(errors="ignore") for data in islice(c_files, 0, None, 6))

    def linux(self) -> Iterator[str]:
        text_files = (data for _, data in self.kernel_source() if b"\0" not in data)
        return (data.decode(errors="ignore") for data in text_files)

    def translations(self) -> Iterator[str]:
        for page in map(text_of, self.files("debian-handbook", "*.html")):
            yield html.unescape(HTML_TAG.sub("", page.replace("</div>", "\n")))
        for language in ("ja", "zh", "ru", "de", "fr", "pl", "uk"):
            pages = map(text_of, self.files(f"manpages-{language}", "*.[1-8]*.gz"))
            yield from (ROFF_MARKUP.sub("", page) for page in pages)
        yield from map(text_of, self.kernel_manual(translated=True))

    def multilingual(self) -> Iterator[str]:
        lines = (line.strip() for page in self.translations() for line in page.split("\n"))
        return iter(dict.fromkeys(line + "\n" for line in lines if not line.isascii()))

    def cjk(self) -> Iterator[str]:
        for line in self.multilingual():
            if len(KANA_HAN_HANGUL.findall(line)) > len(line) / 2:
                yield line


def path(name: str) -> Path:
    return FOLDER / f"{name}.txt"


def fetch() -> None:
    """Build the corpora that the cache lacks."""
    missing = [name for name in (*NAMES, LONG) if not path(name).exists()]
    if missing and not shutil.which("apt-get"):
        sys.exit(f"building corpora needs Debian's apt: copy {path(missing[0])} from such a system")
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        debian, draft = Debian(Path(scratch)), Path(scratch, "draft")
        for name in missing:
            print(f"building {path(name)}", flush=True)
            with draft.open("wb") as file:
                texts = getattr(debian, name)()
                full = LONG_FULL if name == LONG else FULL
                while file.tell() < full and (text := next(texts, None)) is not None:
                    file.write(text.encode())
            draft.replace(path(name))


def resize(source: Path, size: float, target: Path) -> Path:
    """Write `source` to `target`, cut or repeated to `size` bytes and the rest of that line."""
    data = source.read_bytes()
    copies, rest = divmod(int(size), len(data))
    with target.open("wb") as file:
        for _ in range(copies):
            file.write(data)
        if rest:
            file.write(data[: data.find(b"\n", rest) + 1 or len(data)])
    return target
