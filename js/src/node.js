// The entry point for Node, whose `fetch` does not read files.
import { readFile } from "node:fs/promises";

import { loadWith } from "./load.js";

export { BpeError } from "./core.js";

function readWasm() {
  return readFile(new URL("./bpecore.wasm", import.meta.url));
}

export function load(model, options) {
  return loadWith(readWasm, model, options);
}
