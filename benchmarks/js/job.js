// Loads one library with o200k, encodes a text twice, and prints the seconds of each step as JSON.
// Usage: node job.js LIBRARY TEXT [MODEL]
import { readFileSync } from "node:fs";

const [library, textPath, modelPath] = process.argv.slice(2);

// Each imports no other encoding than o200k, and gives its quickest call for ordinary text.
const OPEN = {
  async bpecore() {
    const { load } = await import("bpecore");
    const tok = await load(readFileSync(modelPath));
    return (text) => tok.encode(text);
  },
  async "gpt-tokenizer"() {
    const { encode } = await import("gpt-tokenizer/encoding/o200k_base");
    return (text) => encode(text, { disallowedSpecial: new Set() });
  },
  async "js-tiktoken"() {
    const { Tiktoken } = await import("js-tiktoken/lite");
    const tok = new Tiktoken((await import("js-tiktoken/ranks/o200k_base")).default);
    return (text) => tok.encode(text, [], []);
  },
  async tiktoken() {
    const { Tiktoken } = await import("tiktoken/lite");
    const ranks = JSON.parse(readFileSync("node_modules/tiktoken/encoders/o200k_base.json"));
    const tok = new Tiktoken(ranks.bpe_ranks, ranks.special_tokens, ranks.pat_str);
    return (text) => tok.encode_ordinary(text);
  },
};

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return [result, (performance.now() - start) / 1000];
}

const text = readFileSync(textPath, "utf8");
const [encode, load] = await timed(OPEN[library]);
const [ids, first] = await timed(() => encode(text));
const [, again] = await timed(() => encode(text));
const digest = ids.reduce((hash, id) => (Math.imul(hash, 31) + id) >>> 0, ids.length);
console.log(JSON.stringify({ load, first, again, digest }));
