// Gives what the package makes of a case, for test_javascript.py to compare with Python's results.
// It runs in Node and in a browser, so it takes `load` and the way to read a file.

function streamed(tok, ids, options) {
  const stream = tok.streamDecoder(options);
  return [...ids.map((id) => stream.push(id)), stream.flush()];
}

export async function results(load, read, name) {
  const tok = await load(await read(`${name}.model`));
  const { texts, rows } = JSON.parse(new TextDecoder().decode(await read(`${name}.json`)));
  return JSON.stringify({
    facts: [tok.vocabSize, tok.bosId, tok.eosId, Object.fromEntries(tok.specialTokens), tok.config],
    texts: texts.map(([text, options]) => ({
      ids: tok.encode(text, options),
      count: tok.count(text, options),
      tokens: tok.tokenize(text, options).map(Object.values),
      found: [...tok.tokenize(text, options).map((token) => token.text), text].map((token) =>
        tok.tokenToId(token),
      ),
      kept: ["start", "end"].flatMap((keep) =>
        [0, 5, 40].map((most) => tok.truncate(text, most, { keep, allowedSpecial: "all" })),
      ),
    })),
    rows: rows.map(([ids, options]) => ({
      text: tok.decode(ids, options),
      bytes: [...tok.decodeBytes(ids, options)],
      chunks: streamed(tok, ids, options),
      continued: streamed(tok, ids.slice(2, 9), { ...options, after: ids.slice(0, 2) }),
    })),
  });
}
