// The box that answers "who reserves this id or token?".

function askedSpan(text) {
  const number = String.raw`(\d{1,3}(?:,\d{3})+|\d+)`;
  const found = text.trim().match(new RegExp(`^${number}(?:\\s*[-–]\\s*${number})?$`));
  return found && [found[1], found[2] ?? found[1]].map((digits) => Number(digits.replaceAll(",", "")));
}

function answersTo(isWanted) {
  const hits = new Map([...blockTokens].map(([block, tokens]) => [block, tokens.filter(isWanted)]));
  const answers = new Map();
  for (const model of data.models) {
    for (const token of blocksOf(model).flatMap((block) => hits.get(block))) {
      const key = `${token.id} ${token.kind} ${token.piece}`;
      if (!answers.has(key)) answers.set(key, { token, models: [] });
      answers.get(key).models.push(model);
    }
  }
  return [...answers.values()];
}

function answerLine({ token, models }) {
  const roles = [...new Set(models.flatMap((model) => rolesOf(model, token)))].join(", ");
  return element(
    "div",
    { class: "line" },
    element("span", { class: "ids" }, token.id === null ? "no id" : `${token.id}`),
    element("span", {}, code(token.piece), kindLabel(token.kind), element("span", { class: "kind" }, prose(roles))),
    element("span", {}, modelNames(models)),
  );
}

function othersAt(id) {
  const reasons = { normal: "An ordinary token", byte: "An ordinary token", unassigned: "Unassigned", unknown: "Unknown" };
  const reasonOf = (model) => {
    const stretch = stretchesOf(model).find(({ first, last }) => first <= id && id <= last);
    return stretch ? reasons[stretch.kind] : model.open ? reasons.unknown : "Past the end";
  };
  return groupBy(data.models.filter(reasonOf), reasonOf).map((models) =>
    element("p", { class: "faint" }, `${reasonOf(models[0])} in ${counted(models.length, "model")}: ${modelNames(models)}`),
  );
}

function search() {
  const text = byId("search").value;
  const answer = byId("answer");
  answer.replaceChildren();
  if (!text) return;
  const span = askedSpan(text);
  const needle = text.trim().toLowerCase() || text;
  const answers = answersTo((token) =>
    span ? token.id !== null && token.id >= span[0] && token.id <= span[1] : token.piece.toLowerCase().includes(needle),
  );
  const isExact = ({ token }) => token.piece === text;
  answers.sort((a, b) => isExact(b) - isExact(a) || (a.token.id ?? Infinity) - (b.token.id ?? Infinity) || b.models.length - a.models.length);
  if (answers.length) paged(answer, answers, answerLine, 12);
  else answer.append(element("p", {}, span ? "No model reserves this." : "No model reserves such a token. Ordinary tokens are not in this page."));
  if (span && span[0] === span[1]) answer.append(...othersAt(span[0]));
}

byId("search").addEventListener("input", search);
