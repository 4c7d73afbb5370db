// What is particular to JavaScript. test_javascript.py writes the models and runs this.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import vm from "node:vm";
import { gzipSync } from "node:zlib";

import { BpeError, load } from "bpecore";

const file = readFileSync("bytes.model");
const wasm = readFileSync("node_modules/bpecore/bpecore.wasm");
const tok = await load(file);
const TEXT = "The 🦊 reads 中文.";
const IDS = tok.encode(TEXT);

function refusal(code, message) {
  return (error) => error instanceof BpeError && error.code === code && message.test(error.message);
}

// Loads the model, and also returns the memory of its instance.
async function loadAndWatch() {
  const instantiate = WebAssembly.instantiate;
  let instance;
  WebAssembly.instantiate = async (module) => (instance = await instantiate(module));
  const watched = await load(file);
  WebAssembly.instantiate = instantiate;
  return { watched, memory: instance.exports.memory };
}

async function collectGarbage() {
  for (let round = 0; round < 3; round++) {
    await sleep(5);
    globalThis.gc();
  }
  await sleep(5);
}

test("a model loads from any kind of buffer", async () => {
  const padded = new Uint8Array([7, ...file, 7]);
  const foreign = vm.runInNewContext("new Uint8Array(file).buffer", { file });
  const views = [padded.subarray(1, -1), new DataView(padded.buffer, 1, file.length)];
  for (const model of [...views, new Uint8Array(file).buffer, foreign]) {
    assert.deepEqual((await load(model)).encode(TEXT), IDS);
  }
});

test("the caller may supply the module", async () => {
  for (const given of [wasm, new WebAssembly.Module(wasm)]) {
    assert.deepEqual((await load(file, { wasm: given })).encode(TEXT), IDS);
  }
  await assert.rejects(load(file, { wasm: file }), WebAssembly.CompileError);
});

test("a failed download of the module is tried again", async () => {
  // The query gives a copy of load.js that has compiled nothing yet.
  const { loadWith } = await import("./node_modules/bpecore/load.js?fresh");
  const offline = () => Promise.reject(new Error("offline"));
  await assert.rejects(loadWith(offline, file), /offline/);
  assert.deepEqual((await loadWith(async () => wasm, file)).encode(TEXT), IDS);
});

test("what is no model is refused with the core's reason", async () => {
  await assert.rejects(load(file.subarray(0, 999)), refusal("MODEL", /truncated/));
  await assert.rejects(load(new Uint8Array()), refusal("MODEL", /empty/));
  await assert.rejects(load(Uint8Array.of(0xc0, 0x0c, 99)), refusal("VERSION", /upgrade/));
  await assert.rejects(load(readFileSync("duplicate.model")), refusal("MODEL", /dupl.*id 300/));
  await assert.rejects(load(readFileSync("engine.model")), refusal("NEEDS_PYTHON", /./));
  for (const wrong of ["bytes.model", undefined, Promise.resolve(file)]) {
    await assert.rejects(load(wrong), { name: "TypeError", message: /bytes of a .model/ });
  }
});

test("an argument is used or refused", () => {
  const mistakes = [
    () => tok.encode(5),
    () => tok.count(["a"]),
    () => tok.tokenize(null),
    () => tok.encode("a", "all"),
    () => tok.encode("a", { allowed_special: "all" }),
    () => tok.encode("a", { allowedSpecial: "<s>" }),
    () => tok.encode("a", { bos: 1 }),
    () => tok.decode("12"),
    () => tok.decode(12),
    () => tok.decode([1.5]),
    () => tok.decode(["1"]),
    () => tok.decode(new Array(2)),
    () => tok.decode([1], { skipSpecial: "no" }),
    () => tok.streamDecoder({ skip: true }),
    () => tok.streamDecoder().push([1]),
  ];
  for (const mistake of mistakes) assert.throws(mistake, TypeError, String(mistake));
  const unknown = refusal("ARGUMENT", /"<x>" is not a special token: this model has "<s>"/);
  assert.throws(() => tok.encode("a", { allowedSpecial: ["<x>"] }), unknown);
  assert.throws(() => tok.encode("a", { eos: "<x>" }), unknown);
});

test("an id with no token is refused, and does not wrap around", () => {
  const stream = tok.streamDecoder();
  const [first, ...rest] = tok.encode("ǂ");
  assert.equal(stream.push(first), "");
  for (const id of [-1, -100, tok.vocabSize, 2 ** 32 + 5, 2n ** 64n + 5n]) {
    assert.throws(() => tok.decode([5, id]), refusal("ID", /the last is 799/));
    assert.throws(() => tok.idToToken(id), refusal("ID", /no token/));
    assert.throws(() => stream.push(id), refusal("ID", /no token/));
  }
  assert.equal(rest.map((id) => stream.push(id)).join(""), "ǂ");
});

test("ids may come in any collection", () => {
  const typed = [Uint16Array, Int32Array, Uint32Array].map((type) => type.from(IDS));
  for (const ids of [...typed, BigInt64Array.from(IDS, BigInt), IDS.values()]) {
    assert.equal(tok.decode(ids), TEXT);
  }
});

test("bytes are encoded as they are, with offsets in bytes", () => {
  const bytes = Uint8Array.of(0xff, ...Buffer.from(TEXT), 0xe4, 0);
  assert.deepEqual(tok.decodeBytes(tok.encode(bytes)), bytes);
  assert.equal(tok.tokenize(bytes).at(-1).end, bytes.length);
});

test("results outlast later calls, even those that grow the memory", () => {
  const bytes = tok.decodeBytes(IDS);
  const long = TEXT.repeat(100_000);
  assert.equal(tok.decode(tok.encode(long)), long);
  assert.equal(Buffer.from(bytes).toString(), TEXT);
});

test("a text too large for the memory is refused, and the tokenizer goes on", () => {
  assert.throws(() => tok.tokenize(new Uint8Array(200e6)), refusal("MEMORY", /in parts/));
  assert.deepEqual(tok.encode(TEXT), IDS);
});

test("a byte with no token is an error under ranks, and a warning under merges", async (t) => {
  const ranks = await load(readFileSync("gapped-ranks.model"));
  assert.throws(() => ranks.encode("abc"), refusal("MISSING_BYTE", /no token/));
  assert.throws(() => ranks.encode("a", { bos: true }), refusal("ARGUMENT", /no BOS token/));
  const warn = t.mock.method(console, "warn", () => {});
  const merges = await load(readFileSync("gapped-merges.model"));
  assert.deepEqual([merges.encode("abc"), merges.count("cab")], [[2], 1]);
  assert.equal(warn.mock.callCount(), 1);
});

test("gzip and HTML are named as such", async () => {
  await assert.rejects(load(gzipSync(file)), refusal("MODEL", /gzip/));
  for (const page of ["<!doctype html><title>Not found</title>", "\n<html lang=en>"]) {
    await assert.rejects(load(Buffer.from(page)), refusal("MODEL", /HTML page/));
  }
});

test("truncate, tokenToId and a stream's prompt check their arguments", () => {
  assert.throws(() => tok.truncate(TEXT, -1), /maxTokens is a whole number/);
  assert.throws(() => tok.truncate(TEXT, 3, { keep: "left" }), /keep is "start" or "end"/);
  assert.throws(() => tok.truncate(file, 3), TypeError);
  assert.throws(() => tok.tokenToId(3), TypeError);
  assert.throws(() => tok.streamDecoder({ after: TEXT }), TypeError);
  assert.throws(() => tok.streamDecoder({ after: [-100] }), refusal("ID", /-100/));
});

test("a tokenizer's memory is freed with it", async () => {
  const memory = await loadAndWatch().then(({ watched, memory }) => {
    watched.streamDecoder().push(5);
    return new WeakRef(memory);
  });
  await collectGarbage();
  assert.equal(memory.deref(), undefined);
});

test("calls and streams do not leak, flushed or not", async () => {
  const { watched, memory } = await loadAndWatch();
  const sizes = [];
  for (let round = 0; round < 6; round++) {
    for (let i = 0; i < 5000; i++) {
      watched.decode(watched.encode(TEXT, { allowedSpecial: ["<s>"] }));
      const stream = watched.streamDecoder();
      stream.push(IDS[0]);
      if (i % 2) stream.flush();
    }
    await collectGarbage();
    sizes.push(memory.buffer.byteLength);
  }
  assert.ok(sizes.at(-1) < sizes[1] + 2 ** 20, String(sizes)); // a leak adds over 1 MB a round
});
