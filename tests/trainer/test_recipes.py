"""The recipes of docs/guides/training.md give the same ids in Python, in C and in transformers."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import folders
import pytest

import bpecore

ROOT = Path(__file__).parents[2]
RECIPES = ["llama2", "gemma", "llama3", "qwen", "deepseek", "superbpe"]
OTHER_TEXT = "Cafe\u0301 café, 12345 or 2024!\n\n\n\n\tif x:\n    <think>中文とカナ</think> 안녕 🦊"


@pytest.fixture(scope="module")
def recipes(tmp_path_factory, prose):
    folder = tmp_path_factory.mktemp("recipes")
    (folder / "corpus.txt").write_text(prose[:200_000] + OTHER_TEXT * 50, "utf-8")
    page = (ROOT / "docs/guides/training.md").read_text("utf-8")
    namespace = {"bpecore": bpecore}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(re.search(r"(?s)## Recipes.*?```python\n(.*?)```", page)[1], namespace)
    return namespace


@pytest.fixture(scope="module")
def texts(prose):
    return [OTHER_TEXT, " a  b ", prose[-20_000:]]


@pytest.fixture(scope="module")
def c_program(tmp_path_factory):
    if sys.platform != "linux" or not (shutil.which("cc") and shutil.which("make")):
        pytest.skip("needs Linux with cc and make")
    out = tmp_path_factory.mktemp("c")
    make = ["make", "-s", "amalgamation", f"OUT={out}", f"PYTHON={sys.executable}"]
    subprocess.run(make, cwd=ROOT, env=os.environ | {"MAKEFLAGS": ""}, check=True)
    build = ["cc", "-I.", ROOT / "examples" / "encode.c", "bpecore.c", "-o", out / "encode"]
    subprocess.run(build, cwd=out / "amalgamation", check=True)
    return out / "encode"


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_in_c(name, recipes, texts, c_program, tmp_path):
    tok = recipes[name]
    tok.save(tmp_path / "m")
    for text in texts:
        printed = subprocess.check_output([c_program, tmp_path / "m", text])
        assert list(map(int, printed.split())) == tok.encode(text)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_in_transformers(name, recipes, texts, tmp_path):
    tok = recipes[name]
    tok.export(tmp_path, "huggingface")
    # transformers puts a space after a special token, where a model with a dummy prefix has none.
    chats = [] if name == "llama2" else [f"a{token}b\n{token} c" for token in tok.special_tokens]
    folders.assert_agree(tok, folders.auto(tmp_path), *texts, *chats)
    assert folders.roles(bpecore.load(tmp_path)) == folders.roles(tok)


def test_the_recipes_have_their_families_traits(recipes):
    gemma, qwen = recipes["gemma"], recipes["qwen"]
    assert (gemma.count("\n\n"), gemma.decode(gemma.encode("the")[:1])) == (1, "the")
    assert folders.roles(gemma) == [2, 1, 0, 3]
    assert qwen.encode("e\u0301") == qwen.encode("é")
    assert (qwen.bos_id, qwen.count("<think>"), qwen.count("2024")) == (None, 1, 4)
    assert {recipes[name].vocab_size for name in RECIPES} == {2000}
