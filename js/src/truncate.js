// Cutting a text down to a budget of tokens, as bpecore/tokenizer/budget.py does.
//
// Part of a text can encode differently alone: it gains a dummy prefix, or its last word splits
// another way. So a text's tokens only propose cuts, and each cut is checked by counting its part.

const MARGIN = 16; // tokens past the budget, so that the window's own end does not move the cut
const SURROGATE_PAIR = /^[\ud800-\udbff][\udc00-\udfff]/;

// Returns the sizes of the parts of `window` that end, or start, where a token starts. The longest
// comes first.
function proposedSizes(window, tokens, budget, keep) {
  const starts = tokens.map((token) => token.start);
  if (keep === "start") return starts.slice(0, budget + 1).reverse();
  // With a dummy prefix, a word takes a token less without the space before it.
  return starts
    .slice(Math.max(starts.length - budget, 0))
    .flatMap((at) => (window[at] === " " ? [at, at + 1] : [at]))
    .map((at) => window.length - at);
}

export function truncate(tok, text, budget, keep, options) {
  const cutOf = (size) => (keep === "start" ? size : Math.max(text.length - size, 0));
  const part = (size) => (keep === "start" ? text.slice(0, size) : text.slice(cutOf(size)));
  const count = (size) => tok.count(part(size), options);

  let reach = 1024 + 5 * budget;
  while (reach < text.length && count(reach) <= budget + MARGIN) reach *= 2;
  if (reach >= text.length && count(reach) <= budget) return text;
  const window = part(reach);

  const sizes = new Set(proposedSizes(window, tok.tokenize(window, options), budget, keep));
  let fitting = [...sizes].slice(0, MARGIN + 1).find((size) => size && count(size) <= budget) ?? 0;
  if (fitting && count(fitting) >= budget - MARGIN) return part(fitting);

  // The tokens were a poor guide, as in a run of marks that a normal form sorts. Search by halves.
  const splitsPair = (size) => SURROGATE_PAIR.test(text.slice(cutOf(size) - 1, cutOf(size) + 1));
  const whole = (size) => (splitsPair(size) ? size - 1 : size);
  for (let tooLong = window.length; tooLong - fitting > 1; ) {
    const middle = (fitting + tooLong) >>> 1;
    if (count(whole(middle)) <= budget) fitting = middle;
    else tooLong = middle;
  }
  return part(whole(fitting));
}
