# `make demo` and `make test` need only Python 3.11+ and a C compiler: they set up their own
# environment in $(VENV). The C library's targets are in tools/make/library.mk.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
C_FILES = $(shell find csrc tests examples benchmarks -name '*.[ch]' -not -path '*/unicode/*')

.PHONY: help demo test lint format clean

help:
	@echo "demo      train two tokenizers and show them at work"
	@echo "test      run the Python tests"
	@echo "lint      run ruff, mypy, clang-format and the compiler's warnings"
	@echo "lib       build the C library (see docs/guides/c-library.md for more targets)"
	@echo "js        pack the JavaScript package (see docs/guides/javascript.md)"
	@echo "install   install the C library under PREFIX"
	@echo "wheels    build manylinux wheels (see docs/reference/platforms.md)"
	@echo "coverage  show what the tests cover"
	@echo "fuzz      run the fuzzers"
	@echo "bench     measure against the peers, and rewrite the docs' figures"

$(VENV)/.package: pyproject.toml setup.py $(shell find csrc -name '*.[ch]')
	@echo "Setting up $(VENV) and compiling the C core, which takes about half a minute..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

# The extras are installed by name, since asking for '.[test,dev]' would compile the core again.
LIST_TOOLS = import tomllib; \
	extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; \
	print(*extras["test"], *extras["dev"], sep="\n")
$(VENV)/.tools: pyproject.toml | $(VENV)/.package
	@echo "Installing the test tools and the reference libraries, which takes a few minutes..."
	@$(BIN)/python -c '$(LIST_TOOLS)' > $(VENV)/tools.txt
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -r $(VENV)/tools.txt
	@touch $@

demo: $(VENV)/.package
	@$(BIN)/python examples/demo.py

test: $(VENV)/.package $(VENV)/.tools
	$(BIN)/pytest -n auto $(PYTEST_FLAGS)

lint: $(VENV)/.package $(VENV)/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(CC) -std=c11 -O2 -fsyntax-only -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror \
		$(CORE) $(TRAINING) $(READERS)
	$(CC) -std=c11 -O2 -fsyntax-only -Wall -Wextra -Wconversion -Wshadow -Werror -isystem \
		"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" csrc/python/*.c

format: $(VENV)/.tools
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(C_FILES)

clean:
	rm -rf build dist *.egg-info bpecore/_native/*.so $(VENV)/.package

include tools/make/library.mk
include tools/make/binding.mk
include tools/make/js.mk tools/make/bench.mk tools/make/wheels.mk tools/make/windows.mk
include tools/make/runtimes.mk tools/make/versions.mk
