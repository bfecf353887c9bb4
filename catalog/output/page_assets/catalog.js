"use strict";
// The embedded catalog, and the small pieces that every section is built from.
// Text enters the page only through text nodes, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const RESERVED = ["special", "added", "placeholder"];
const byId = (id) => document.getElementById(id);
const grouped = (number) => number.toLocaleString("en-US");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const spanLabel = (first, last) => (first === last ? `${first}` : `${first}–${last}`);

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}

function visible(piece) {
  const named = { "\n": "\\n", "\r": "\\r", "\t": "\\t", " ": "␣" };
  const escape = (character) => named[character] ?? `\\u{${character.codePointAt(0).toString(16)}}`;
  return piece.replace(/[\p{C}\p{Z}]/gu, escape) || "∅";
}

const prose = (text) => text.replace(/\p{C}/gu, visible);
const code = (piece) => element("code", {}, visible(piece));
const swatch = (kind) => element("span", { class: `swatch ${kind}` });
const kindLabel = (kind) => element("span", { class: "kind" }, swatch(kind), kind);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

function modelNames(models, shown = 4) {
  const names = models.map((model) => prose(model.name));
  if (names.length <= shown + 1) return names.join(", ");
  return `${names.slice(0, shown).join(", ")} and ${grouped(names.length - shown)} more`;
}

// Long lists are built a page at a time, so that a thousand models open at once.
function paged(parent, items, build, size) {
  const more = element("button", { class: "more", type: "button", click: () => showMore(true) });
  const list = element("div");
  let shown = 0;
  function showMore(asked) {
    const next = items.slice(shown, shown + (asked ? size * 5 : size));
    list.append(...next.flatMap((item, at) => build(item, shown + at)));
    shown += next.length;
    more.textContent = `Show more (${grouped(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  }
  showMore(false);
  parent.append(list, more);
  return list;
}

const blockTokens = new Map(
  Object.entries(data.blocks).map(([block, rows]) => [Number(block), rows.map(([id, piece, kind]) => ({ id, piece, kind }))]),
);
const blocksOf = (model) => model.layers.flatMap((layer) => data.layers[layer]);

function tokensIn(model, first, last) {
  const inside = (token) => token.id !== null && token.id >= first && token.id <= last;
  return blocksOf(model)
    .map((block) => blockTokens.get(block))
    .filter((tokens) => tokens[0].id <= last && tokens.at(-1).id >= first)
    .flatMap((tokens) => tokens.filter(inside));
}

function rolesOf(model, token) {
  const claims = model.roles.map((at) => data.roles[at]);
  const own = claims.filter(([, id, piece]) => (token.id === null ? piece === token.piece : id === token.id));
  return [...new Set(own.map(([role]) => role))].sort();
}

// Every stretch of a model's ids in order, with the ones that it does not list as unknown.
function stretchesOf(model, axisEnd = 0) {
  const stretches = [];
  let next = 0;
  for (const [first, last, kind] of model.ranges.map((at) => data.ranges[at])) {
    if (first > next) stretches.push({ first: next, last: first - 1, kind: "unknown" });
    stretches.push({ first, last, kind });
    next = last + 1;
  }
  const end = model.open && stretches.length ? Math.max(axisEnd, model.size - 1) : model.size - 1;
  if (next <= end) stretches.push({ first: next, last: end, kind: "unknown" });
  return stretches;
}

// Tokens in a few words: a numbered family shows as its two ends.
function summary(tokens, shown = 5) {
  const family = (token) => token.piece.replace(/\d+(?=\D*$)/, "\0");
  const runs = [];
  for (const token of tokens) {
    const last = runs.at(-1)?.at(-1);
    if (last && last.id + 1 === token.id && family(last) === family(token)) runs.at(-1).push(token);
    else runs.push([token]);
  }
  const ends = (run) => (run.length === 1 ? [code(run[0].piece)] : [code(run[0].piece), run.length > 2 ? " … " : " ", code(run.at(-1).piece)]);
  const left = runs.slice(shown).flat().length;
  return [...runs.slice(0, shown).flatMap((run) => [...ends(run), " "]), left ? `and ${grouped(left)} more` : ""];
}
