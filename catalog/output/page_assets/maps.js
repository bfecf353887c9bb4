// The id maps: one strip for each distinct layout, on one axis that zooms.

const WHOLE = [0, data.models.reduce((end, model) => Math.max(end, model.size - 1), 1)];
const strips = [];
let view = WHOLE;

function padded(first, last) {
  const margin = Math.max(2, Math.round((last - first) * 0.06));
  return [Math.max(0, first - margin), Math.min(WHOLE[1], last + margin)];
}

// Reserved ranges that lie close together, from any model, are one place to zoom to.
function reservedPlaces() {
  const near = Math.max(8, Math.min(512, WHOLE[1] / 100));
  const places = [];
  for (const [first, last] of data.ranges.filter((range) => RESERVED.includes(range[2])).sort((a, b) => a[0] - b[0])) {
    const place = places.at(-1);
    if (place && first <= place[1] + near) place[1] = Math.max(place[1], last);
    else places.push([first, last]);
  }
  return places.sort((a, b) => b[1] - b[0] - (a[1] - a[0])).slice(0, 12).sort((a, b) => a[0] - b[0]);
}

const shareOf = (id) => (id - view[0]) / (view[1] - view[0] + 1);

function drawAxis() {
  const width = byId("axis").clientWidth;
  const rough = Math.max(1, (view[1] - view[0] + 1) / Math.max(2, width / 90));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = [];
  for (let id = Math.ceil(view[0] / step) * step; id <= view[1]; id += step) {
    if ((1 - shareOf(id)) * width > `${id}`.length * 8 + 6) ticks.push(element("span", { style: `left:${shareOf(id) * 100}%` }, `${id}`));
  }
  byId("axis").replaceChildren(...ticks);
  byId("view").textContent = `ids ${spanLabel(...view)}`;
}

function drawStrip(strip) {
  const width = byId("axis").clientWidth;
  strip.shown = strip.stretches.filter(({ first, last }) => first <= view[1] && last >= view[0]);
  strip.current = Math.min(strip.current, strip.shown.length - 1);
  const nodes = strip.shown.map((stretch, at) => {
    const [left, right] = [Math.max(0, shareOf(stretch.first)), Math.min(1, shareOf(stretch.last + 1))];
    const reserved = RESERVED.includes(stretch.kind);
    const roomy = reserved && (right - left) * width > 70;
    const ends = roomy ? [...new Set([stretch.first, stretch.last])].map((id) => visible(tokensIn(strip.models[0], id, id)[0].piece)) : [];
    const attributes = {
      class: `${stretch.kind}${reserved ? " reserved" : ""}`,
      style: `left:min(${left * 100}%,100% - 4px);width:${(right - left) * 100}%`,
      pointerenter: () => describe(strip, at),
      click: () => zoomToStretch(strip, stretch),
    };
    return element("span", attributes, strip.models.length === 1 || strip.sameTokens ? ends.join(" … ") : "");
  });
  const empty = strip.stretches.length ? [] : [element("span", { class: "faint" }, `${counted(strip.models[0].tokens, "name")} without ids`)];
  strip.node.replaceChildren(...nodes, ...empty);
}

function hideTip() {
  byId("tip").hidden = true;
  document.querySelector(".current")?.classList.remove("current");
}

function describe(strip, at) {
  hideTip();
  const stretch = strip.shown[at];
  if (!stretch) return;
  strip.current = at;
  const node = strip.node.children[at];
  node.classList.add("current");
  const notes = { unknown: "Its files do not list these ids, so they are neither reserved nor free.", unassigned: "No token has these ids." };
  const example = strip.sameTokens ? "" : `In ${prose(strip.models[0].name)}: `;
  const tokens = tokensIn(strip.models[0], stretch.first, stretch.last);
  const tip = byId("tip");
  tip.replaceChildren(
    element("strong", {}, modelNames(strip.models, 2)),
    element("div", {}, `${spanLabel(stretch.first, stretch.last)} (${counted(stretch.last - stretch.first + 1, "id")})`, kindLabel(stretch.kind)),
    element("div", {}, tokens.length ? [example, ...summary(tokens, 8)] : (notes[stretch.kind] ?? "")),
  );
  tip.hidden = false;
  tip.style.left = "0";
  const [box, frame] = [node.getBoundingClientRect(), byId("maps").getBoundingClientRect()];
  const left = box.left - frame.left + box.width / 2 - tip.offsetWidth / 2;
  tip.style.left = `${Math.max(6, Math.min(left, frame.width - tip.offsetWidth - 8))}px`;
  tip.style.top = `${box.bottom - frame.top + 6}px`;
}

function zoom(span) {
  view = span;
  hideTip();
  drawAxis();
  strips.forEach(drawStrip);
  for (const button of byId("zooms").querySelectorAll("[data-span]")) {
    button.setAttribute("aria-pressed", button.dataset.span === `${view}`);
  }
}

function zoomToStretch(strip, stretch) {
  zoom(padded(stretch.first, stretch.last));
  describe(strip, strip.shown.indexOf(stretch));
}

function scale(factor) {
  const [middle, half] = [(view[0] + view[1]) / 2, Math.max(2, ((view[1] - view[0]) / 2) * factor)];
  zoom([Math.max(0, Math.floor(middle - half)), Math.min(WHOLE[1], Math.ceil(middle + half))]);
}

function onKey(strip, event) {
  const last = strip.shown.length - 1;
  const moves = { ArrowLeft: Math.max(0, strip.current - 1), ArrowRight: Math.min(last, strip.current + 1), Home: 0, End: last };
  if (event.key in moves) describe(strip, moves[event.key]);
  else if (event.key === "Enter" && strip.shown[strip.current]) zoomToStretch(strip, strip.shown[strip.current]);
  else if (event.key === "Escape") zoom(WHOLE);
  else return;
  event.preventDefault();
}

function stripRow(models) {
  const strip = { models, stretches: stretchesOf(models[0], WHOLE[1]), current: 0 };
  strip.sameTokens = models.every((model) => `${model.layers}` === `${models[0].layers}`);
  strip.node = element("div", {
    class: "strip",
    tabindex: 0,
    role: "application",
    "aria-label": `Id map of ${modelNames(models)}`,
    keydown: (event) => onKey(strip, event),
    focus: () => describe(strip, Math.max(0, strip.current)),
    blur: hideTip,
    pointerleave: (event) => event.pointerType === "mouse" && hideTip(),
  });
  strips.push(strip);
  drawStrip(strip);
  const label = prose(models[0].name) + (models.length > 1 ? ` +${grouped(models.length - 1)}` : "");
  return element("div", { class: "row" }, element("span", { class: "name", title: modelNames(models, 30) }, label), strip.node);
}

function drawMaps() {
  const kinds = ["normal", "byte", ...RESERVED, "unassigned", "unknown"];
  byId("legend").append(...kinds.map((kind) => element("li", {}, swatch(kind), kind)));
  const jump = (label, span) => element("button", { type: "button", "data-span": span, click: () => zoom(span) }, label);
  byId("zooms").append(
    jump("All ids", WHOLE),
    ...reservedPlaces().map((place) => jump(spanLabel(...place), padded(...place))),
    element("button", { type: "button", "aria-label": "Zoom in", click: () => scale(0.5) }, "+"),
    element("button", { type: "button", "aria-label": "Zoom out", click: () => scale(2) }, "−"),
  );
  // Models that are alone in their family share a heading.
  const families = groupBy(data.models.filter((model) => model.family !== null), (model) => model.family);
  const founder = (models) => [...models].sort((a, b) => a.tokens - b.tokens || a.name.length - b.name.length)[0];
  const related = families.filter((models) => models.length > 1).sort((a, b) => b.length - a.length);
  const groups = [
    ...related.map((models) => [`Family of ${prose(founder(models).name)}`, models]),
    ["No relative in this catalog", families.filter((models) => models.length === 1).flat()],
    ["Base vocabulary not known", data.models.filter((model) => model.family === null)],
  ];
  for (const [title, models] of groups.filter(([, models]) => models.length)) {
    byId("strips").append(element("h3", {}, `${title} · ${counted(models.length, "model")}`));
    const layout = (model) => `${model.ranges} ${model.size} ${model.open} ${model.family} ${models.length > 25 ? "" : model.name}`;
    paged(byId("strips"), groupBy(models, layout), stripRow, 25);
  }
  zoom(WHOLE);
  addEventListener("resize", () => zoom(view));
}

drawMaps();
