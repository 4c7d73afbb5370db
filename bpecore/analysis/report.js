// The report. It follows page.js.
const { model, corpus, curve, audit } = data;

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);

function table(id, heads, rows) {
  const row = (tag, cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  byId(id).replaceChildren(row("th", heads), ...rows.map((cells) => row("td", cells)));
}

// ---- Length against size ----

function niceStep(top) {
  const power = 10 ** Math.floor(Math.log10(top / 4));
  return [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find((n) => 4 * n * power >= top) * power;
}

let chosen = curve.at(-1); // the point that a tap or a key chose last
let embedding = byId("width").valueAsNumber; // the last width that made sense

function readWidth() {
  const width = byId("width");
  const valid = width.checkValidity();
  if (valid) embedding = width.valueAsNumber;
  width.setAttribute("aria-invalid", !valid);
  byId("width-problem").textContent = valid
    ? ""
    : `The width must be a whole number from 1 to ${whole(width.max)}. ` +
      `The figures are for ${whole(embedding)}.`;
  drawCurve();
}

function drawCurve() {
  const cost = (point) => point.vocab_size * embedding;
  const length = (point) => point.tokens;
  const chart = byId("chart");
  const { width, height } = chart.getBoundingClientRect();
  const [left, right, top, bottom] = [44, width - 46, 14, height - 40];
  const [first, last] = [curve[0], curve.at(-1)];
  const span = Math.log(last.vocab_size / first.vocab_size) || 1;
  const x = (size) => left + ((right - left) * Math.log(size / first.vocab_size)) / span;
  const series = [
    { name: "length", value: length, step: niceStep(Math.max(...curve.map(length))), at: left - 8 },
    { name: "cost", value: cost, step: niceStep(cost(last)), at: right + 8 },
  ];
  const level = (steps) => bottom - ((bottom - top) * steps) / 4;
  const y = (one, point) => level(one.value(point) / one.step);
  const label = (style, x, y, anchor, text) =>
    shape("text", { class: style, x, y, "text-anchor": anchor }, text);

  const parts = [label("axis", (left + right) / 2, height - 3, "middle", "Vocabulary size in tokens, log scale")];
  for (let n = 0; n <= 4; n++) {
    parts.push(shape("path", { class: "grid", d: `M${left},${level(n)}H${right}` }));
    for (const { name, step, at } of series)
      parts.push(label(name, at, level(n) + 4, at < left ? "end" : "start", short(n * step)));
  }
  let free = Infinity;
  for (const size of [...data.round_sizes].reverse()) {
    if (x(size) > free) continue;
    parts.push(label("axis", x(size), bottom + 18, "middle", whole(size)));
    free = x(size) - 56;
  }
  for (const one of series) {
    const d = `M${curve.map((point) => `${x(point.vocab_size)},${y(one, point)}`).join("L")}`;
    parts.push(shape("path", { class: `line ${one.name}`, d }));
    if (one.name === "length")
      parts.push(shape("path", { class: "area length", d: `${d}V${bottom}H${left}Z` }));
  }
  const cursor = shape("g", {});
  chart.replaceChildren(...parts, cursor);

  function pointAt(point) {
    const cx = x(point.vocab_size);
    cursor.replaceChildren(
      shape("path", { class: "cursor", d: `M${cx},${top}V${bottom}` }),
      ...series.map((one) => shape("circle", { class: one.name, cx, cy: y(one, point), r: 5 })),
    );
    byId("readout").replaceChildren(
      el("span", {}, `Vocabulary of ${whole(point.vocab_size)}`),
      el("span", { class: "length" }, `${counted(point.tokens, "token")} long`),
      el("span", { class: "cost" }, `${short(cost(point))} embedding parameters`),
    );
  }
  function choose(point) {
    chosen = point;
    pointAt(point);
    chart.setAttribute("aria-valuenow", point.vocab_size);
    chart.setAttribute("aria-valuetext", byId("readout").innerText);
  }
  function nearest({ clientX }) {
    const offset = clientX - chart.getBoundingClientRect().left;
    const away = (point) => Math.abs(x(point.vocab_size) - offset);
    return curve.reduce((best, point) => (away(point) < away(best) ? point : best));
  }
  chart.onpointerdown = (event) => choose(nearest(event));
  chart.onpointermove = (event) => (event.buttons ? choose : pointAt)(nearest(event));
  chart.onpointerleave = () => pointAt(chosen);
  chart.onkeydown = (event) => {
    const to = moved(event, curve.indexOf(chosen), curve.length);
    if (to === undefined) return;
    event.preventDefault();
    choose(curve[to]);
  };
  chart.setAttribute("aria-valuemin", first.vocab_size);
  chart.setAttribute("aria-valuemax", last.vocab_size);
  choose(chosen);

  let rows = curve.filter((point) => data.round_sizes.includes(point.vocab_size));
  const isPower = (point) => Number.isInteger(Math.log2(point.vocab_size));
  if (rows.length > 11) rows = rows.filter((p) => p === first || p === last || isPower(p));
  table(
    "sizes",
    ["Size", "Tokens", "Longer by", "Bytes per token", "Parameters"],
    rows.map((point) => [
      whole(point.vocab_size),
      short(point.tokens),
      point === last ? "" : percent(point.tokens / last.tokens - 1),
      (corpus.bytes / point.tokens).toFixed(2),
      short(cost(point)),
    ]),
  );
}

// ---- The slider ----

const STEP_MILLISECONDS = 350;
const stageAt = (stages, size) => stages.findLast((stage) => stage.vocab_size <= size);
let shownSize = data.stops[0]?.vocab_size;

function drawWords() {
  const { vocab_size: size, newest } = data.stops[byId("slider").value];
  const merges = size - data.stops[0].vocab_size;
  const position = `${counted(merges, "merge")}, size ${whole(size)}`;
  byId("slider").setAttribute("aria-valuetext", position);
  byId("position").replaceChildren(
    el("b", {}, position),
    ...(newest ? [el("span", { class: "note" }, " · newest "), el("span", { class: "tokens" }, chip(newest))] : []),
  );
  const word = (stages, n) => {
    const stage = stageAt(stages, size);
    return el(
      "div",
      { class: stage === stageAt(stages, shownSize) ? "word" : "word changed" },
      el("p", { class: "note" }, el("bdi", {}, data.spellings?.[n] ?? ""), ` · ${counted(stage.tokens.length, "token")}`),
      line(chips(stage.tokens)),
    );
  };
  byId("words").replaceChildren(...data.words.map(word));
  makeGroup(byId("words"));
  shownSize = size;
  [...byId("merges").children].forEach((item, n) => item.classList.toggle("later", n >= merges));
}

let player = 0;
function stopPlaying() {
  clearInterval(player);
  player = 0;
  byId("play").textContent = "Play";
}

// Go on to the next merge that changes a word, or to the end.
function playStep() {
  const slider = byId("slider");
  const changes = ({ vocab_size: size }) =>
    size > shownSize && data.words.some((stages) => stageAt(stages, size) !== stageAt(stages, shownSize));
  const next = data.stops.findIndex(changes);
  slider.value = next < 0 ? slider.max : next;
  drawWords();
  if (slider.value === slider.max) stopPlaying();
}

function togglePlaying() {
  const slider = byId("slider");
  if (player) return stopPlaying();
  if (slider.value === slider.max) {
    slider.value = 0;
    drawWords();
  }
  byId("play").textContent = "Pause";
  player = setInterval(playStep, STEP_MILLISECONDS);
}

// ---- The audit ----

const STEPS = audit.unreachable ? "Those in outline are steps towards a token in use." : "";
const FINDINGS = {
  concentrated: {
    title: "From very few documents",
    note: audit.concentrated
      ? `Used ${audit.rare_below} times or more, but in at most ${audit.few_documents} of the ` +
        `corpus's ${counted(audit.documents, audit.document)}, or nine times in ten in one. ` +
        "User names and boilerplate become tokens this way, as SolidGoldMagikarp did. " +
        STEPS
      : `The corpus has only ${counted(audit.documents, audit.document)}, which is too few to tell.`,
    detail: (token) => `${counted(token.count, "use")} in ${counted(token.documents, audit.document)}`,
  },
  unreachable: {
    title: "Unreachable by merging",
    note: `No sequence of merges makes these, so they appear ${
      model.whole_words ? "only where one is a whole word" : "in no encoding"
    }.`,
  },
  unused: { title: "Never used", note: `Absent from the encoded corpus. ${STEPS}` },
  rare: {
    title: "Rarely used",
    note: `Used fewer than ${audit.rare_below} times. ${STEPS}`,
    detail: (token) => counted(token.count, "use"),
  },
};
if (!audit.unreachable) delete FINDINGS.unreachable; // the model has no merges
const FOLDED = 48;
const MORE = 500; // tokens that each press of the button adds
const FRAGMENT = " "; // in the place of a script's code

// A finding comes as columns, from the most suspicious token. See `_columns` in reporting.py.
function unpacked(columns) {
  let id = 0;
  const ids = columns.id_steps.map((step) => (id += step));
  return { ...columns, ids, texts: columns.texts.split(columns.separator) };
}
for (const name of Object.keys(FINDINGS)) audit[name] &&= unpacked(audit[name]);

function tokenAt(found, n) {
  return {
    id: found.ids[n],
    text: found.texts[n],
    partial: found.scripts[n] === FRAGMENT,
    intermediate: found.intermediate_flips.filter((place) => place <= n).length % 2 === 1,
    count: found.count?.[n],
    documents: found.documents?.[n],
  };
}

// Return the places of the tokens that match: first those with this very id or text.
function search(found, query, script) {
  const spellings = [query, unmarked(query)];
  const [typed, meant] = spellings.map((text) => text.toLowerCase());
  const id = /^\s*\d+\s*$/.test(query) ? Number(query) : null;
  const [exact, others] = [[], []];
  found.ids.forEach((tokenId, n) => {
    if (script && found.scripts[n] !== script) return;
    const text = found.texts[n];
    if (tokenId === id) exact.unshift(n);
    else if (spellings.includes(text)) exact.push(n);
    else if (!query || text.toLowerCase().includes(typed) || text.toLowerCase().includes(meant)) others.push(n);
  });
  return exact.concat(others);
}

function finding(name, { title, note, detail }, query, script) {
  const found = audit[name];
  const heading = el("h3", {}, title);
  const section = el("div", { id: name }, heading, el("p", { class: "note" }, note));
  if (!found) return section;
  const total = found.ids.length;
  const matches = search(found, query, script);
  const size = `${query || script ? `${whole(matches.length)} of ` : ""}${counted(total, "token")}`;
  heading.append(" ", el("span", { class: total ? "badge" : "badge clear" }, total ? size : "none"));

  const entry = (token) =>
    el("span", {}, chip(token, token.intermediate ? "intermediate" : ""), detail ? el("small", {}, " ", detail(token)) : []);
  const list = el("div", { class: "tokens found" });
  const more = button("", () => extend(MORE));
  function extend(count) {
    const shown = list.children.length;
    list.append(...matches.slice(shown, shown + count).map((n) => entry(tokenAt(found, n))));
    makeGroup(list);
    const left = matches.length - list.children.length;
    more.hidden = !left;
    more.textContent = left > MORE ? `Show ${MORE} of the other ${counted(left, "token")}` : `Show ${counted(left, "more token")}`;
  }
  extend(FOLDED);
  section.append(list, more);
  return section;
}

function drawAudit() {
  const draw = ([name, about]) => finding(name, about, byId("filter").value, byId("script").value);
  byId("audit").replaceChildren(...Object.entries(FINDINGS).map(draw));
}

function listScripts() {
  const isFound = (code) => Object.keys(FINDINGS).some((name) => audit[name]?.scripts.includes(code));
  for (const [code, name] of Object.entries({ ...audit.scripts, [FRAGMENT]: "Byte fragments" }))
    if (isFound(code)) byId("script").append(el("option", { value: code }, name));
}

// ---- The parts that never change ----

function drawHeader() {
  const units = ["bytes", "kB", "MB", "GB", "TB"];
  const bytes = Number(corpus.bytes.toPrecision(3));
  const power = Math.min(units.length - 1, Math.floor(Math.log10(bytes) / 3));
  const size = `${bytes / 1000 ** power} ${units[power]}`;
  const documents = counted(corpus.documents, "document");
  const parts = corpus.files > 1 && corpus.files === corpus.documents ? counted(corpus.files, "file") : documents;
  byId("summary").append(`${describeModel(model)}, on `, el("b", {}, corpus.name ?? "texts"), `: ${size} in ${parts}`);
  byId("symbols").textContent = model.mode === "byte" ? "bytes" : "characters";
  const figures = [
    ["Vocabulary", whole(model.vocab_size), "tokens"],
    ["Used here", percent(corpus.distinct_tokens / model.vocab_size), "of them"],
    ["Corpus", whole(corpus.tokens), "tokens"],
    ["Average token", (corpus.bytes / corpus.tokens).toFixed(2), "bytes"],
  ];
  for (const [name, value, unit] of figures)
    byId("figures").append(el("div", {}, el("dt", {}, name), el("dd", {}, value, " ", el("small", {}, unit))));
}

function drawSamples() {
  for (const { parts } of data.first_merges)
    byId("merges").append(el("li", { class: "tokens" }, chips(parts)));
  for (const documents of data.passages)
    byId("passages").append(el("div", { class: "passage" }, documents.map((d) => line(passage(d)))));
  const split = (name, { tokens }) => [name, line(chips(tokens)), `${tokens.length}`];
  const indent = ({ text }) => {
    const blank = text.match(/\n(\s+)/)[1];
    return counted(blank.length, blank[0] === "\t" ? "tab" : "space");
  };
  table("numbers", ["Number", "Split", "Tokens"], data.numbers.map((p) => split(p.text, p)));
  table("indentation", ["Indent", "Split", "Tokens"], data.indentation.map((p) => split(indent(p), p)));
  for (const id of ["merges", "passages", "numbers", "indentation"]) makeGroup(byId(id));
}

function drawScripts() {
  const sum = (key) => data.scripts.reduce((total, row) => total + row[key], 0);
  const rows = data.scripts.filter((row) => row.characters);
  const price = (row) => (100 * row.tokens) / row.characters;
  const dearest = Math.max(...rows.map(price));
  const bar = (row) => el("span", { class: "bar", style: `width:${(65 * price(row)) / dearest}%` });
  byId("sampled").textContent =
    `From ${counted(sum("characters"), "character")}, taken evenly from the corpus. ` +
    "A space that is part of a word's token counts with that word.";
  table(
    "scripts",
    ["Script", "Tokens per 100 characters", "Characters", "Of all tokens"],
    rows.map((row) => [
      row.script,
      [bar(row), price(row).toFixed(0)],
      whole(row.characters),
      percent(row.tokens / sum("tokens")),
    ]),
  );
}

byId("slider").max = data.stops.length - 1;
byId("slider").oninput = () => {
  stopPlaying();
  drawWords();
};
byId("play").onclick = togglePlaying;
byId("width").oninput = readWidth;
byId("filter").oninput = byId("script").onchange = drawAudit;
for (const draw of [drawHeader, drawSamples, drawScripts, listScripts, drawAudit]) draw();
// Only BPE has merges to show, and WordPiece cannot be shrunk.
if (data.stops.length) drawWords();
else byId("merging").remove();
if (curve.length) {
  addEventListener("resize", drawCurve);
  drawCurve();
} else byId("sizing").remove();
