/**
 * Opens the bytes of a `.model` file: a SentencePiece model, or what `bpecore convert` writes.
 * The garbage collector frees the tokenizer's memory.
 */
export function load(
  model: ArrayBufferLike | ArrayBufferView,
  options?: LoadOptions,
): Promise<Tokenizer>;

export interface LoadOptions {
  /**
   * The bytes of `bpecore/bpecore.wasm`, or a `WebAssembly.Module` made of them, for where the
   * package cannot find that file beside itself.
   */
  wasm?: object;
}

export interface Tokenizer {
  /** The highest id plus one. */
  readonly vocabSize: number;
  /** The id that `bos: true` puts first, if the model has one. */
  readonly bosId: number | null;
  /** The id that `eos: true` puts last, if the model has one. */
  readonly eosId: number | null;
  /** Each special token's id, by its text. */
  readonly specialTokens: Map<string, number>;
  /** What tokenizer_config.json says, such as `chat_template`. Each read gives a new copy. */
  readonly config: Record<string, unknown>;

  /** Returns the ids of a text. A lone surrogate counts as U+FFFD. */
  encode(text: string | Uint8Array, options?: EncodeOptions): number[];
  /** Returns how many ids `encode` would give, without making them. */
  count(text: string | Uint8Array, options?: EncodeOptions): number;
  /** Returns each token with its place in the text. */
  tokenize(text: string | Uint8Array, options?: EncodeOptions): Token[];
  /** Returns the start or the end of a text that fits in `maxTokens`. */
  truncate(text: string, maxTokens: number, options?: TruncateOptions): string;

  /** Returns the text that ids spell, with U+FFFD for what is not UTF-8. */
  decode(ids: Iterable<number | bigint>, options?: DecodeOptions): string;
  /** Returns the bytes that ids spell, even if they end inside a character. */
  decodeBytes(ids: Iterable<number | bigint>, options?: DecodeOptions): Uint8Array;
  /** Returns a decoder that takes one id at a time. Its chunks join to what `decode` gives. */
  streamDecoder(options?: StreamOptions): StreamDecoder;

  /** Returns a token as its ecosystem spells it: `▁the` or `Ġthe`. */
  idToToken(id: number | bigint): string;
  /** Returns the id of the token that `idToToken` spells this way, if there is one. */
  tokenToId(token: string): number | null;
}

export interface EncodeOptions {
  /** Puts the model's BOS token first, or the special token that has this text. */
  bos?: boolean | string;
  /** Puts the model's EOS token last, or the special token that has this text. */
  eos?: boolean | string;
  /** The special tokens whose text becomes their id. By default it is ordinary text. */
  allowedSpecial?: "all" | readonly string[] | ReadonlySet<string>;
}

export interface TruncateOptions extends Pick<EncodeOptions, "allowedSpecial"> {
  /** Which end of the text stays. By default it is the start. */
  keep?: "start" | "end";
}

export interface StreamOptions extends DecodeOptions {
  /** The ids of the prompt that the stream continues. They give no text. */
  after?: Iterable<number | bigint>;
}

export interface DecodeOptions {
  /** Special tokens give no text. */
  skipSpecial?: boolean;
}

/**
 * `source.slice(start, end)` is what the token came from: offsets count UTF-16 code units in a
 * string, and bytes in a `Uint8Array`. Where several tokens share one character, the last has it
 * and the others are empty.
 */
export interface Token {
  id: number;
  /** As `idToToken` spells it. */
  text: string;
  start: number;
  end: number;
}

export interface StreamDecoder {
  /** Returns the text that this id completes, which may be none, and is never half a character. */
  push(id: number | bigint): string;
  /** Ends the stream and returns what was held back. The next `push` starts a new one. */
  flush(): string;
}

export type ErrorCode =
  | "MODEL"
  | "VERSION"
  | "UNSUPPORTED"
  | "NEEDS_PYTHON"
  | "LIMIT"
  | "ID"
  | "ARGUMENT"
  | "MISSING_BYTE"
  | "MEMORY";

/** What the core refuses. An argument of the wrong type throws a `TypeError` instead. */
export class BpeError extends Error {
  constructor(code: ErrorCode, message: string);
  readonly code: ErrorCode;
}
