#!/bin/sh
# Checks that a wheel built from the sdist, and an install from a git URL, work outside the checkout.
# Both are made from the last commit. With interpreters as arguments, it also runs the core's tests
# in each, on a wheel built for it:  tools/check_install.sh python3.11 python3.12 python3.13
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

fail() {
    echo "check_install: $*" >&2
    exit 1
}

# Trains and encodes in both modes with the package in the environment $1.
try_out() {
    "$1/bin/python" -c 'from pydoc_data.topics import topics; print(*topics.values())' >corpus.txt
    "$1/bin/bpecore" train corpus.txt -o codepoint.model --vocab-size 1000 --normalization-rule-name nfkc
    "$1/bin/bpecore" train corpus.txt -o byte.model --vocab-size 1000 --mode byte
    for model in codepoint.model byte.model; do
        back=$(echo "hello 안녕" | "$1/bin/bpecore" encode $model | "$1/bin/bpecore" decode $model)
        [ "$back" = "hello 안녕" ] || fail "$model gave back: $back"
    done
    "$1/bin/python" -c 'import bpecore, sys; sys.exit(not bpecore.__file__.startswith(sys.prefix))' ||
        fail "bpecore was imported from outside $1"
}

"$python" -m venv "$work/wheel"
"$python" -m venv "$work/git"
git clone --quiet "$root" "$work/source"
mkdir "$work/elsewhere"
cd "$work/elsewhere"
export PYTHONUTF8=1

"$work/git/bin/pip" install "git+file://$work/source" &
from_git=$!
"$work/wheel/bin/pip" install build
# With no flags, build makes the sdist and then the wheel from it.
"$work/wheel/bin/python" -m build --outdir "$work/dist" "$work/source" >"$work/log" 2>&1 ||
    fail "the build failed: $(tail -n 30 "$work/log")"
wait $from_git

wheel=$(ls "$work"/dist/*.whl)
size=$(wc -c <"$wheel")
[ "$size" -le 1000000 ] || fail "the wheel has $size bytes, over 1 MB"
"$work/wheel/bin/pip" install "$wheel"
try_out "$work/wheel"
echo "$(basename "$wheel"), $size bytes: works"
try_out "$work/git"
echo "install from a git URL: works"

rm -r "$work/source/bpecore" # so that the tests can import only the wheel
for interpreter; do
    "$interpreter" -m venv --clear "$work/tests"
    "$work/tests/bin/pip" install "$(ls "$work"/dist/*.tar.gz)[verify]" numpy pytest
    "$work/tests/bin/python" --version
    (cd "$work/source/tests" && "$work/tests/bin/pytest" -q tokenizer/test_encode.py trainer/test_trainer.py \
        tokenizer/test_tokenizer.py tokenizer/test_stream.py model/test_model_file.py test_package.py \
        tokenizer/test_long_input.py tokenizer/test_odd_text.py tokenizer/test_bad_ids.py tokenizer/test_sharing.py \
        formats/test_misleading_files.py trainer/test_odd_corpora.py trainer/test_resources.py \
        native/test_lists.py)
done
