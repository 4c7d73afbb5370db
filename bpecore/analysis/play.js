// The page of `bpecore play`. It follows page.js.
const SHOWN = 1000; // tokens that are drawn unless all are asked for, which keeps typing quick
const BYTES_PER_MILLISECOND = 400; // a longer text waits longer for a pause in typing

const specials = [...new Set(data.models.map((model) => model.example).filter(Boolean))];
const EXAMPLES = {
  Words: "A model never sees letters: strawberry, Strawberry, STRAWBERRY 🍓\nAsk it to spell SolidGoldMagikarp.",
  Numbers: "7 × 143 = 1001\n380 + 381 = 761\n3.14159265358979\n1,000,000 or 1000000",
  Code: "def is_prime(n):\n    for d in range(2, n):\n        if n % d == 0:\n            return False\n    return n > 1",
  Languages: "Good morning!\n¡Buenos días!\nДоброе утро!\nおはようございます！\n早上好！\nसुप्रभात!\nصباح الخير!",
  Emoji: "🦊 👍 👍🏽 🇳🇿 👩‍🚀 ❤️",
  "Trailing space": "Once upon a ",
  ...(specials.length ? { "Special tokens": `The end.${specials.join("\n")}` } : {}),
};
const KINDS = {
  special: "None. A special token is matched whole, and only where it is allowed.",
  added: "None. An added token is always matched whole.",
  unknown: "None. It stands for text that the model has no token for.",
  fallback: "None. It is a byte of a character that has no token of its own.",
  ordinary: "None. Merging starts from it.",
  unmerged: "None. Only BPE builds its tokens by merging.",
};

// Each request names the server's run, so that one with other models refuses it.
async function ask(address, options) {
  const response = await fetch(`${address}&run=${data.run}`, options).catch(() => {
    throw new Error("The server does not answer. Is bpecore play still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// ---- One token ----

function mergeSteps({ symbols, steps }) {
  const row = ({ tokens, at, reason }) => {
    const note = reason ?? (at === undefined ? "" : `id ${tokens[at].id}`);
    const marked = tokens.map((token, n) => chip(token, n === at ? "t1" : ""));
    return el("li", { class: "tokens" }, marked, " ", el("span", { class: "note" }, note));
  };
  return el("ol", { class: "steps" }, [{ tokens: symbols }, ...steps].map(row));
}

function tokenFacts(about) {
  const hex = about.bytes.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
  const facts = {
    Spelled: el("code", {}, visible(about.name)),
    Bytes: el("code", { class: "bytes" }, hex),
    Merges: about.steps.length ? mergeSteps(about) : KINDS[about.kind],
  };
  return el("dl", {}, Object.entries(facts).map(([name, fact]) => [el("dt", {}, name), el("dd", {}, fact)]));
}

// ---- One model ----

class Card {
  spans = []; // [id, start, end] of each token, in bytes of the text
  tokens = {}; // by id
  chosen = null; // a place in `spans`
  choices = 0; // counts them, so that the answer to an earlier one is dropped

  constructor(model, number) {
    this.number = number;
    this.count = el("p", { class: "count", "aria-live": "polite" });
    this.density = el("p", { class: "note" });
    this.bar = el("div", {});
    this.output = el("div", { class: "tokens output", "aria-label": `Tokens of ${model.name}` });
    this.more = button("", () => this.draw(Infinity));
    this.warnings = el("div", {});
    this.detail = el("div", { class: "detail", hidden: "" });
    this.ids = el("p", { class: "ids" });
    this.copy = button("Copy", () => this.copyIds());
    const about = `${describeModel(model)}, vocabulary of ${whole(model.vocab_size)}`;
    const idsHeading = el("div", { class: "row ids-heading" }, el("h3", {}, "Ids"), this.copy);
    this.node = el(
      "section",
      { class: "model" },
      el("div", {}, el("h2", {}, model.name), el("p", { class: "note" }, about)),
      el("div", {}, el("div", { class: "row" }, this.count, this.density), el("div", { class: "meter" }, this.bar)),
      el("div", {}, this.output, this.more),
      el("div", {}, this.warnings, this.detail, idsHeading, this.ids),
    );
    this.output.onclick = ({ target }) => this.choose(this.placeOf(target));
    this.output.addEventListener("focusin", ({ target }) => this.choose(this.placeOf(target)));
    this.output.onkeydown = ({ key, target }) => {
      if (key === "Enter") this.choose(this.placeOf(target));
    };
    this.output.onpointerover = ({ target }) => link(this.spans[this.placeOf(target)]);
    this.output.onpointerleave = () => link();
  }

  placeOf(target) {
    const place = this.chips.indexOf(target.closest(".token"));
    return place < 0 ? null : place;
  }

  // Show an answer of the server, for a text of `size` bytes. `most` is the longest model's count.
  show({ spans, tokens, warnings, error }, size, most) {
    const isSame = (n) => spans[n]?.[0] === this.spans[n][0];
    if (this.chosen !== null && !isSame(this.chosen)) this.choose(null);
    Object.assign(this, { spans, tokens });
    const unit = spans.length === 1 ? " token" : " tokens";
    this.count.replaceChildren(el("b", {}, error === undefined ? whole(spans.length) : "–"), unit);
    this.density.textContent = spans.length ? `${(size / spans.length).toFixed(2)} bytes per token` : "";
    this.bar.style.width = `${(100 * spans.length) / (most || 1)}%`;
    const notes = error ? [error, ...warnings] : warnings;
    this.warnings.replaceChildren(...notes.map((note) => el("p", { class: "warning" }, `${note}.`)));
    this.copy.textContent = "Copy";
    this.copy.disabled = !spans.length;
    this.draw(SHOWN);
  }

  draw(limit) {
    const shown = this.spans.slice(0, limit);
    const rest = this.spans.length - shown.length;
    this.output.replaceChildren();
    makeGroup(fill(this.output, {}, passage(shown.map(([id]) => this.tokens[id]))));
    this.chips = [...this.output.querySelectorAll(".token")];
    this.ids.replaceChildren();
    fill(this.ids, {}, [shown.map(([id]) => [el("span", {}, `${id}`), " "]), rest ? "…" : ""]);
    this.more.hidden = !rest;
    this.more.textContent = `Show ${counted(rest, "more token")}`;
    this.mark("chosen", (n) => n === this.chosen);
  }

  // Give a class to the tokens at some places, and to their ids.
  mark(name, test) {
    for (const node of this.node.querySelectorAll(`.${name}`)) node.classList.remove(name);
    this.chips.forEach((token, n) => {
      if (test(n)) for (const node of [token, this.ids.children[n]]) node.classList.add(name);
    });
  }

  async choose(place) {
    if (place === this.chosen) return;
    const choice = ++this.choices;
    this.chosen = place;
    this.mark("chosen", (n) => n === place);
    if (place === null) {
      this.detail.hidden = true;
      return;
    }
    const token = this.tokens[this.spans[place][0]];
    const facts = await ask(`token?model=${this.number}&id=${token.id}`).then(tokenFacts, (error) =>
      el("p", { class: "problem" }, error.message),
    );
    if (choice !== this.choices) return;
    const heading = line(chip(token, `t${place % COLOURS}`), " ", el("b", {}, `id ${token.id}`));
    this.detail.replaceChildren(el("div", { class: "row" }, heading, button("Close", () => this.choose(null))), facts);
    this.detail.hidden = false;
  }

  async copyIds() {
    const list = `[${this.spans.map(([id]) => id).join(", ")}]`;
    this.copy.textContent = await navigator.clipboard.writeText(list).then(() => "Copied", () => "Not allowed");
  }
}

const cards = data.models.map((model, number) => new Card(model, number));

// Mark the tokens that cover the same text as `span`, in every model.
function link(span) {
  const end = ([, from, to]) => Math.max(to, from + 1); // an empty span belongs to what follows
  const overlaps = (other) => other[1] < end(span) && span[1] < end(other);
  for (const card of cards) card.mark("linked", (n) => span && overlaps(card.spans[n]));
}

// ---- The text ----

const NO_ANSWER = { spans: [], tokens: {}, warnings: [], error: "" };
let newest = new AbortController(); // each change of the text aborts the work on the one before

function show(answers, size, problem) {
  const most = Math.max(...answers.map((answer) => answer.spans.length));
  cards.forEach((card, n) => card.show(answers[n], size, most));
  byId("problem").textContent = problem;
  byId("models").setAttribute("aria-busy", false);
}

async function update() {
  newest.abort();
  newest = new AbortController();
  const { signal } = newest;
  const text = byId("text").value;
  const body = new TextEncoder().encode(text);
  const tooLong = body.length > data.max_text;
  byId("size").textContent = `${counted([...text].length, "character")}, ${whole(body.length)} of ${counted(data.max_text, "byte")}`;
  byId("text").setAttribute("aria-invalid", tooLong);
  byId("models").setAttribute("aria-busy", true);
  for (const card of cards) card.copy.disabled = true; // its ids are those of the older text
  if (!tooLong) sessionStorage.input = JSON.stringify({ text, special: byId("special").checked });
  try {
    if (tooLong) throw new Error(`The text is over the limit of ${counted(data.max_text, "byte")}. Shorten it, or use bpecore compare.`);
    await new Promise((resume) => setTimeout(resume, body.length / BYTES_PER_MILLISECOND));
    const answers = await ask(`encode?special=${Number(byId("special").checked)}`, { method: "POST", body, signal });
    if (!signal.aborted) show(answers, body.length, "");
  } catch (error) {
    if (!signal.aborted) show(cards.map(() => NO_ANSWER), 0, error.message);
  }
}

function useExample(text) {
  byId("text").value = text;
  update();
}

for (const [name, text] of Object.entries(EXAMPLES)) byId("examples").append(button(name, () => useExample(text)));
byId("models").append(...cards.map((card) => card.node));
for (const card of cards) card.draw(SHOWN);
byId("text").oninput = byId("special").onchange = update;
addEventListener("keydown", ({ key }) => key === "Escape" && cards.forEach((card) => card.choose(null)));
const earlier = JSON.parse(sessionStorage.input ?? "null"); // after a reload, or the browser's Back
byId("special").checked = earlier?.special ?? false;
useExample(earlier?.text ?? EXAMPLES.Words);
byId("text").focus();
if (!earlier) byId("text").select(); // so that typing replaces the example
