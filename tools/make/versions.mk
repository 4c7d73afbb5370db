# The tests on other versions of the libraries than `make test` has. Each set of versions is
# installed in a folder of its own, which comes before the environment on Python's path.

LOWEST = $(shell $(PYTHON) tools/lower_bounds.py --list)
lowest_TESTS_dependencies = tests/native/test_methods.py tests/steps/test_splitting.py \
	tests/corpus/test_reader.py tests/tokenfile/test_folder.py
lowest_TESTS_hub = tests/test_hub.py
# The oldest pyarrow cannot build unsigned dictionaries, and sorts the fields that it infers.
lowest_TESTS_parquet = tests/corpus/test_formats.py tests/corpus/test_fields.py \
	tests/native/test_arrow.py -k "not uint and not wrong_path"
lowest_TESTS_zstd = tests/corpus/test_formats.py tests/corpus/test_reader.py -k "zst or compress"
lowest_TESTS_dask = tests/corpus/test_executors.py -k "not killed"
lowest_TESTS_stores = tests/tokenfile/test_stores.py -k "not s3 and not dask and not mistyped"
lowest_TESTS_chat = tests/tokenizer/test_chat.py -k "not famil and not published"
lowest_TESTS_protobuf = tests/dropin/test_messages.py
lowest_TESTS_transformers = tests/transformers -k "not published and not datasets"
lowest_TESTS_verify = tests/testing -k "not published and not addresses"

# Runs the tests $(2) with the packages that the file $(1)/requirements.txt names.
define test_with
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts \
		--only-binary :all: --target $(1)/packages --requirement $(1)/requirements.txt
	PYTHONPATH=$(abspath $(1))/packages HYPOTHESIS_PROFILE=brief PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
		$(BIN)/pytest -q -p no:cacheprovider $(2)
endef

.PHONY: test-lowest test-tokenizers-1

test-lowest:
	$(MAKE) $(LOWEST:%=test-lowest-%)

test-lowest-%: $(VENV)/.package $(VENV)/.tools
	$(if $(lowest_TESTS_$*),,$(error name the tests of the extra $* in tools/make/versions.mk))
	rm -rf $(OUT)/versions/$* && mkdir -p $(OUT)/versions/$*
	$(BIN)/python tools/lower_bounds.py $* > $(OUT)/versions/$*/requirements.txt
	$(call test_with,$(OUT)/versions/$*,$(lowest_TESTS_$*))

# transformers needs tokenizers 0.23, which is why `make test` has that.
test-tokenizers-1: $(VENV)/.package $(VENV)/.tools
	rm -rf $(OUT)/versions/newest && mkdir -p $(OUT)/versions/newest
	echo 'tokenizers>=1,<2' > $(OUT)/versions/newest/requirements.txt
	$(call test_with,$(OUT)/versions/newest,tests/formats/test_huggingface_versions.py)
