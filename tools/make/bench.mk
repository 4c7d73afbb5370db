# `make bench` has an environment of its own, since the peers need a newer `tokenizers` than the
# tests and transformers, which gets a second one inside it.
# docs/benchmarks.md describes the settings SECTIONS, RUNS and TRIAL.

BENCH_VENV ?= .venv-bench
BENCH_PIP = $(BENCH_VENV)/bin/pip install --quiet --disable-pip-version-check
BENCH_TRANSFORMERS = $(BENCH_VENV)/transformers
BENCH_SOURCES = $(shell find bpecore csrc -name '*.py' -o -name '*.[ch]' -o -name 'page.*' -o -name '*.xz')

.PHONY: bench bench-setup

bench: $(BENCH_VENV)/.package $(BENCH_TRANSFORMERS)/.package
	@$(BENCH_VENV)/bin/python benchmarks/run.py $(SECTIONS) \
		$(if $(RUNS),--runs $(RUNS)) $(if $(TRIAL),--trial $(TRIAL))

bench-setup: $(BENCH_VENV)/.package $(BENCH_TRANSFORMERS)/.package
	@$(BENCH_VENV)/bin/python benchmarks/run.py --setup

$(BENCH_VENV)/.peers: benchmarks/requirements.txt
	test -x $(BENCH_VENV)/bin/pip || $(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_PIP) -r $<
	@touch $@

# Not editable: start-up is timed, so bpecore is installed as a user would have it.
$(BENCH_VENV)/.package: $(BENCH_VENV)/.peers pyproject.toml setup.py $(BENCH_SOURCES)
	$(BENCH_PIP) .
	@touch $@

$(BENCH_TRANSFORMERS)/.package: $(BENCH_VENV)/.package
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check . transformers==5.27.1 \
		datasets==5.2.0 $$(grep -E '^(fastokens|gigatoken)=' benchmarks/requirements.txt)
	@touch $@
