# manylinux wheels for this processor, in dist/. docs/platforms.md describes the targets.
# The glue is compiled for each version of CPython. micromamba gets those from conda-forge.

WHEEL_PYTHONS ?= 3.11 3.12 3.13 3.14 3.14t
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
