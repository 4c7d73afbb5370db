# The tests for Windows, run on Linux. docs/reference/platforms.md says what they need and what they
# show.
# Clang compiles the branches that Microsoft's compiler takes, MinGW-w64 links, and wine runs.

WINDOWS = $(abspath $(OUT))/windows
WINE = tests/windows/wine.sh $(WINDOWS)
# Later versions call functions that Debian 12's wine lacks, such as CopyFile2.
WINDOWS_PYTHON = 3.11
WINDOWS_PACKAGES = cffi filelock regex tqdm isal colorama pytest hypothesis numpy pyarrow zstandard
# The Python tests of what differs by platform: the glue, files, locks, processes and terminals.
WINDOWS_TESTS ?= $(addprefix tests/,windows test_release.py native/test_lists.py \
	native/test_from_utf8.py native/test_methods.py cli/test_encode.py cli/test_decode.py \
	tokenfile/test_folder.py tokenfile/test_texts.py tokenfile/test_stopping.py \
	storage/test_overwriting.py) \
	-k 'not (each_operation and not file-links)'

MINGW = x86_64-w64-mingw32
AS_MICROSOFT = -include tests/windows/microsoft.h -idirafter /usr/$(MINGW)/include
windows_CC = $(CLANG) --target=x86_64-pc-windows-msvc -O1 $(AS_MICROSOFT)
$(eval $(call way,windows))
# Microsoft's runtime has these two symbols, and MinGW-w64's has only the first, by another name.
WINDOWS_LINK = $(MINGW)-gcc -static-libgcc -Wl,--defsym=__chkstk=___chkstk_ms,--defsym=_fltused=0

.PHONY: test-windows test-windows-c test-windows-python windows-dll

test-windows: test-windows-c test-windows-python

# Wine's first start fills its folder, and takes Windows for version 7 unless told otherwise.
$(WINDOWS)/.wine/ready:
	mkdir -p $(@D) && $(WINE) winecfg -v win10 && touch $@

# ---- C ----

$(WINDOWS)/run-tests.exe: $(call objects,windows,$(TESTS))
	@$(WINDOWS_LINK) $(WRAP) $^ -o $@

test-windows-c: $(WINDOWS)/run-tests.exe $(WINDOWS)/.wine/ready
	$(WINE) $< 1

# A user's CMake project, with the library as a DLL, built by MinGW-w64's GCC.
DLL_PROJECT = $(WINDOWS)/project
windows-dll:
	cmake -S tests/c/project -B $(DLL_PROJECT) --log-level=WARNING -DFOLDER=$(CURDIR) \
		-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=$(MINGW)-gcc -DBUILD_SHARED_LIBS=ON \
		-DCMAKE_C_FLAGS="-O0 $(WARNINGS)" -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$(DLL_PROJECT)
	cmake --build $(DLL_PROJECT) > /dev/null

# ---- Python ----

$(WINDOWS)/python/ready:
	micromamba create --quiet --yes --no-pyc --override-channels --channel conda-forge \
		--platform win-64 --prefix $(@D) python=$(WINDOWS_PYTHON)
	touch $@

$(WINDOWS)/packages/ready: | $(VENV)/.package
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts \
		--target $(@D) --platform win_amd64 --python-version $(WINDOWS_PYTHON) --only-binary :all: \
		$(WINDOWS_PACKAGES)
	touch $@

WINDOWS_READY = $(patsubst %,$(WINDOWS)/%/ready,.wine python packages)
PYTHON_HEADERS = -isystem $(WINDOWS)/python/include

# Python for Windows reads the build script, so its flags are those that a build there gets.
# /GS- leaves out the stack checks, which need Microsoft's runtime.
$(WINDOWS)/_core.o: csrc/python/build.py $(HEADERS) $(wildcard csrc/python/*.h) $(WINDOWS_READY)
	$(WINE) $(WINDOWS)/python/python.exe tests/windows/emit.py $(WINDOWS)
	$(CLANG) --driver-mode=cl --target=x86_64-pc-windows-msvc @$(WINDOWS)/flags.txt /WX /GS- /Icsrc \
		$(addprefix /clang:,$(AS_MICROSOFT) $(PYTHON_HEADERS)) /c /Fo$@ -- $(WINDOWS)/_core.c

GLUE_OBJECTS = $(call objects,windows,$(wildcard csrc/python/*.c))
$(GLUE_OBJECTS): windows_CORE = $(PYTHON_HEADERS)
$(GLUE_OBJECTS): WARNINGS += -Wno-pedantic # CPython's slots hold functions as data pointers
$(GLUE_OBJECTS): $(wildcard csrc/python/*.h) $(WINDOWS)/python/ready

$(WINDOWS)/_core.pyd: $(WINDOWS)/_core.o $(GLUE_OBJECTS) \
		$(call objects,windows,$(CORE) $(TRAINING) $(READERS))
	@$(WINDOWS_LINK) -shared $^ $(WINDOWS)/python/python$(subst .,,$(WINDOWS_PYTHON)).dll -o $@

test-windows-python: $(WINDOWS)/_core.pyd windows-dll
	rm -rf $(WINDOWS)/packages/bpecore && cp -pR bpecore $(WINDOWS)/packages
	cp $< $(WINDOWS)/packages/bpecore/_native
	HYPOTHESIS_PROFILE=brief BPECORE_DLL_PROJECT=Z:$(DLL_PROJECT) \
		$(WINE) $(WINDOWS)/python/python.exe -m pytest -q -p no:cacheprovider $(WINDOWS_TESTS)
