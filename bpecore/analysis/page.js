"use strict";
// What the report and `bpecore play` share. Text from the data enters a page only as text nodes and
// attribute values.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const whole = new Intl.NumberFormat("en").format;
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) node.append(child);
  return node;
}
const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

function button(text, onclick) {
  return Object.assign(el("button", { type: "button" }, text), { onclick });
}

function describeModel({ algorithm, mode, pattern }) {
  const kind = { unigram: "Unigram", wordpiece: "WordPiece" }[algorithm] ?? (mode === "byte" ? "Byte" : "Codepoint");
  return `${kind} model${pattern ? `, ${pattern} pattern` : ""}`;
}

// ---- Tokens ----

const MARKS = { " ": "·", "\n": "↵", "\t": "→", "\r": "\\r" };
const COLOURS = 5;

// Spell a text with nothing invisible in it.
function visible(text) {
  const mark = (c) => MARKS[c] ?? `\\u{${c.codePointAt(0).toString(16)}}`;
  const parts = text.replace(/^\p{M}/u, "◌$&").split(/([\p{C}\p{Z}])/u);
  return parts.map((part, n) => (n % 2 ? el("i", {}, mark(part)) : part));
}

// Undo `visible`, for text that was copied from the page.
function unmarked(shown) {
  let text = shown.replace(/^◌/, "");
  for (const [character, mark] of Object.entries(MARKS)) text = text.replaceAll(mark, character);
  const character = (_, hex) => String.fromCodePoint(parseInt(hex, 16));
  return text.replace(/\\u\{([0-9a-f]{1,5}|10[0-9a-f]{4})\}/g, character);
}

function chip(token, style = "") {
  const classes = `token ${style} ${token.partial ? "partial" : ""}`;
  return el("span", { class: classes, "data-id": token.id ?? "none" }, visible(token.text));
}
const chips = (tokens) => tokens.map((token, n) => chip(token, `t${n % COLOURS}`));
const line = (...children) => el("div", { class: "tokens" }, ...children);

// Chips, with a new line after each token that holds a line feed.
function passage(tokens) {
  const broken = (node, n) => (tokens[n].text.includes("\n") ? [node, el("br", {})] : node);
  return chips(tokens).map(broken);
}

// ---- Reaching a token's id ----

// Tab stops once in each group of tokens, and the arrow keys move within it.
function makeGroup(group) {
  group.classList.add("group");
  for (const [n, token] of group.querySelectorAll(".token").entries()) token.tabIndex = n ? -1 : 0;
  return group;
}

// Return where a key moves among `count` places, or undefined if it is no key that moves.
function moved(event, from, count) {
  if (event.altKey || event.ctrlKey || event.metaKey) return undefined;
  const [back, forth] = [Math.max(from - 1, 0), Math.min(from + 1, count - 1)];
  return { ArrowLeft: back, ArrowRight: forth, Home: 0, End: count - 1 }[event.key];
}

function moveInGroup(event) {
  const tokens = [...(event.target.closest(".group")?.querySelectorAll(".token") ?? [])];
  const from = tokens.indexOf(event.target);
  const to = moved(event, from, tokens.length);
  if (from < 0 || to === undefined) return;
  event.preventDefault();
  tokens[to].focus();
}

function takeTabStop({ target }) {
  const stop = target.matches(".token") && target.closest(".group").querySelector("[tabindex='0']");
  if (!stop) return;
  stop.tabIndex = -1;
  target.tabIndex = 0;
}

let tipped = null;
function showTip(target) {
  const tip = byId("tip");
  tipped?.removeAttribute("aria-describedby");
  tipped = target?.isConnected ? target.closest(".token") : null;
  tip.hidden = !tipped;
  if (!tipped) return;
  tipped.setAttribute("aria-describedby", "tip");
  tip.textContent = `id ${tipped.dataset.id}`;
  const box = tipped.getBoundingClientRect();
  tip.style.left = `${Math.min(box.left, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${box.top - tip.offsetHeight - 5}px`;
}

addEventListener("keydown", moveInGroup);
addEventListener("focusin", takeTabStop);
addEventListener("focusin", ({ target }) => showTip(target));
addEventListener("focusout", () => showTip(null));
addEventListener("pointermove", ({ target }) => showTip(target));
addEventListener("scroll", () => showTip(tipped), { capture: true });
addEventListener("input", () => showTip(null));
