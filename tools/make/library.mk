# The C library and its checks. docs/guides/c-library.md describes the targets.

OUT ?= build
CFLAGS ?= -O3
CLANG ?= clang
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= model charsmap automaton steps unigram wordpiece encode decode train train_unigram \
	paths vocab json_lines
COVERAGE_FLAGS ?= -n auto
SANITIZED_TESTS ?= $(patsubst %,tests/%.py,tokenizer/test_tokenizer tokenizer/test_encode \
	native/test_methods native/test_lists native/test_arrow native/test_from_utf8 \
	tokenizer/test_offsets trainer/test_trainer util/test_threads model/test_model_file \
	steps/test_front_end corpus/test_fields)

CORE = $(wildcard csrc/core/*.c csrc/core/*/*.c)
HEADERS = $(filter-out $(wildcard csrc/python/*.h),$(wildcard csrc/*.h csrc/*/*.h csrc/*/*/*.h))
TRAINING = $(wildcard csrc/train/*.c)
READERS = $(wildcard csrc/python/readers/*.c)
SUPPORT = $(CORE) $(TRAINING) $(READERS) \
	$(filter-out tests/c/test_%,$(wildcard tests/c/*.c tests/c/fuzz/*.c))
TESTS = $(SUPPORT) $(wildcard tests/c/test_*.c) tests/c/programs/tests.c tests/c/programs/allocator.c
WARNINGS = -std=c11 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Werror
SANITIZERS = -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
WRAP = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free

.PHONY: lib install uninstall amalgamation test-c test-aarch64 test-s390x test-musl test-wasm \
	test-huge sanitize sanitize-c sanitize-threads sanitize-python fuzz coverage coverage-c \
	$(FUZZ_TARGETS:%=fuzz-%)

# ---- The library ----

amalgamation: $(OUT)/amalgamation/bpecore.c

$(OUT)/amalgamation/bpecore.c: tools/amalgamate.py $(CORE) $(HEADERS)
	$(PYTHON) tools/amalgamate.py $(@D)

# The soname holds the major version, which changes only if programs must be linked again.
LIB_VERSION := $(shell sed -n 's/^.define BPE_VERSION_STRING "\(.*\)"/\1/p' csrc/bpecore.h)
LIB_MAJOR = $(firstword $(subst ., ,$(LIB_VERSION)))
ifeq ($(shell uname),Darwin)
SHARED = libbpecore.dylib
SONAME = libbpecore.$(LIB_MAJOR).dylib
VERSIONED = libbpecore.$(LIB_VERSION).dylib
SHARED_FLAGS = -dynamiclib -install_name @rpath/$(SONAME) -current_version $(LIB_VERSION)
else
SHARED = libbpecore.so
SONAME = $(SHARED).$(LIB_MAJOR)
VERSIONED = $(SHARED).$(LIB_VERSION)
SHARED_FLAGS = -shared -Wl,-soname,$(SONAME)
endif
LIB_OBJECTS = $(CORE:%.c=$(OUT)/library/%.o)

lib: $(OUT)/libbpecore.a $(OUT)/$(SHARED)

# With a section for each function, a linker can drop those that only the Python package calls.
$(OUT)/library/%.o: %.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -std=c11 -fPIC -fvisibility=hidden -ffunction-sections \
		-DBPE_BUILD_SHARED -c $< -o $@

$(OUT)/libbpecore.a: $(LIB_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(OUT)/$(VERSIONED): $(LIB_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SHARED_FLAGS) $^ -o $@

$(OUT)/$(SHARED): $(OUT)/$(VERSIONED)
	ln -sf $(VERSIONED) $(OUT)/$(SONAME) && ln -sf $(SONAME) $@

# ---- Installing ----

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
PACKAGE_FILES = pkgconfig/bpecore.pc cmake/bpecore/bpecore-config.cmake \
	cmake/bpecore/bpecore-config-version.cmake
# Other programs read these paths from other folders, so they must be absolute. pkg-config wants
# their spaces escaped.
FILL_IN = sed -e "s|@LIBDIR@|$(call absolute,$(LIBDIR))|" -e "s|@SONAME@|$(SONAME)|" \
	-e "s|@INCLUDEDIR@|$(call absolute,$(INCLUDEDIR))|" -e "s|@VERSION@|$(LIB_VERSION)|" \
	-e "s|@MAJOR@|$(LIB_MAJOR)|" -e '/^[a-z]*dir=/s/ /\\ /g'
absolute = $(if $(filter /%,$(firstword $(1))),,$(CURDIR)/)$(1)
# zsh and dash leave the tilde of `make install PREFIX=~/.local` as it is.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))

install: lib
	install -d "$(DESTDIR)$(INCLUDEDIR)" "$(DESTDIR)$(LIBDIR)/pkgconfig" \
		"$(DESTDIR)$(LIBDIR)/cmake/bpecore"
	install -m 644 csrc/bpecore.h "$(DESTDIR)$(INCLUDEDIR)"
	install -m 644 $(OUT)/libbpecore.a "$(DESTDIR)$(LIBDIR)"
	install -m 755 $(OUT)/$(VERSIONED) "$(DESTDIR)$(LIBDIR)"
	cp -PRf $(OUT)/$(SONAME) $(OUT)/$(SHARED) "$(DESTDIR)$(LIBDIR)"
	@umask 022 && for file in $(PACKAGE_FILES); do \
		$(FILL_IN) tools/make/install/$${file##*/}.in > "$(DESTDIR)$(LIBDIR)/$$file" || exit; \
	done

uninstall:
	rm -f "$(DESTDIR)$(INCLUDEDIR)/bpecore.h"
	cd "$(DESTDIR)$(LIBDIR)" && rm -f libbpecore.a $(SHARED) $(SONAME) $(VERSIONED) $(PACKAGE_FILES)
	-rmdir "$(DESTDIR)$(LIBDIR)/cmake/bpecore"

# ---- The ways that tests are built, each in a folder of its name ----

native_CC = $(CC) -O2 -g
aarch64_CC = aarch64-linux-gnu-gcc -O2
s390x_CC = s390x-linux-gnu-gcc -Og
musl_CC = musl-gcc -Og
wasm_CC = $(CLANG) --target=wasm32-wasi -O2
wasm_LINK = -Wl,-z,stack-size=2097152,--stack-first
address_CC = $(CLANG) $(SANITIZERS) -fPIC
thread_CC = $(CLANG) -g -O1 -fsanitize=thread -pthread
coverage_CC = $(CLANG) -O1
coverage_CORE = -fprofile-instr-generate -fcoverage-mapping
coverage_LINK = -fprofile-instr-generate
fuzz_CC = $(CLANG) $(SANITIZERS)
# Tracing comparisons finds magic values, but makes a tight loop many times slower.
TRACED = parse.c load.c charsmap.c automaton.c matcher.c scanner.c scan_word.c normalize.c boundary.c \
	steps_load.c forms.c added.c json_lines.c
fuzz_CORE = -fsanitize=fuzzer-no-link $(if $(filter $(<F),$(TRACED)),,-fno-sanitize-coverage=trace-cmp)
fuzz_LINK = -fsanitize=fuzzer-no-link

objects = $(patsubst %.c,$(OUT)/$(1)/%.o,$(2))

define way
$(OUT)/$(1)/csrc/%.o: csrc/%.c $(HEADERS)
	@mkdir -p $$(@D)
	@$$($(1)_CC) $$($(1)_CORE) $$(WARNINGS) -c $$< -o $$@
$(OUT)/$(1)/tests/%.o: tests/%.c $(HEADERS) $(wildcard tests/c/*.h)
	@mkdir -p $$(@D)
	@$$($(1)_CC) $(WARNINGS) -Icsrc -c $$< -o $$@
$(OUT)/$(1)/run-tests: $(call objects,$(1),$(TESTS))
	@$$($(1)_CC) $$($(1)_LINK) $(WRAP) $$^ -lm -o $$@
$(OUT)/$(1)/run-%: $(call objects,$(1),$(SUPPORT) tests/c/programs/%.c)
	@$$($(1)_CC) $$($(1)_LINK) $$^ -lm -o $$@
.PRECIOUS: $(OUT)/$(1)/csrc/%.o $(OUT)/$(1)/tests/%.o
endef
$(foreach name,native aarch64 s390x musl wasm address thread coverage fuzz,$(eval $(call way,$(name))))

# ---- Tests. The argument scales the generated input. ----

test-c: $(OUT)/native/run-tests
	$< 10

test-huge: $(OUT)/native/run-huge
	$<

test-aarch64: $(OUT)/aarch64/run-tests
	qemu-aarch64 -L /usr/aarch64-linux-gnu $< 1

# The tests of sizes and of memory are the slowest to emulate, and byte order is nothing to them.
test-s390x: $(OUT)/s390x/run-tests
	qemu-s390x -L /usr/s390x-linux-gnu $< 1 -limits_are_kept -huge -no_read_passes -survive

test-musl: $(OUT)/musl/run-tests
	$< 1

test-wasm: $(OUT)/wasm/run-tests
	node --no-warnings --experimental-wasi-unstable-preview1 tests/c/programs/wasi.mjs $< 1

sanitize: sanitize-c sanitize-threads sanitize-python

sanitize-c: $(OUT)/address/run-tests
	$< 1

sanitize-threads: $(OUT)/thread/run-threads
	$<

# A copy of the package, whose core is built with the sanitizers, comes first on the path.
SANITIZED = $(OUT)/address/package
sanitize-python: $(call objects,address,$(CORE) $(TRAINING)) $(VENV)/.package $(VENV)/.tools
	rm -rf $(SANITIZED) && mkdir -p $(SANITIZED) && cp -R bpecore $(SANITIZED)
	rm -f $(SANITIZED)/bpecore/_native/*.so
	$(BIN)/python -c 'import runpy; runpy.run_path("csrc/python/build.py")["ffi"].emit_c_code("$(SANITIZED)/core.c")'
	$(address_CC) -shared -shared-libasan -Icsrc -isystem \
		"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
		$(SANITIZED)/core.c csrc/python/*.c $(READERS) $(filter %.o,$^) \
		-o $(SANITIZED)/bpecore/_native/_core.so
	LD_PRELOAD=$$($(CLANG) -print-file-name=libclang_rt.asan-$$(uname -m).so) PYTHONMALLOC=malloc \
		ASAN_OPTIONS=malloc_context_size=2:allocator_may_return_null=1 \
		LSAN_OPTIONS=suppressions=$(CURDIR)/tests/c/leaks.supp:print_suppressions=0 \
		PYTHONPATH=$(abspath $(SANITIZED)) $(BIN)/pytest -q --capture=sys $(SANITIZED_TESTS)

# ---- Fuzzing. What a run learns stays in its corpus folder for the next. ----

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

$(FUZZ_TARGETS:%=$(OUT)/fuzz/%): $(OUT)/fuzz/%: $(call objects,fuzz,$(SUPPORT)) tests/c/programs/fuzzer.c
	@$(fuzz_CC) -fsanitize=fuzzer -Icsrc -DTARGET=fuzz_$* $^ -o $@

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(OUT)/fuzz/% $(OUT)/fuzz/run-seeds
	@mkdir -p $<-corpus && $(OUT)/fuzz/run-seeds $* $<-corpus
	@$< $<-corpus -max_total_time=$(FUZZ_SECONDS) -timeout=30 -artifact_prefix=$<- 2> $<.log \
		|| { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

# ---- Coverage: of the core by the C tests, and of the package by the Python tests ----

PROFILE = -instr-profile=$(OUT)/coverage/profile
coverage-c: $(OUT)/coverage/run-tests
	LLVM_PROFILE_FILE=$(OUT)/coverage/raw $< 2 > /dev/null
	llvm-profdata merge $(OUT)/coverage/raw -o $(OUT)/coverage/profile
	llvm-cov report $< $(PROFILE) -show-region-summary=false
	llvm-cov export $< $(PROFILE) -summary-only > $(OUT)/coverage/core.json
	@$(PYTHON) tools/coverage_summary.py $(OUT)/coverage/core.json

COVERAGE = COVERAGE_FILE=$(abspath $(OUT))/coverage/data COVERAGE_RCFILE=$(CURDIR)/tests/coverage.ini \
	$(BIN)/coverage
coverage: coverage-c $(VENV)/.package $(VENV)/.tools
	$(COVERAGE) erase
	$(COVERAGE) run -m pytest -q $(COVERAGE_FLAGS)
	$(COVERAGE) combine --quiet
	$(COVERAGE) report --skip-covered
	$(COVERAGE) json --quiet -o $(OUT)/coverage/package.json
	@$(BIN)/python tools/coverage_summary.py $(OUT)/coverage/core.json $(OUT)/coverage/package.json
