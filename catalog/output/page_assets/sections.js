// Conflicts, findings and writing systems.

function conflictLines([first, last]) {
  const holders = data.models.map((model) => ({ model, tokens: tokensIn(model, first, last) })).filter(({ tokens }) => tokens.length);
  const sides = groupBy(holders, ({ tokens }) => JSON.stringify(tokens.map((token) => [token.id, token.piece])));
  sides.sort((a, b) => b.length - a.length);
  const link = element("a", { class: "ids", href: "#maps", click: () => zoom(padded(first, last)) }, spanLabel(first, last));
  const line = (side, at) =>
    element(
      "div",
      { class: at ? "line continued" : "line" },
      at ? element("span") : link,
      element("span", {}, summary(side[0].tokens, 4)),
      element("span", {}, modelNames(side.map(({ model }) => model))),
    );
  const box = element("div");
  paged(box, sides, line, 5);
  return box;
}

function findingsByModel() {
  const order = ["error", "warning", "info"];
  const found = data.findings.map(([name, severity, message]) => ({ name, severity, message, models: [] }));
  for (const model of data.models) for (const at of model.findings) found[at].models.push(model);
  return found.sort((a, b) => order.indexOf(a.severity) - order.indexOf(b.severity) || b.models.length - a.models.length);
}

function findingItem({ name, severity, message, models }) {
  // The last sentence of a message is its remedy.
  const cut = message.lastIndexOf(". ", message.length - 3) + 1;
  return element(
    "div",
    { class: "finding" },
    element("span", { class: `severity ${severity}` }, severity),
    element("strong", {}, name),
    ` in ${modelNames(models)}`,
    element("p", {}, prose(message.slice(0, cut))),
    element("p", { class: "faint" }, "Remedy:", message.slice(cut).split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part))),
  );
}

function scriptCard(models) {
  const counts = data.scripts[models[0].scripts];
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const bars = counts.map(([script, count]) =>
    element(
      "div",
      { class: "bar", title: counted(count, "token") },
      element("span", { class: "name" }, script),
      element("span", {}, element("i", { style: `width:${(count / total) * 100}%` })),
      element("span", {}, count * 1000 < total ? "<0.1%" : `${((count / total) * 100).toFixed(1)}%`),
    ),
  );
  const rest = bars.length > 5 ? element("details", {}, element("summary", {}, `${bars.length - 5} more`), bars.slice(5)) : "";
  return element("div", {}, element("h3", {}, modelNames(models, 2)), bars.slice(0, 5), rest);
}

function drawSections() {
  const findings = findingsByModel();
  const alike = groupBy(data.models.filter((model) => model.scripts !== null), (model) => model.scripts);
  const sections = [
    ["conflicts", data.conflicts, conflictLines, 8, "No id is reserved for different tokens."],
    ["findings", findings, findingItem, 12, "No check found a fault."],
    ["scripts", alike, scriptCard, 12, "No model here has a known base vocabulary."],
  ];
  for (const [id, items, build, size, nothing] of sections) {
    if (items.length) paged(byId(id), items, build, size).className = id === "scripts" ? "cards" : "";
    else byId(id).append(element("p", {}, nothing));
  }
  const disputed = data.conflicts.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const totals = {
    maps: counted(data.models.length, "model"),
    conflicts: `${counted(disputed, "id")} in conflict`,
    findings: counted(findings.reduce((sum, { models }) => sum + models.length, 0), "finding"),
    scripts: "writing systems",
  };
  byId("totals").append(...Object.entries(totals).map(([id, text]) => element("a", { href: `#${id}` }, text)));
}

drawSections();
