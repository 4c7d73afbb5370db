"use strict";
// Text from the data enters the page only as text nodes and attribute values.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { model, corpus, curve, audit } = data;

const whole = (n) => n.toLocaleString("en");
const short = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2));
  return node;
}
const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);

function table(id, heads, rows) {
  const row = (tag, cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  byId(id).replaceChildren(row("th", heads), ...rows.map((cells) => row("td", cells)));
}

// ---- Tokens ----

const MARKS = { " ": "·", "\n": "↵", "\t": "→", "\r": "\\r" };

function chip(token, style = "") {
  const mark = (c) => MARKS[c] ?? `\\u{${c.codePointAt(0).toString(16)}}`;
  const parts = token.text.replace(/^\p{M}/u, "◌$&").split(/([\p{C}\p{Z}])/u);
  return el(
    "span",
    { class: `token ${style} ${token.partial ? "partial" : ""}`, "data-id": token.id ?? "none" },
    parts.map((part, n) => (n % 2 ? el("i", {}, mark(part)) : part)),
  );
}
const chips = (tokens) => tokens.map((token, n) => chip(token, `t${n % 5}`));
const line = (...children) => el("div", { class: "tokens" }, ...children);

function showTip({ target }) {
  const token = target.closest?.(".token");
  const tip = byId("tip");
  tip.hidden = !token;
  if (!token) return;
  tip.textContent = `id ${token.dataset.id}`;
  const box = token.getBoundingClientRect();
  tip.style.left = `${Math.min(box.left, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${box.top - tip.offsetHeight - 5}px`;
}

// ---- Length against size ----

function niceStep(top) {
  const power = 10 ** Math.floor(Math.log10(top / 4));
  return [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find((n) => 4 * n * power >= top) * power;
}

function drawCurve() {
  const embedding = Math.min(Math.max(1, Math.round(byId("width").value) || 1), 1e6);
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

  const parts = [label("axis", (left + right) / 2, height - 3, "middle", "Vocabulary size, log scale")];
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
      el("span", {}, `Size ${whole(point.vocab_size)}`),
      el("span", { class: "length" }, counted(point.tokens, "token")),
      el("span", { class: "cost" }, `${short(cost(point))} embedding parameters`),
    );
  }
  chart.onpointermove = chart.onpointerdown = ({ clientX }) => {
    const away = (p) => Math.abs(x(p.vocab_size) + chart.getBoundingClientRect().left - clientX);
    pointAt(curve.reduce((best, point) => (away(point) < away(best) ? point : best)));
  };
  chart.onpointerleave = () => pointAt(last);
  pointAt(last);

  let rows = curve.filter((point) => data.round_sizes.includes(point.vocab_size));
  const isPower = (point) => Number.isInteger(Math.log2(point.vocab_size));
  if (rows.length > 11) rows = rows.filter((p) => p === first || p === last || isPower(p));
  table(
    "sizes",
    ["Size", "Tokens", "Longer by", "Bytes/token", "Parameters"],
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

function drawWords() {
  const { vocab_size: size, newest } = data.stops[byId("slider").value];
  const merges = size - data.stops[0].vocab_size;
  const position = `${counted(merges, "merge")}, size ${whole(size)}`;
  byId("slider").setAttribute("aria-valuetext", position);
  byId("position").replaceChildren(
    el("b", {}, position),
    ...(newest ? [el("span", { class: "note" }, " · newest "), el("span", { class: "tokens" }, chip(newest))] : []),
  );
  const stage = (stages) => stages.findLast((one) => one.vocab_size <= size);
  byId("words").replaceChildren(...data.words.map((stages) => line(chips(stage(stages).tokens))));
  [...byId("merges").children].forEach((item, n) => item.classList.toggle("later", n >= merges));
}

let player = 0;
function stopPlaying() {
  clearInterval(player);
  player = 0;
  byId("play").textContent = "Play";
}
function togglePlaying() {
  const slider = byId("slider");
  if (player) return stopPlaying();
  if (slider.value === slider.max) slider.value = 0;
  byId("play").textContent = "Pause";
  player = setInterval(() => {
    slider.stepUp();
    drawWords();
    if (slider.value === slider.max) stopPlaying();
  }, 60);
}

// ---- The audit ----

const STEPS = "Those in outline, listed last, are steps towards a token in use.";
const FINDINGS = {
  concentrated: {
    title: "From very few documents",
    note: audit.concentrated
      ? `Used ${audit.rare_below} times or more, but in at most ${audit.few_documents} of the ` +
        `corpus's ${counted(audit.documents, audit.document)}, or nine times in ten in one. ` +
        "User names and boilerplate become tokens this way, as SolidGoldMagikarp did."
      : `The corpus has only ${counted(audit.documents, audit.document)}, which is too few to tell.`,
    detail: (token) => `${whole(token.count)}× in ${whole(token.documents)}`,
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
    detail: (token) => `${token.count}×`,
  },
};
const FOLDED = 48;

function finding(name, { title, note, detail }, query) {
  const [listed, total] = [audit[name] ?? [], audit.totals[name]];
  const matches = listed.filter((t) => t.text.toLowerCase().includes(query) || `${t.id}` === query);
  const entry = (token) =>
    el("span", {}, chip(token, token.intermediate ? "intermediate" : ""), detail ? el("small", {}, detail(token)) : []);
  const list = el("div", { class: "tokens found" }, matches.slice(0, FOLDED).map(entry));
  const more = el("button", { type: "button" }, `Show ${whole(matches.length - FOLDED)} more`);
  more.onclick = () => {
    list.append(...matches.slice(FOLDED).map(entry));
    more.remove();
  };
  const badge = el("span", { class: total ? "badge" : "badge clear" }, total ? whole(total) : "none");
  return el(
    "div",
    { id: name },
    el("h3", {}, title, audit[name] ? badge : []),
    el("p", { class: "note" }, note),
    list,
    el(
      "p",
      { class: "note" },
      matches.length > FOLDED ? more : [],
      total && !matches.length ? "None matches. " : [],
      total > listed.length ? `This page holds the first ${whole(listed.length)}; the JSON has all.` : [],
    ),
  );
}

function drawAudit() {
  const query = byId("filter").value.toLowerCase();
  byId("audit").replaceChildren(...Object.entries(FINDINGS).map(([k, v]) => finding(k, v, query)));
}

// ---- The parts that never change ----

function drawHeader() {
  const units = ["bytes", "kB", "MB", "GB", "TB"];
  const power = Math.min(4, Math.floor(Math.log10(corpus.bytes) / 3));
  const size = `${Number((corpus.bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
  const kind = model.mode === "byte" ? "Byte" : "Codepoint";
  byId("summary").textContent =
    `${kind} model${model.pattern ? `, ${model.pattern} pattern` : ""}, ` +
    `on ${size} in ${counted(corpus.documents, "document")}`;
  const figures = {
    Vocabulary: whole(model.vocab_size),
    "Used here": percent(corpus.distinct_tokens / model.vocab_size),
    "Corpus tokens": short(corpus.tokens),
    "Bytes per token": (corpus.bytes / corpus.tokens).toFixed(2),
  };
  for (const [name, value] of Object.entries(figures))
    byId("figures").append(el("div", {}, el("dt", {}, name), el("dd", {}, value)));
}

function drawSamples() {
  for (const { parts } of data.first_merges)
    byId("merges").append(el("li", { class: "tokens" }, chips(parts)));
  const broken = (tokens) =>
    chips(tokens).map((node, n) => (tokens[n].text.includes("\n") ? [node, el("br", {})] : node));
  for (const documents of data.passages)
    byId("passages").append(el("div", { class: "passage" }, documents.map((d) => line(broken(d)))));
  const split = (name, { tokens }) => [name, line(chips(tokens)), `${tokens.length}`];
  const indent = ({ text }) => {
    const blank = text.match(/\n(\s+)/)[1];
    return counted(blank.length, blank[0] === "\t" ? "tab" : "space");
  };
  table("numbers", ["Number", "Split", "Tokens"], data.numbers.map((p) => split(p.text, p)));
  table("indentation", ["Indent", "Split", "Tokens"], data.indentation.map((p) => split(indent(p), p)));
}

function drawScripts() {
  const sum = (key) => data.scripts.reduce((total, row) => total + row[key], 0);
  const rows = data.scripts.filter((row) => row.characters);
  const price = (row) => (100 * row.tokens) / row.characters;
  const dearest = Math.max(...rows.map(price));
  const bar = (row) => el("span", { class: "bar", style: `width:${(72 * price(row)) / dearest}%` });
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
byId("slider").value = Math.floor(data.stops.length / 2);
byId("slider").oninput = () => {
  stopPlaying();
  drawWords();
};
byId("play").onclick = togglePlaying;
byId("width").oninput = drawCurve;
byId("filter").oninput = drawAudit;
addEventListener("resize", drawCurve);
addEventListener("pointerover", showTip);
addEventListener("scroll", showTip);
for (const draw of [drawHeader, drawSamples, drawScripts, drawWords, drawAudit, drawCurve]) draw();
