// Decoding one id at a time.
import { checkId } from "./arguments.js";
import { fromUtf8 } from "./core.js";

// A stream holds a decoder of the core only from its first `push` to its `flush`. `abandoned` is a
// FinalizationRegistry, which frees the decoder of a stream that is never flushed.
export class StreamDecoder {
  #core;
  #flags;
  #prompt;
  #abandoned;
  #decoder = 0;

  constructor(core, flags, prompt, abandoned) {
    this.#core = core;
    this.#flags = flags;
    this.#prompt = prompt;
    this.#abandoned = abandoned;
  }

  push(id) {
    const ids = [checkId(id)];
    if (!this.#decoder) {
      this.#decoder = this.#core.newDecoder(this.#flags);
      this.#abandoned.register(this, this.#decoder, this);
      this.#core.feed(this.#decoder, this.#prompt, false); // its text is dropped
    }
    return fromUtf8.decode(this.#core.feed(this.#decoder, ids, false));
  }

  flush() {
    if (!this.#decoder) return "";
    try {
      return fromUtf8.decode(this.#core.feed(this.#decoder, [], true));
    } finally {
      this.#abandoned.unregister(this);
      this.#core.freeDecoder(this.#decoder);
      this.#decoder = 0;
    }
  }
}
