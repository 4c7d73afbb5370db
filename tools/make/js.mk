# The JavaScript package. docs/guides/javascript.md says what `make js` needs.

JS_FOLDER = $(OUT)/js/package
JS_FILES = js/package.json js/README.md LICENSE $(wildcard js/src/*)

WASM_EXPORTS = malloc free wasm_load wasm_load_error_code wasm_load_error_message \
	wasm_load_error_id wasm_config wasm_encode wasm_tokenize bpe_strerror bpe_vocab_size bpe_is_byte_level \
	bpe_bos_id bpe_eos_id bpe_model_traits bpe_special_ids bpe_token_kind bpe_id_to_token \
	bpe_token_to_id bpe_encoder_new bpe_decoder_new bpe_decoder_reset \
	bpe_decoder_feed bpe_decoder_free
# V8 compiles a hot function again as a whole, so only functions that are marked inline are inlined.
# That takes about a tenth off loading and off a first encode, for 1 KB.
WASM_CC = $(CLANG) --target=wasm32-wasi -flto -finline-hint-functions \
	-msign-ext -mbulk-memory -msimd128 $(WARNINGS) -Icsrc
# The module is built at -Oz. These files get -Os, which loads a compact model about 6% faster;
# at -O2, V8 spends more on compiling them than a first text gains.
WASM_HOT = csrc/core/bpe/lanes.c csrc/core/bpe/pairs.c
WASM_OBJECTS = $(patsubst %.c,$(OUT)/js/%.o,$(CORE) csrc/wasm/exports.c)
# With the stack first, its overflow traps. Within 2 GiB, JavaScript sees no negative address.
WASM_LINK = -mexec-model=reactor -s $(WASM_EXPORTS:%=-Wl,--export=%) \
	-Wl,--compress-relocations,--stack-first,-z,stack-size=1048576,--max-memory=2147483648

.PHONY: js

js: $(OUT)/js/bpecore.wasm
	rm -rf $(JS_FOLDER) && mkdir -p $(JS_FOLDER)
	cp $(JS_FILES) $< $(JS_FOLDER)
	cd $(JS_FOLDER) && npm pack --silent --no-update-notifier --pack-destination $(abspath $(OUT))

$(OUT)/js/bpecore.wasm: $(WASM_OBJECTS)
	@$(WASM_CC) -Oz $(WASM_LINK) $^ -o $@

$(WASM_OBJECTS): $(OUT)/js/%.o: %.c $(HEADERS) tools/make/js.mk
	@mkdir -p $(@D)
	@$(WASM_CC) $(if $(filter $<,$(WASM_HOT)),-Os,-Oz) -c $< -o $@
