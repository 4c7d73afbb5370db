// Checks of arguments that JavaScript would otherwise misread without a word.

const LONGEST_QUOTE = 60;

// Unlike `instanceof`, this knows the arrays of another frame or of a test runner's sandbox.
export function typeName(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function describe(value) {
  if (typeof value === "string") return JSON.stringify(value.slice(0, LONGEST_QUOTE));
  return Object(value) === value ? `an object of type ${typeName(value)}` : String(value);
}

export function isCollection(value) {
  return typeof value === "object" && value !== null && Symbol.iterator in value;
}

export function checkOptions(options, names) {
  if (typeName(options) !== "Object") {
    throw new TypeError(`options are an object, such as { ${names[0]} }, not ${describe(options)}`);
  }
  for (const name in options) {
    if (!names.includes(name)) {
      throw new TypeError(`there is no option ${describe(name)}: use ${names.join(", ")}`);
    }
  }
  return options;
}

export function checkSwitch(name, value = false) {
  if (typeof value === "boolean") return value;
  throw new TypeError(`${name} must be true or false, not ${describe(value)}`);
}

export function checkText(text) {
  if (typeof text === "string" || typeName(text) === "Uint8Array") return text;
  throw new TypeError(`a text is a string or a Uint8Array, not ${describe(text)}`);
}

// Inference runtimes give ids as BigInts.
export function checkId(id) {
  if (Number.isInteger(id)) return id;
  if (typeof id === "bigint") return Number(id);
  throw new TypeError(`an id is an integer, not ${describe(id)}`);
}

export function checkIds(ids) {
  if (!isCollection(ids)) throw new TypeError(`ids are an array of integers, not ${describe(ids)}`);
  if (typeName(ids) === "Uint32Array") return ids;
  if (Array.isArray(ids) && ids.findIndex((id) => !Number.isInteger(id)) < 0) return ids;
  return Array.from(ids, checkId);
}
