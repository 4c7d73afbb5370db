# The glue is compiled for each version of CPython, so its tests run on several. micromamba gets the
# interpreters from conda-forge.

PYTHONS = oldest newest free-threaded
oldest_PYTHON = python=3.11
newest_PYTHON = python=3.15.*=*_cp315
free-threaded_PYTHON = python-freethreading=3.14
BINDING_TESTS = $(patsubst %,$(CURDIR)/tests/native/test_%.py,methods lists from_utf8 portable interpreters)

.PHONY: test-pythons $(PYTHONS:%=test-python-%)

test-pythons: $(PYTHONS:%=test-python-%)

$(OUT)/pythons/%/bin/pytest:
	micromamba create --quiet --yes --no-pyc --override-channels --channel conda-forge \
		--prefix $(abspath $(OUT))/pythons/$* '$($*_PYTHON)' pip
	$(@D)/pip install --quiet --disable-pip-version-check --no-compile pytest hypothesis

# The package is built from a copy, so that builds may run side by side, and is tested from outside
# the checkout, so that only the installed one can be imported. Without optimization it compiles
# several times as fast, and CPython's macros check their arguments.
$(PYTHONS:%=test-python-%): test-python-%: $(OUT)/pythons/%/bin/pytest
	rm -rf $(OUT)/pythons/$*/source && mkdir $(OUT)/pythons/$*/source
	cp -R bpecore csrc LICENSE README.md pyproject.toml setup.py $(OUT)/pythons/$*/source
	cd $(OUT)/pythons/$* && CFLAGS=-O0 bin/pip install --quiet --disable-pip-version-check --no-compile ./source
	cd $(OUT)/pythons/$* && HYPOTHESIS_PROFILE=brief bin/pytest -q -p no:cacheprovider $(BINDING_TESTS)
