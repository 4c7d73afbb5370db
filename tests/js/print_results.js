import { readFile } from "node:fs/promises";

import { load } from "bpecore";

import { results } from "./results.js";

console.log(await results(load, readFile, process.argv[2]));
