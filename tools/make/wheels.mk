# manylinux wheels for this processor, in dist/. docs/reference/platforms.md describes the targets.
# The glue is compiled for each version of CPython. micromamba gets those from conda-forge.

WHEEL_PYTHONS ?= 3.11 3.12 3.13 3.14 3.14t 3.15
WHEELS = $(abspath $(OUT))/wheels
DIST ?= dist

.PHONY: sdist wheels test-install $(WHEEL_PYTHONS:%=wheel-%)

wheels: $(WHEEL_PYTHONS:%=wheel-%)

$(WHEELS)/tools/bin/auditwheel:
	$(PYTHON) -m venv $(WHEELS)/tools
	$(@D)/pip install --quiet --disable-pip-version-check auditwheel build patchelf

$(WHEELS)/%/bin/pip:
	micromamba create --quiet --yes --no-pyc --override-channels --channel conda-forge \
		--prefix $(WHEELS)/$* pip \
		$(if $(filter %t,$*),python-freethreading=$(*:t=),python=$* python-gil)

# Each wheel is built from the sdist, which shows that the sdist is whole.
sdist: $(WHEELS)/tools/bin/auditwheel
	rm -rf $(WHEELS)/sdist
	$(WHEELS)/tools/bin/python -m build --quiet --sdist --outdir $(WHEELS)/sdist
	mkdir -p $(DIST) && cp $(WHEELS)/sdist/*.tar.gz $(DIST)

# LDSHARED keeps the interpreter's own folder out of the wheel's search path for libraries.
$(WHEEL_PYTHONS:%=wheel-%): wheel-%: $(WHEELS)/%/bin/pip sdist
	rm -rf $(WHEELS)/$*/built
	LDSHARED="$(CC) -shared" $< wheel --quiet --disable-pip-version-check --no-deps --no-cache-dir \
		--wheel-dir $(WHEELS)/$*/built $(WHEELS)/sdist/*.tar.gz
	PATH="$(WHEELS)/tools/bin:$$PATH" auditwheel repair --wheel-dir $(DIST) $(WHEELS)/$*/built/*.whl

TRIED_PYTHON = $(firstword $(WHEEL_PYTHONS))
test-install: wheel-$(TRIED_PYTHON)
	tools/check_install.sh $(WHEELS)/$(TRIED_PYTHON)/bin/python $(DIST)

# ---- macOS: compiled and linked by Zig's compiler, which ships Apple's headers, but not run ----

MACOS_VERSION := $(shell sed -n 's/.*MACOSX_DEPLOYMENT_TARGET = "\(.*\)".*/\1/p' pyproject.toml)
MACOS_PROCESSORS = x86_64 aarch64
ZIG_CC = $(OUT)/zig/bin/python -m ziglang cc

.PHONY: test-macos $(MACOS_PROCESSORS:%=test-macos-%)

test-macos: $(MACOS_PROCESSORS:%=test-macos-%)

$(OUT)/zig/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile 'ziglang==0.17.*'
	touch $@

# A call of a function that this version of macOS lacks is an error.
$(MACOS_PROCESSORS:%=test-macos-%): test-macos-%: $(OUT)/zig/ready
	$(ZIG_CC) -target $*-macos.$(MACOS_VERSION) -O0 $(WARNINGS) -Wunguarded-availability -Icsrc \
		$(CORE) $(TRAINING) $(READERS) examples/encode.c -o $(OUT)/zig/encode-$*
