#!/bin/sh
# Checks the ways in which users get the package, outside the checkout:  check_install.sh PYTHON DIST
#   - the manylinux wheel in the folder DIST, where there is no compiler
#   - a one-file PyInstaller app made from that wheel, where there is no Python either
#   - the last commit, from a git URL
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
python=$1
dist=$(cd "$2" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

fail() {
    echo "check_install: $*" >&2
    exit 1
}

# Runs a program that can find no other.
alone() {
    PATH=/nonexistent CC=/nonexistent PYTHONUTF8=1 "$@"
}

# Trains and encodes in both modes with the command line $1.
try_out() {
    alone "$1" train corpus.txt.gz -o codepoint.model --vocab-size 1000 --normalization-rule-name nmt_nfkc
    alone "$1" train corpus.txt.bz2 -o byte.model --vocab-size 1000 --mode byte --pattern '\p{Latin}+|\P{Latin}'
    for model in codepoint.model byte.model; do
        back=$(echo "hello 안녕" | alone "$1" encode $model | alone "$1" decode $model)
        [ "$back" = "hello 안녕" ] || fail "$model gave back: $back"
        alone "$1" encode $model corpus.txt.gz -o tokens.bin
        alone "$1" convert $model exported/$model --to huggingface
        alone "$1" report $model --on corpus.txt.gz -o report.html >/dev/null
    done
    back=$(echo "ﬁne" | alone "$1" encode codepoint.model | alone "$1" decode codepoint.model)
    [ "$back" = fine ] || fail "nmt_nfkc gave back: $back"
    rm -r codepoint.model byte.model tokens.bin exported report.html
}

"$python" - <<'END'
import bz2, gzip
from pydoc_data.topics import topics
for module, name in [(gzip, "corpus.txt.gz"), (bz2, "corpus.txt.bz2")]:
    with module.open(name, "wt", encoding="utf-8") as file:
        print(*topics.values(), file=file)
END

for wheel in "$dist"/*.whl; do
    [ "$(wc -c <"$wheel")" -le 1000000 ] || fail "$wheel is over 1 MB"
done
"$python" -m venv wheel
alone wheel/bin/pip install --only-binary :all: --no-index --no-deps --find-links "$dist" bpecore
alone wheel/bin/pip install --only-binary :all: bpecore # its dependencies
grep -q '^Tag: .*manylinux' wheel/lib/*/site-packages/bpecore-*/WHEEL || fail "the wheel is not manylinux"
try_out "$work/wheel/bin/bpecore"
echo "The wheel works with no compiler."

# The app imports only the package itself, so it has the rest from the hook.
cat >app.py <<'END'
import importlib, sys
import bpecore
sys.exit(importlib.import_module(f"{bpecore.__name__}.cli").main())
END
wheel/bin/pip install pyinstaller
wheel/bin/pyinstaller --onefile --log-level WARN --distpath frozen app.py
rm -r wheel
try_out "$work/frozen/app"
echo "A one-file PyInstaller app works."

"$python" -m venv git
CFLAGS=-O0 git/bin/pip install "git+file://$root"
try_out "$work/git/bin/bpecore"
echo "An install from a git URL works."
