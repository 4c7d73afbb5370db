// The entry point for browsers and workers, which fetch the WebAssembly file.
import { loadWith } from "./load.js";

export { BpeError } from "./core.js";

async function fetchWasm() {
  // Bundlers know this very expression, and copy the file.
  const url = new URL("./bpecore.wasm", import.meta.url);
  const response = await fetch(url);
  if (!response.ok) {
    throw new Error(
      `${url} gave status ${response.status}: serve it, or pass its bytes as the option wasm`,
    );
  }
  return response.arrayBuffer();
}

export function load(model, options) {
  return loadWith(fetchWasm, model, options);
}
