// All that touches the module's memory. The constants are those of csrc/bpecore.h and binding.h.
//
// Any call into the module may grow its memory, which empties every view of it. So a view is made
// after the last such call, and is read before the next.

const ERROR_CODES = {
  [-1]: "MEMORY",
  [-2]: "MODEL",
  [-3]: "VERSION",
  [-4]: "UNSUPPORTED",
  [-5]: "NEEDS_PYTHON",
  [-6]: "LIMIT",
  [-9]: "MISSING_BYTE",
  [-11]: "LIMIT",
};
const ERROR_MEMORY = -1;
const ERROR_MISSING_BYTE = -9;
const NORMAL = 1;
const ALLOW_SPECIAL = 4;
const SKIP_MISSING_BYTES = 16;
const TRAIT_MERGE_LIST = 2;
const MAX_ADDED = 100_000;
export const SKIP_SPECIAL = 1;
export const RAW_BYTES = 2;

const NUMBER_SIZE = 4; // of an id, a size or an address
export const TOKEN_NUMBERS = 3; // id, start and end
const SPARE_IDS = 16; // bpe_encode() is fastest with this many more ids than the text has bytes
const MAX_BYTES_PER_UNIT = 3; // of UTF-8, for a UTF-16 code unit
const MAX_MEMORY = 2 ** 31;
const CACHE_SIZE = 4 << 20;

const toUtf8 = new TextEncoder(); // writes a lone surrogate as U+FFFD, as the Python package does
export const fromUtf8 = new TextDecoder("utf-8", { ignoreBOM: true }); // keeps a leading U+FEFF

export class BpeError extends Error {
  name = "BpeError";

  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

function allocated(address) {
  if (address) return address;
  throw new BpeError("MEMORY", "out of memory: a tokenizer has 2 GiB, so work on a text in parts");
}

// A block of the module's memory that is kept from call to call.
class Scratch {
  #wasm;
  #address = 0;
  #size = 0;

  constructor(wasm) {
    this.#wasm = wasm;
  }

  // Returns the address of at least `size` bytes. What the block held is lost.
  reserve(size) {
    if (size > this.#size) {
      this.release();
      this.#address = allocated(size < MAX_MEMORY && this.#wasm.malloc(size));
      this.#size = size;
    }
    return this.#address;
  }

  release() {
    this.#wasm.free(this.#address);
    this.#address = 0;
    this.#size = 0;
  }
}

// One instance of the module, with one model in it. Arguments have been checked.
export class Core {
  #wasm;
  #model;
  #encoder;
  #decoder;
  #input;
  #allowed;
  #output;
  #hasWarned = false;

  constructor(wasm, modelBytes) {
    wasm._initialize();
    this.#wasm = wasm;
    this.#input = new Scratch(wasm);
    this.#allowed = new Scratch(wasm);
    this.#output = new Scratch(wasm);
    const file = this.#writeBytes(modelBytes);
    this.#model = wasm.wasm_load(file, modelBytes.length);
    if (!this.#model) throw this.#loadError();
    const jsonAddress = this.#output.reserve(NUMBER_SIZE);
    const jsonSize = wasm.wasm_config(file, modelBytes.length, jsonAddress);
    this.configJson = fromUtf8.decode(this.#bytes(this.#numbers(jsonAddress, 1)[0], jsonSize));
    this.#input.release();
    this.#encoder = allocated(wasm.bpe_encoder_new(this.#model, CACHE_SIZE));
    this.#decoder = this.newDecoder(0);
    this.vocabSize = wasm.bpe_vocab_size(this.#model);
    this.isByteLevel = Boolean(wasm.bpe_is_byte_level(this.#model));
    this.bosId = wasm.bpe_bos_id(this.#model);
    this.eosId = wasm.bpe_eos_id(this.#model);
  }

  // ---- Memory and errors ----

  #bytes(address, size) {
    return new Uint8Array(this.#wasm.memory.buffer, address, size);
  }

  #numbers(address, count) {
    return new Uint32Array(this.#wasm.memory.buffer, address, count);
  }

  #writeBytes(bytes) {
    const address = this.#input.reserve(bytes.length);
    this.#bytes(address, bytes.length).set(bytes);
    return address;
  }

  #writeNumbers(scratch, numbers) {
    const address = scratch.reserve(numbers.length * NUMBER_SIZE);
    if (numbers.length) this.#numbers(address, numbers.length).set(numbers);
    return address;
  }

  #writeText(text) {
    if (typeof text !== "string") return { address: this.#writeBytes(text), size: text.length };
    const room = text.length * MAX_BYTES_PER_UNIT;
    const address = this.#input.reserve(room);
    return { address, size: toUtf8.encodeInto(text, this.#bytes(address, room)).written };
  }

  #readString(address) {
    const rest = this.#bytes(address);
    return fromUtf8.decode(rest.subarray(0, rest.indexOf(0)));
  }

  #loadError() {
    const message = this.#readString(this.#wasm.wasm_load_error_message());
    const id = this.#wasm.wasm_load_error_id();
    const code = ERROR_CODES[this.#wasm.wasm_load_error_code()];
    return new BpeError(code, id < 0 ? message : `${message} (id ${id})`);
  }

  #checked(result) {
    if (result >= 0) return result;
    if (result === ERROR_MEMORY) return allocated(0);
    throw new BpeError(ERROR_CODES[result], this.#readString(this.#wasm.bpe_strerror(result)));
  }

  // ---- The vocabulary ----

  hasToken(id) {
    return id >= 0 && id < this.vocabSize && this.#wasm.bpe_token_kind(this.#model, id) >= 0;
  }

  isNormal(id) {
    return this.#wasm.bpe_token_kind(this.#model, id) === NORMAL;
  }

  // Returns a view of the token as the file spells it.
  token(id) {
    const size = this.#wasm.bpe_id_to_token(this.#model, id, 0, 0);
    const address = this.#output.reserve(size);
    this.#wasm.bpe_id_to_token(this.#model, id, address, size);
    return this.#bytes(address, size);
  }

  // Returns the id of the token that the file spells as this text or these bytes, or -1.
  find(spelling) {
    const { address, size } = this.#writeText(spelling);
    return this.#wasm.bpe_token_to_id(this.#model, address, size);
  }

  specialIds() {
    const address = this.#output.reserve(MAX_ADDED * NUMBER_SIZE);
    return [...this.#numbers(address, this.#wasm.bpe_special_ids(this.#model, address))];
  }

  // ---- Encoding. `allowed` is "all", or special ids in rising order. ----

  count(text, allowed) {
    return this.#run(this.#wasm.wasm_encode, this.#writeText(text), allowed, 0, 0);
  }

  // Returns a view of the ids.
  encode(text, allowed) {
    return this.#runToOutput(this.#wasm.wasm_encode, text, allowed, 1);
  }

  // Returns a view of TOKEN_NUMBERS numbers for each token. Offsets count bytes.
  tokenize(text, allowed) {
    return this.#runToOutput(this.#wasm.wasm_tokenize, text, allowed, TOKEN_NUMBERS);
  }

  #runToOutput(call, text, allowed, numbersEach) {
    const input = this.#writeText(text);
    for (let capacity = input.size + SPARE_IDS; ; ) {
      const output = this.#output.reserve(capacity * numbersEach * NUMBER_SIZE);
      const count = this.#run(call, input, allowed, output, capacity);
      if (count <= capacity) return this.#numbers(output, count * numbersEach);
      capacity = count; // normalization made the text longer
    }
  }

  #run(call, input, allowed, output, capacity) {
    const flags = allowed === "all" ? ALLOW_SPECIAL : 0;
    const ids = allowed === "all" ? [] : allowed;
    const address = this.#writeNumbers(this.#allowed, ids);
    const runWith = (flags) =>
      call(this.#encoder, input.address, input.size, flags, address, ids.length, output, capacity);
    const result = runWith(flags);
    const isLikeHuggingFace = () => this.#wasm.bpe_model_traits(this.#model) & TRAIT_MERGE_LIST;
    if (result !== ERROR_MISSING_BYTE || !isLikeHuggingFace()) return this.#checked(result);
    if (!this.#hasWarned) {
      this.#hasWarned = true;
      console.warn(
        "the text holds bytes that this model has no token for; like Hugging Face, bpecore " +
          "leaves them out",
      );
    }
    return this.#checked(runWith(flags | SKIP_MISSING_BYTES));
  }

  // ---- Decoding ----

  // Returns a view of the text's bytes.
  decode(ids, flags) {
    this.#wasm.bpe_decoder_reset(this.#decoder, flags);
    return this.feed(this.#decoder, ids, true);
  }

  newDecoder(flags) {
    return allocated(this.#wasm.bpe_decoder_new(this.#model, flags));
  }

  freeDecoder(decoder) {
    this.#wasm.bpe_decoder_free(decoder);
  }

  // Returns a view of the bytes that `ids` complete. An id with no token changes nothing.
  feed(decoder, ids, isFinal) {
    for (let i = 0; i < ids.length; i++) {
      if (!this.hasToken(ids[i])) throw this.noToken(ids[i]);
    }
    const address = this.#writeNumbers(this.#input, ids);
    const textAddress = this.#output.reserve(NUMBER_SIZE);
    const size = this.#wasm.bpe_decoder_feed(decoder, address, ids.length, isFinal, textAddress);
    return this.#bytes(this.#numbers(textAddress, 1)[0], this.#checked(size));
  }

  noToken(id) {
    const isInRange = id >= 0 && id < this.vocabSize;
    const reason = isInRange ? "the model leaves it unused" : `the last is ${this.vocabSize - 1}`;
    return new BpeError("ID", `no token has the id ${id}: ${reason}`);
  }
}
