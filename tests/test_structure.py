"""Imports point one way, in Python and in C, in the order of docs/internals/architecture.md."""

import ast
import graphlib
import importlib.util
import re
from functools import cache
from pathlib import Path

import pytest

import bpecore

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "bpecore"
CSRC = ROOT / "csrc"

# From the top. A folder or a file may import from its own row and from those below.
PYTHON_LAYERS = [
    {"__main__", "_pyinstaller"},
    {"cli"},
    {"analysis", "testing", "sentencepiece", "tiktoken", "transformers"},
    {"__init__"},
    {"trainer"},
    {"tokenfile"},
    {"loader"},
    {"tokenizer"},
    {"corpus"},
    {"formats"},
    {"steps"},
    {"model"},
    {"storage"},
    {"_native"},
    {"_util", "errors"},
]
C_LAYERS = [
    {"python", "wasm"},
    {"train"},
    {"load", "decode"},
    {"encode"},
    {"bpe", "unigram", "wordpiece"},
    {"text"},
    {"scan"},
    {"model"},
    {"base", "unicode"},
    {"bpecore", "binding"},
]


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


@cache
def sources():
    stubs = [path for path in PACKAGE.rglob("*.pyi") if not path.with_suffix(".py").exists()]
    paths = sorted([*PACKAGE.rglob("*.py"), *stubs])
    return {path: ast.parse(path.read_text(encoding="utf-8")) for path in paths}


def names_imported(path, tree):
    """Yield what a file imports in any way: at once, on first use, or only for its annotations."""
    package = module_name(path.with_name("__init__.py"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
            ("import_on_use", "import_module")
        ):
            names = [given.value for given in node.args if isinstance(given, ast.Constant)]
            yield from (importlib.util.resolve_name(name, package) for name in names)


@cache
def python_graph():
    """Map each file to the package's files that it imports."""
    files = {module_name(path): path for path in sources()}
    graph = {}
    for path, tree in sources().items():
        found = set()
        for name in names_imported(path, tree):
            while name and name not in files:
                name = name.rpartition(".")[0]
            if name:
                found.add(files[name])
        graph[path] = found - {path}
    return graph


@cache
def c_graph():
    """Map each file to the headers that it includes, and to the files whose functions it calls."""
    texts = {
        path: re.sub(r"/\*.*?\*/", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
        for path in sorted(CSRC.rglob("*.[ch]"))
    }
    definition = re.compile(r"^(?!static)\w[^;(){}=]*\b(bpe_\w+)\([^;{}]*\)\s*\{", re.MULTILINE)
    homes = {name: path for path, text in texts.items() for name in definition.findall(text)}
    assert homes["bpe_decode"] == CSRC / "core" / "decode.c"
    graph = {}
    for path, text in texts.items():
        included = re.findall(r'^#include "(.*)"', text, re.MULTILINE)
        places = [(folder / name).resolve() for name in included for folder in (path.parent, CSRC)]
        graph[path] = {place for place in places if place in texts}
        if path.suffix == ".c":  # a header only declares what others define
            graph[path] |= {homes[name] for name in re.findall(r"\bbpe_\w+", text) if name in homes}
        graph[path].discard(path)
    return graph


def room(path, root):
    """Name the folder that a file is in, or the file itself if it is at the top."""
    parts = path.relative_to(root).with_suffix("").parts
    return parts[1] if parts[0] == "core" else parts[0]


LANGUAGES = pytest.mark.parametrize(
    ("graph", "root", "layers"),
    [(python_graph, PACKAGE, PYTHON_LAYERS), (c_graph, CSRC, C_LAYERS)],
    ids=["python", "c"],
)


@LANGUAGES
def test_imports_point_down(graph, root, layers):
    depth = {name: row for row, names in enumerate(layers) for name in names}
    upward = [
        f"{path.relative_to(ROOT)} -> {target.relative_to(ROOT)}"
        for path, targets in graph().items()
        for target in sorted(targets)
        if depth[room(target, root)] < depth[room(path, root)]
    ]
    assert upward == []


@LANGUAGES
def test_no_files_depend_on_each_other(graph, root, layers):
    try:
        graphlib.TopologicalSorter(graph()).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(str(path.relative_to(root)) for path in error.args[1]))


@LANGUAGES
def test_the_architecture_page_maps_every_folder(graph, root, layers):
    page = (ROOT / "docs/internals/architecture.md").read_text(encoding="utf-8")
    folders = {path.parent.name for path in graph() if path.parent != root}
    assert [name for name in sorted(folders) if f"{name}/`" not in page] == []


def test_the_formats_know_nothing_of_the_core():
    reached = [path for path in python_graph() if room(path, PACKAGE) == "formats"]
    targets = {target for path in reached for target in python_graph()[path]}
    targets.remove(PACKAGE / "_native" / "vocab.py")  # it reads JSON, and runs no model
    assert {room(target, PACKAGE) for target in targets} <= {
        "formats", "steps", "model", "storage", "_util", "errors",
    }  # fmt: skip


def places_where(holds):
    return [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path, tree in sources().items()
        for node in ast.walk(tree)
        if holds(path, node)
    ]


def test_only_its_own_folder_touches_a_tokenizers_private_attributes():
    private = {"_cache", "_core", "_encoding", "_model", "_vocabulary"}

    def reaches_in(path, node):
        if not isinstance(node, ast.Attribute) or room(path, PACKAGE) == "tokenizer":
            return False
        return node.attr in private and ast.unparse(node.value) != "self"

    assert places_where(reaches_in) == []


def test_only_the_native_folder_touches_cffi():
    def uses_ffi(path, node):
        return isinstance(node, ast.Name) and node.id == "ffi" and room(path, PACKAGE) != "_native"

    assert places_where(uses_ffi) == []


def test_nothing_takes_a_lock_that_a_fork_would_not_wait_for():
    """Use `import_on_use`, `import_module` and `cached_property` from bpecore/_util instead."""

    def takes_lock(path, node):
        if isinstance(node, ast.FunctionDef):
            return any(isinstance(inner, ast.Import | ast.ImportFrom) for inner in ast.walk(node))
        if isinstance(node, ast.ImportFrom) and not node.level and path.name != "cached.py":
            return any(alias.name in ("cached_property", "import_module") for alias in node.names)
        return isinstance(node, ast.Attribute) and ast.unparse(node) in (
            "functools.cached_property",
            "importlib.import_module",
        )

    assert places_where(takes_lock) == []


def imported_for_the_checker(path, tree):
    """Map each name that a file imports under `if TYPE_CHECKING` to its full name."""
    package = module_name(path.with_name("__init__.py"))
    found = {}
    for block in tree.body:
        if not isinstance(block, ast.If) or ast.unparse(block.test) != "TYPE_CHECKING":
            continue
        for node in block.body:
            if isinstance(node, ast.Import):
                found |= {alias.name: alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                found |= {alias.name: f"{base}.{alias.name}" for alias in node.names}
    return found


def imported_on_use(path, tree):
    """Map each name that a file binds with `import_on_use` to its full name."""
    package = module_name(path.with_name("__init__.py"))
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    lists = [call.args[1:] for call in calls if ast.unparse(call.func) == "import_on_use"]
    names = [importlib.util.resolve_name(name.value, package) for some in lists for name in some]
    return {name.rpartition(".")[2]: name for name in names}


def names_that_run(node):
    """Yield the names that code reads, outside annotations and `if TYPE_CHECKING`."""
    if isinstance(node, ast.Name):
        yield node.id
    skipped = [getattr(node, field, None) for field in ("annotation", "returns")]
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        skipped = node.body
    for child in ast.iter_child_nodes(node):
        if child not in skipped:
            yield from names_that_run(child)


def test_the_type_checker_and_run_time_see_the_same_late_imports():
    for path, tree in sources().items():
        checked, late = imported_for_the_checker(path, tree), imported_on_use(path, tree)
        assert late.items() <= checked.items(), path
        module = importlib.import_module(module_name(path)) if checked else None
        unbound = checked.keys() & set(names_that_run(tree)) - set(dir(module))
        assert not unbound, path


def test_the_type_checker_and_run_time_see_the_same_public_names():
    path = PACKAGE / "__init__.py"
    late = {name: f"bpecore.{module}.{name}" for name, module in bpecore._LAZY.items()}
    assert late == imported_for_the_checker(path, sources()[path])
