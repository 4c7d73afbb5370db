# The other programs that open an exported tokenizer.json. tests/formats/test_exact_exports.py runs
# those that it finds here. `make runtimes` needs npm, and Python 3.11 or 3.12 for transformers 4.44.

RUNTIMES = build/runtimes

.PHONY: runtimes

runtimes: $(RUNTIMES)/transformers-4.44 $(RUNTIMES)/transformers-4.57 $(RUNTIMES)/node_modules

$(RUNTIMES)/transformers-%: | $(VENV)/.package
	rm -rf $@.part
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts \
		--target $@.part 'transformers==$*.*'
	mv $@.part $@

$(RUNTIMES)/node_modules:
	mkdir -p $(@D)
	npm install --silent --no-save --prefix $(@D) @huggingface/tokenizers
