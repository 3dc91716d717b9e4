"use strict";

const PER_SCREEN = 50; // Only these are in the document, which keeps thousands of values quick.
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const { header, rows, values } = data;

// Work is stored value by value, so two tabs of one page do not overwrite each other.
const prefix = `glyphmatch:${data.key}:`;
let isStored = true;
let isSaved = true;

function storage(use) {
  try {
    return use(localStorage);
  } catch {
    isStored = false;
    element("no-storage").hidden = false;
    return null;
  }
}

// `correction` is null until a person has typed or accepted the value.
const textOf = (value) => value.correction ?? value.text;
const isChecked = (value) => value.correction !== null;
const isDoubtful = (value) => value.doubtful;
const needsCheck = (value) => isDoubtful(value) && !isChecked(value);
const isValue = (cell) => typeof cell === "object";
const percent = (share) => `${Math.floor(share * 100 + 1e-6)}%`;

function recall() {
  for (const value of values) value.correction = storage((s) => s.getItem(prefix + value.number));
}

function correct(value, text) {
  const key = prefix + value.number;
  value.correction = text;
  isSaved = false;
  storage((s) => (text === null ? s.removeItem(key) : s.setItem(key, text)));
  showState(value);
  showProgress();
}

function describePlaces() {
  const places = ["line", "table", "row"].map((name) => header.indexOf(name));
  for (const row of rows) {
    const where = places.filter((at) => at >= 0 && Number.isInteger(row[at]));
    row.forEach((cell, column) => {
      if (!isValue(cell)) return;
      const value = values[cell.value];
      const parts = [data.sheets[value.sheet].name, ...where.map((at) => `${header[at]} ${row[at]}`)];
      if (header[column] !== "text") parts.push(header[column].replace(/^column_/, "column "));
      value.place = parts.join(", ");
    });
  }
}

values.forEach((value, number) => (value.number = number));
const order = [...values].sort((a, b) => b.doubtful - a.doubtful || a.confidence - b.confidence);
let current = -1;
let first = -1;
let items = new Map();

function showScreen(start) {
  first = start;
  items = new Map();
  order.slice(start, start + PER_SCREEN).forEach((value, offset) => {
    const item = element("value").content.firstElementChild.cloneNode(true);
    const input = item.querySelector("input");
    item.querySelector("img").src = value.crop;
    item.querySelector(".place").textContent = value.place;
    input.value = textOf(value);
    input.ariaLabel = value.place;
    input.addEventListener("focus", () => choose(start + offset));
    input.addEventListener("input", () => correct(value, input.value));
    item.addEventListener("click", () => input.focus());
    items.set(value, item);
    showState(value);
  });
  element("values").replaceChildren(...items.values());
  element("range").textContent = `${start + 1} to ${start + items.size} of ${order.length}`;
  element("previous").disabled = start === 0;
  element("next").disabled = start + PER_SCREEN >= order.length;
}

function showState(value) {
  const item = items.get(value);
  item.classList.toggle("doubtful", isDoubtful(value));
  item.classList.toggle("checked", isChecked(value));
  let state = percent(value.confidence) + (isDoubtful(value) ? " doubtful" : "");
  if (isChecked(value)) state = textOf(value) === value.text ? "checked" : `was “${value.text}”`;
  item.querySelector(".state").textContent = state;
}

function showProgress() {
  const count = (test) => values.filter(test).length.toLocaleString("en");
  element("progress").textContent =
    `Values: ${count(() => true)}. Doubtful ones left to check: ${count(needsCheck)} ` +
    `of ${count(isDoubtful)}. Corrected: ${count((value) => textOf(value) !== value.text)}.`;
}

function create(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showEvidence(value) {
  const sheet = data.sheets[value.sheet];
  const [width, height] = sheet.size;
  const [left, top, right, bottom] = value.box;
  element("place").textContent = value.place;
  element("sheet").firstElementChild.src = sheet.picture ?? value.crop;
  Object.assign(element("mark").style, {
    left: `${(100 * left) / width}%`,
    top: `${(100 * top) / height}%`,
    width: `${(100 * (right - left)) / width}%`,
    height: `${(100 * (bottom - top)) / height}%`,
  });
  const cards = value.characters.map((character) => {
    const others = character.others.filter(([, share]) => share > 0);
    const shares = others.map(([label, share]) => `, or ${label} (${percent(share)})`).join("");
    const examples = character.examples.map((number) => {
      const [src, label] = data.examples[number];
      const image = create("img", { src, alt: `Stored example ${number}` });
      return create("figure", {}, image, create("figcaption", {}, label));
    });
    const answer = create("b", {}, character.label);
    const title = create("p", {}, answer, ` ${percent(character.confidence)}${shares}`);
    return create("div", {}, title, ...examples);
  });
  element("characters").replaceChildren(...cards);
}

function choose(position) {
  items.get(order[current])?.classList.remove("current");
  current = position;
  items.get(order[current]).classList.add("current");
  storage((s) => s.setItem(`${prefix}position`, position));
  showEvidence(order[current]);
}

function moveTo(position) {
  if (!order.length) return;
  position = Math.min(Math.max(position, 0), order.length - 1);
  const start = position - (position % PER_SCREEN);
  if (start !== first) showScreen(start);
  const item = items.get(order[position]);
  choose(position);
  item.querySelector("input").focus({ preventScroll: true });
  item.querySelector("input").select();
  item.scrollIntoView({ block: "nearest" });
}

// The same rule as in glyphmatch's own CSV: text that a spreadsheet would run gets an apostrophe.
function csvCell(cell) {
  let text = String(cell);
  const isNumber = /^[-+]\d+([.,]\d+)?$/.test(text);
  if (text.length > 1 && /^\s*[=+\-@]/.test(text) && !isNumber) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function correctedRow(row) {
  const exact = Object.create(null);
  const settled = new Set();
  const cells = row.map((cell, column) => {
    if (!isValue(cell)) return cell;
    const value = values[cell.value];
    const text = textOf(value).trim();
    exact[header[column] + (needsCheck(value) ? data.unchecked : "")] = text;
    if (isChecked(value)) settled.add(header[column]);
    return text;
  });
  const last = header.length - 1;
  if (header[last] === "confidence" && settled.size) cells[last] = 1;
  if (header[last] === "check") {
    cells[last] = cells[last].split(", ").filter((name) => !settled.has(name)).join(", ");
  }
  return [...cells, JSON.stringify(exact)];
}

function save() {
  const table = [[...header, data.exactColumn], ...rows.map(correctedRow)];
  const text = table.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
  // Without the byte-order mark, Excel reads UTF-8 as another encoding.
  const file = new Blob(["\ufeff", text], { type: "text/csv" });
  create("a", { href: URL.createObjectURL(file), download: "corrected.csv" }).click();
  isSaved = true;
}

const KEYS = {
  Enter(value) {
    correct(value, textOf(value));
    moveTo(current + 1);
  },
  Escape(value) {
    correct(value, null);
    items.get(value).querySelector("input").value = value.text;
    moveTo(current);
  },
  ArrowDown: () => moveTo(current + 1),
  ArrowUp: () => moveTo(current - 1),
  PageDown: () => moveTo(first + PER_SCREEN),
  PageUp: () => moveTo(first - PER_SCREEN),
};

document.addEventListener("keydown", (event) => {
  const isForValue = order.length && !event.isComposing && !event.target.closest("button, summary");
  if ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s") save();
  else if (isForValue && Object.hasOwn(KEYS, event.key)) KEYS[event.key](order[current]);
  else return;
  event.preventDefault();
});
element("save").addEventListener("click", save);
element("next").addEventListener("click", KEYS.PageDown);
element("previous").addEventListener("click", KEYS.PageUp);
window.addEventListener("beforeunload", (event) => {
  if (!isStored && !isSaved) event.preventDefault();
});
window.addEventListener("storage", (event) => {
  if (!event.key?.startsWith(prefix) || event.key.endsWith("position")) return;
  recall();
  showProgress();
  showScreen(first);
});

recall();
describePlaces();
showProgress();
moveTo(Number(storage((s) => s.getItem(`${prefix}position`))));
