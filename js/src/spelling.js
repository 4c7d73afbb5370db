// From the core's bytes to JavaScript's strings: offsets, and the spelling of tokens.

// Returns, for each byte of a string's UTF-8 and for its end, the index in the string of the
// character that holds the byte. A lone surrogate takes the three bytes of U+FFFD.
export function indexesOfBytes(text) {
  const indexes = new Uint32Array(3 * text.length + 1);
  let size = 0;
  for (let index = 0; index < text.length; ) {
    const codePoint = text.codePointAt(index);
    const end = size + utf8Size(codePoint);
    while (size < end) indexes[size++] = index;
    index += codePoint > 0xffff ? 2 : 1;
  }
  indexes[size] = text.length;
  return indexes;
}

function utf8Size(codePoint) {
  if (codePoint < 0x80) return 1;
  if (codePoint < 0x800) return 2;
  return codePoint < 0x10000 ? 3 : 4;
}

// GPT-2's byte alphabet: a visible byte stands for itself, and the others count up from U+0100.
const ALPHABET = [];
for (let byte = 0, next = 0x100; byte < 256; byte++) {
  const isVisible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
  ALPHABET.push(String.fromCharCode(isVisible ? byte : next++));
}

export function inByteAlphabet(bytes) {
  return bytes.reduce((spelling, byte) => spelling + ALPHABET[byte], "");
}

const BYTES = new Map(ALPHABET.map((character, byte) => [character, byte]));

// A character outside the alphabet gives a byte that is not spelled that way.
export function fromByteAlphabet(spelling) {
  return Uint8Array.from(spelling, (character) => BYTES.get(character) ?? 0);
}
