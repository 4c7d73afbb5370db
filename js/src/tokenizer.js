// The public class. index.d.ts describes its calls.
import {
  checkId,
  checkIds,
  checkOptions,
  checkSwitch,
  checkText,
  describe,
  isCollection,
} from "./arguments.js";
import { BpeError, RAW_BYTES, SKIP_SPECIAL, TOKEN_NUMBERS, fromUtf8 } from "./core.js";
import { fromByteAlphabet, inByteAlphabet, indexesOfBytes } from "./spelling.js";
import { StreamDecoder } from "./stream.js";
import { truncate } from "./truncate.js";

const NO_OPTIONS = { bos: null, eos: null, allowed: [] };
const MOST_LISTED = 8; // special tokens in an error's message

function decodingFlags(options = {}) {
  const { skipSpecial } = checkOptions(options, ["skipSpecial"]);
  return checkSwitch("skipSpecial", skipSpecial) ? SKIP_SPECIAL : 0;
}

export class Tokenizer {
  #core;
  #specials = new Map();
  #abandonedStreams;

  constructor(core) {
    this.#core = core;
    for (const id of core.specialIds()) this.#specials.set(this.idToToken(id), id);
    this.#abandonedStreams = new FinalizationRegistry((decoder) => core.freeDecoder(decoder));
  }

  // ---- The vocabulary ----

  get vocabSize() {
    return this.#core.vocabSize;
  }

  get bosId() {
    return this.#core.bosId < 0 ? null : this.#core.bosId;
  }

  get eosId() {
    return this.#core.eosId < 0 ? null : this.#core.eosId;
  }

  get specialTokens() {
    return new Map(this.#specials);
  }

  get config() {
    try {
      return JSON.parse(this.#core.configJson || "{}");
    } catch {
      throw new BpeError("MODEL", "the model is damaged: its config is not JSON");
    }
  }

  tokenToId(token) {
    if (typeof token !== "string") {
      throw new TypeError(`a token is spelled as a string, not ${describe(token)}`);
    }
    if (this.#specials.has(token)) return this.#specials.get(token);
    const spellings = this.#core.isByteLevel ? [token, fromByteAlphabet(token)] : [token];
    const ids = spellings.map((spelling) => this.#core.find(spelling));
    return ids.find((id) => id >= 0 && this.idToToken(id) === token) ?? null;
  }

  idToToken(id) {
    const core = this.#core;
    id = checkId(id);
    if (!core.hasToken(id)) throw core.noToken(id);
    if (core.isByteLevel && core.isNormal(id)) return inByteAlphabet(core.token(id));
    return fromUtf8.decode(core.token(id));
  }

  // ---- Text to ids ----

  encode(text, options) {
    const { bos, eos, allowed } = this.#readOptions(options);
    const found = this.#core.encode(checkText(text), allowed);
    const ids = new Array(found.length); // Array.from is several times slower
    for (let i = 0; i < found.length; i++) ids[i] = found[i];
    if (bos !== null) ids.unshift(bos);
    if (eos !== null) ids.push(eos);
    return ids;
  }

  count(text, options) {
    const { bos, eos, allowed } = this.#readOptions(options);
    const markers = [bos, eos].filter((id) => id !== null);
    return this.#core.count(checkText(text), allowed) + markers.length;
  }

  tokenize(text, options) {
    const { bos, eos, allowed } = this.#readOptions(options);
    // A copy, since spelling a token calls the core again.
    const numbers = this.#core.tokenize(checkText(text), allowed).slice();
    const indexes = typeof text === "string" ? indexesOfBytes(text) : null;
    const indexOf = (offset) => (indexes ? indexes[offset] : offset);
    const spellings = new Map();
    const tokens = [];
    const add = (id, start, end) => {
      if (!spellings.has(id)) spellings.set(id, this.idToToken(id));
      tokens.push({ id, text: spellings.get(id), start, end });
    };
    if (bos !== null) add(bos, 0, 0);
    for (let i = 0; i < numbers.length; i += TOKEN_NUMBERS) {
      add(numbers[i], indexOf(numbers[i + 1]), indexOf(numbers[i + 2]));
    }
    if (eos !== null) add(eos, text.length, text.length);
    return tokens;
  }

  truncate(text, maxTokens, options = {}) {
    const { keep = "start", allowedSpecial } = checkOptions(options, ["keep", "allowedSpecial"]);
    if (typeof text !== "string") throw new TypeError(`a text is a string, not ${describe(text)}`);
    if (!Number.isInteger(maxTokens) || maxTokens < 0) {
      throw new TypeError(`maxTokens is a whole number, not ${describe(maxTokens)}`);
    }
    if (keep !== "start" && keep !== "end") {
      throw new TypeError(`keep is "start" or "end", not ${describe(keep)}`);
    }
    return truncate(this, text, maxTokens, keep, { allowedSpecial });
  }

  #readOptions(options) {
    if (options === undefined) return NO_OPTIONS;
    const { bos, eos, allowedSpecial } = checkOptions(options, ["bos", "eos", "allowedSpecial"]);
    return {
      bos: this.#markerId("bos", bos, this.bosId),
      eos: this.#markerId("eos", eos, this.eosId),
      allowed: this.#allowedIds(allowedSpecial),
    };
  }

  #markerId(name, value, ownId) {
    if (typeof value === "string") return this.#specialId(value);
    if (!checkSwitch(name, value)) return null;
    if (ownId !== null) return ownId;
    throw new BpeError(
      "ARGUMENT",
      `this model has no ${name.toUpperCase()} token: pass a special token's text as ${name}`,
    );
  }

  #allowedIds(names = []) {
    if (names === "all") return names;
    if (!isCollection(names)) {
      throw new TypeError(`allowedSpecial is "all" or an array of texts, not ${describe(names)}`);
    }
    return Uint32Array.from(new Set(names), (name) => this.#specialId(name)).sort();
  }

  #specialId(name) {
    if (this.#specials.has(name)) return this.#specials.get(name);
    const listed = [...this.#specials.keys()].slice(0, MOST_LISTED).map(describe);
    if (this.#specials.size > MOST_LISTED) listed.push("...");
    throw new BpeError(
      "ARGUMENT",
      `${describe(name)} is not a special token: this model has ${listed.join(", ") || "none"}`,
    );
  }

  // ---- Ids to text ----

  decode(ids, options) {
    return fromUtf8.decode(this.#core.decode(checkIds(ids), decodingFlags(options)));
  }

  decodeBytes(ids, options) {
    return this.#core.decode(checkIds(ids), decodingFlags(options) | RAW_BYTES).slice();
  }

  streamDecoder(options = {}) {
    const { after = [], skipSpecial } = checkOptions(options, ["after", "skipSpecial"]);
    const prompt = Array.from(checkIds(after));
    const missing = prompt.find((id) => !this.#core.hasToken(id));
    if (missing !== undefined) throw this.#core.noToken(missing);
    const flags = decodingFlags({ skipSpecial });
    return new StreamDecoder(this.#core, flags, prompt, this.#abandonedStreams);
  }
}
