// Compiles the WebAssembly module once, and gives each tokenizer an instance of its own. The
// garbage collector then frees a tokenizer's memory along with the tokenizer.
import { checkOptions, describe, typeName } from "./arguments.js";
import { Core } from "./core.js";
import { Tokenizer } from "./tokenizer.js";

let ownModule; // a promise, so that loads that overlap share one download

function compileOwn(readWasm) {
  ownModule ??= readWasm()
    .then((bytes) => WebAssembly.compile(bytes))
    .catch((error) => {
      ownModule = undefined; // the next load tries again
      throw error;
    });
  return ownModule;
}

function compileGiven(wasm) {
  return wasm instanceof WebAssembly.Module ? wasm : WebAssembly.compile(wasm);
}

function modelBytes(model) {
  if (ArrayBuffer.isView(model)) {
    return new Uint8Array(model.buffer, model.byteOffset, model.byteLength);
  }
  if (typeName(model).endsWith("ArrayBuffer")) return new Uint8Array(model);
  throw new TypeError(
    `load takes the bytes of a .model file, not ${describe(model)}: ` +
      "pass `await response.arrayBuffer()` or `await readFile(path)`",
  );
}

export async function loadWith(readWasm, model, options = {}) {
  const { wasm } = checkOptions(options, ["wasm"]);
  const bytes = modelBytes(model);
  const module = await (wasm === undefined ? compileOwn(readWasm) : compileGiven(wasm));
  const instance = await WebAssembly.instantiate(module);
  return new Tokenizer(new Core(instance.exports, bytes));
}
