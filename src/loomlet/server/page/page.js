// Every element is made by `element`, which takes text only as text. Nothing here parses HTML.

const DOUBTFUL = 0.5; // a translation with less confidence is marked
const FLAGS = { number: "a number changed", repetition: "repeats itself", length_cap: "cut off" };
const FIELDS = {
  answer: ["Question", "Context"],
  rank: ["Query", "Candidate"],
  choose: ["Context", "Choices, one on each line"],
  masked_lm: ["Text, with [MASK] for a missing word"],
};
const SVG = ["svg", "rect", "text", "line", "polyline", "circle", "title"];

const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
let key = "";
let pending = new AbortController();

function element(name, attributes = {}, ...children) {
  const made = SVG.includes(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [attribute, value] of Object.entries(attributes)) {
    if (typeof value === "function") made[attribute] = value;
    else made.setAttribute(attribute, value);
  }
  for (const child of children.flat(Infinity)) made.append(child);
  return made;
}

const labelled = (label, control) => element("label", {}, `${label} `, control);
const textArea = (rows = 5) => element("textarea", { rows, dir: "auto" });
const options = (values) => values.map((value) => element("option", { value }, value));

async function ask(path, fields) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const sent = fields && { method: "POST", body: JSON.stringify(fields) };
  const response = await fetch(path, { headers, signal: pending.signal, ...sent });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error.message ?? error), { status: response.status });
}

const answer = async (path, fields) => (await ask(path, fields)).json();

// Starting a piece of work stops the one before, on the server too.
async function attempt(work) {
  pending.abort();
  pending = new AbortController();
  byId("problem").hidden = true;
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") Object.assign(byId("problem"), { hidden: false, textContent: error.message });
  }
}

function form(fields, verb, controls, work) {
  const output = element("output");
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(() => work(output));
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) made.requestSubmit();
  };
  const row = element("div", { class: "controls" }, element("button", {}, verb), controls);
  const made = element("form", { onsubmit, onkeydown }, fields, row, output);
  return made;
}

function translation(model) {
  const text = textArea();
  const [source, target] = [model.sides[0] ?? "Source", model.sides[1] ?? "Translation"];
  return form(labelled(source, text), "Translate", [], async (output) => {
    const q = text.value.split("\n").filter((line) => line.trim());
    if (!q.length) return output.replaceChildren();
    const { translatedText, confidence, flags } = await answer("translate", { model: model.name, q });
    const rows = q.map((line, i) => {
      const doubts = flags[i].map((flag) => FLAGS[flag]);
      if (!doubts.length && confidence[i] < DOUBTFUL) doubts.push("unsure");
      const cells = [line, translatedText[i], element("small", {}, [percent(confidence[i]), ...doubts].join(", "))];
      return element("tr", { class: doubts.length ? "doubtful" : "" }, cells.map((cell) => element("td", { dir: "auto" }, cell)));
    });
    const titles = [source, target, "Confidence"].map((title) => element("th", {}, title));
    output.replaceChildren(element("table", {}, element("tr", {}, titles), rows));
  });
}

function generation(model) {
  const prompt = textArea(3);
  const tokens = element("input", { type: "number", min: 1, value: Math.min(100, model.max_positions >> 1) });
  const temperature = element("input", { type: "number", min: 0, step: 0.1, value: 0.8 });
  const stop = element("input", { type: "button", value: "Stop", onclick: () => pending.abort() });
  const controls = [stop, labelled("Tokens", tokens), labelled("Temperature", temperature)];
  return form(labelled("Prompt", prompt), "Continue", controls, async (output) => {
    const settings = { max_tokens: tokens.valueAsNumber, temperature: temperature.valueAsNumber, stream: true };
    const response = await ask("v1/completions", { model: model.name, prompt: prompt.value, ...settings });
    const text = element("div", { class: "text", dir: "auto" }, element("span", { class: "prompt" }, prompt.value));
    output.replaceChildren(text);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", read; !(read = await reader.read()).done; ) {
      const events = (rest + read.value).split("\n\n");
      rest = events.pop();
      for (const event of events) if (event !== "data: [DONE]") text.append(JSON.parse(event.slice(6)).choices[0].text);
    }
  });
}

const bar = ({ prediction, confidence }) =>
  element("div", { class: "bar" }, element("span", { class: "text" }, prediction), element("progress", { value: confidence }),
    element("span", {}, percent(confidence)));

function highlighted(text, spans) {
  const characters = Array.from(text); // the server counts whole characters
  const part = (start, end) => characters.slice(start, end).join("");
  const pieces = spans.map(({ start, end, label }, i) => [
    part(spans[i - 1]?.end, start),
    element("mark", label ? { "data-label": label } : {}, part(start, end)),
  ]);
  return element("div", { class: "text", dir: "auto" }, pieces, part(spans.at(-1)?.end));
}

function predicted(kind, texts, { prediction, confidence, alternatives }) {
  if (prediction === null) return [];
  if (alternatives) return Array.isArray(alternatives[0]) ? alternatives.map((mask) => element("p", {}, mask.map(bar))) : alternatives.map(bar);
  if (typeof prediction === "number") return [`Score: ${prediction.toFixed(2)}`];
  const spans = kind === "tag" ? prediction : [prediction].filter((span) => span.text);
  const note = `${spans.length ? "" : "Nothing found. "}Confidence: ${percent(confidence)}`;
  return [highlighted(texts.at(-1), spans), element("p", { class: "note" }, note)];
}

function prediction(model, { name, kind, texts }) {
  const titles = FIELDS[kind] ?? (texts === 2 ? ["First text", "Second text"] : ["Text"]);
  const areas = titles.map((title) => textArea(["Question", "Query"].includes(title) ? 1 : 3));
  const top = ["classify", "choose", "masked_lm", "next_sentence"].includes(kind) ? 5 : null;
  return form(titles.map((title, i) => labelled(title, areas[i])), "Predict", [], async (output) => {
    const values = areas.map((area) => area.value);
    const inputs = [kind === "choose" ? [values[0], values[1].split("\n")] : values];
    const [result] = await answer("predict", { model: model.name, task: name, inputs, top });
    output.replaceChildren(...predicted(kind, values, result));
  });
}

function attentionMap(queries, keys, weights) {
  const cell = 22;
  const [left, top] = [queries, keys].map((tokens) => 12 + 8 * Math.max(...tokens.map((token) => token.length)));
  const cells = weights.map((row, y) => row.map((weight, x) =>
    element("rect", { x: left + x * cell, y: top + y * cell, width: cell - 1, height: cell - 1, opacity: 0.04 + 0.96 * weight },
      element("title", {}, `${queries[y]} → ${keys[x]}: ${percent(weight)}`))));
  const rows = queries.map((token, y) => element("text", { x: left - 6, y: top + y * cell + 15, "text-anchor": "end" }, token));
  const columns = keys.map((token, x) => element("text", { transform: `translate(${left + x * cell + 15} ${top - 6}) rotate(-90)` }, token));
  const size = { width: left + keys.length * cell, height: top + queries.length * cell };
  return element("div", { class: "scrolls" }, element("svg", { ...size, role: "img", "aria-label": "Attention map" }, cells, rows, columns));
}

function attention(model) {
  const text = textArea(2);
  const again = (event) => {
    if (event.target === kind) layer.replaceChildren();
    if (text.value) event.target.form.requestSubmit();
  };
  const kind = element("select", { onchange: again }, options(model.recurrent ? ["cross"] : ["cross", "encoder", "decoder"]));
  const [layer, head] = [element("select", { onchange: again }), element("select", { onchange: again })];
  const controls = [model.sides ? labelled("Kind", kind) : [], labelled("Layer", layer), labelled("Head", head)];
  const numbers = (count) => Array.from({ length: count }, (_, i) => `${i + 1}`);
  return form(labelled("Sentence", text), "Show", controls, async (output) => {
    const fields = { model: model.name, text: text.value, kind: model.sides && kind.value, layer: +layer.value || null };
    const { queries, keys, layers, heads } = await answer("page/attention", fields);
    if (!layer.value) layer.replaceChildren(...options(numbers(layers))), (layer.value = layers);
    if (!head.value) head.replaceChildren(...options(["mean", ...numbers(heads.length)]));
    const mean = (y, x) => heads.reduce((sum, each) => sum + each[y][x], 0) / heads.length;
    const weights = heads[head.value - 1] ?? queries.map((_, y) => keys.map((_, x) => mean(y, x)));
    output.replaceChildren(attentionMap(queries, keys, weights), element("p", { class: "note" }, "Each row shows where that token looks."));
  });
}

function curves({ history }) {
  const names = { loss: "Training loss, with dropout and smoothing", valid_loss: "Validation loss" };
  const [width, height, margin] = [byId("view").clientWidth - 28, 320, 44];
  const steps = Math.max(1, ...history.map((line) => line.step));
  const most = Math.max(0.01, ...history.flatMap((line) => [line.loss ?? 0, line.valid_loss ?? 0]));
  const x = (step) => margin + ((width - margin - 8) * step) / steps;
  const y = (loss) => 8 + (height - 36) * (1 - loss / most);
  const grid = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    element("line", { x1: x(0), x2: x(steps), y1: y(share * most), y2: y(share * most) }),
    element("text", { x: margin - 6, y: y(share * most) + 4, "text-anchor": "end" }, (share * most).toFixed(2)),
  ]);
  const lines = Object.keys(names).map((name) => {
    const points = history.filter((line) => name in line).map((line) => `${x(line.step)},${y(line[name])}`);
    return element("polyline", { class: name, points: points.join(" ") });
  });
  const dots = history.filter((line) => "valid_loss" in line).map((line) =>
    element("circle", { class: "valid_loss", cx: x(line.step), cy: y(line.valid_loss), r: 3, fill: "currentcolor" }));
  const end = element("text", { x: x(steps), y: height - 6, "text-anchor": "end" }, `step ${steps.toLocaleString("en")}`);
  const legend = Object.entries(names).map(([name, title]) => element("span", { class: name }, `━ ${title}`));
  const chart = element("svg", { width, height, role: "img", "aria-label": "Loss by step" }, grid, lines, dots, end);
  return element("output", {}, chart, element("div", { class: "controls" }, legend));
}

function show(model) {
  const views = [
    model.sides && ["Translate", translation],
    model.generates && ["Generate", generation],
    ...model.tasks.map((task) => [task.name, () => prediction(model, task)]),
    model.attends && ["Attention", attention],
    model.history.length && ["Training", curves],
  ].filter(Boolean);
  const buttons = views.map(([title, make]) => {
    let view; // made once, so that it keeps what was typed
    const onclick = (event) => attempt(() => {
      for (const button of buttons) button.setAttribute("aria-current", button === event.target);
      byId("view").replaceChildren((view ??= make(model)));
    });
    return element("button", { onclick }, title);
  });
  byId("facts").textContent = `${(model.parameters / 1e6).toFixed(1)} million parameters, width ${model.width}`;
  byId("views").replaceChildren(...buttons);
  byId("view").replaceChildren("This model gives vectors, at /v1/embeddings.");
  buttons[0]?.click();
}

async function start() {
  try {
    const models = await answer("page/models");
    byId("model").replaceChildren(...options(models.map((model) => model.name)));
    Object.assign(byId("model"), { hidden: false, onchange: (event) => show(models[event.target.selectedIndex]) });
    show(models[0]);
  } catch (error) {
    if (error.status !== 401) throw error;
    const field = element("input", { type: "password", autocomplete: "off" });
    byId("view").replaceChildren(form(labelled("API key", field), "Open", [], () => ((key = field.value), start())));
    if (key) throw new Error("That is not the server's key.");
  }
}

attempt(start);
