// Draws the state. Labels and file names only ever become text nodes.

import { classNamed, isShown, places, secondGuess, selectedTiles, shownClass, state } from "./state.js";

export const byId = (id) => document.getElementById(id);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const number = (count) => count.toLocaleString("en");
const VERDICTS = { answered: "✓", accepted: "settled" };
const TITLES = { questions: "Questions", text: "Text", unknown: "Unknown", empty: "Blank or unreadable" };

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const text = (label) => make("bdi", {}, label);
const picture = (src) => make("img", { src, alt: "" });

export function say(message, isError = false) {
  Object.assign(byId("message"), { textContent: message, className: isError ? "error" : "" });
}

export function drawAll() {
  drawCounts();
  drawList();
  drawSheet();
  drawSelection();
}

function drawCounts() {
  const { folder, total, unnamed, doubtful, unknown, empty, answered, canUndo } = state.overview;
  const settled = total - unnamed - doubtful - unknown - empty;
  for (const [name, count] of Object.entries({ settled, doubtful, unknown })) {
    byId("bar").querySelector(`.${name}`).style.width = `${(100 * count) / total}%`;
  }
  const parts = Object.entries({ unnamed, doubtful, unknown, answered }).filter(([, count]) => count);
  byId("counts").textContent = [counted(total, "image"), ...parts.map(([name, count]) => `${number(count)} ${name}`)].join(" · ");
  byId("folder").textContent = folder;
  byId("undo").disabled = !canUndo;
  document.title = `${folder} · congeal review`;
}

function drawList() {
  const { classes, total, doubtful, unknown, empty } = state.overview;
  const sizes = { questions: doubtful + unknown, text: total, unknown, empty };
  const entries = new Map(classes.map((entry) => [entry.label, entry]));
  const unnamed = classes.filter((entry) => entry.unnamed).length;
  const items = [];
  let section = "";
  for (const place of places()) {
    const entry = entries.get(place.label);
    const className = entry ? (entry.unnamed ? "unnamed" : "named") : "";
    if (className !== section) {
      items.push(make("h3", {}, entry.unnamed ? `To name · ${unnamed}` : `Classes · ${classes.length - unnamed}`));
      section = className;
    }
    items.push(make(
      "button",
      { className, place, tabIndex: -1, ariaCurrent: isShown(place) },
      entry && picture(entry.picture),
      text(entry ? entry.label : TITLES[place.kind]),
      entry?.doubtful && make("span", { className: "badge", title: "Doubtful" }, `${number(entry.doubtful)}?`),
      make("span", { className: "count" }, number(entry ? entry.count : sizes[place.kind])),
    ));
  }
  byId("classes").replaceChildren(...items);
  items.find((item) => item.ariaCurrent === "true")?.scrollIntoView({ block: "nearest" });
}

function drawSheet() {
  const { tiles, total, page, pages } = state.sheet;
  const { kind } = state.place;
  byId("sheet").className = { class: "plain", text: "text" }[kind] ?? "captioned";
  const items = document.createDocumentFragment();
  for (const tile of tiles) {
    const { row, label, status, problem, gap = "" } = tile;
    const properties = { className: `tile ${status}`, role: "option", id: `row-${row}`, row, title: problem || `${label}: ${status}` };
    const caption = byId("sheet").className === "captioned" && make("p", {}, text(label), make("span", {}, VERDICTS[status] ?? status));
    items.append(gap, make("span", properties, tile.picture ? picture(tile.picture) : label, caption));
  }
  byId("sheet").replaceChildren(items);
  byId("sheet-note").textContent = !total ? "" : {
    questions: "The most helpful first: each answer also settles images like it.",
    text: "Doubtful glyphs are orange. Those with no label are shown as they look.",
    unknown: `${counted(total, "image")} unlike any example, with the nearest class.`,
    empty: `${counted(total, "image")} in which no glyph could be found.`,
    class: `${counted(total, "image")}, the least certain first.`,
  }[kind];
  byId("pager").hidden = pages < 2;
  byId("page").textContent = `${page + 1} of ${number(pages)}`;
  byId("earlier").disabled = page === 0;
  byId("later").disabled = page === pages - 1;
}

export function drawSelection() {
  for (const tile of byId("sheet").children) {
    if (tile.ariaSelected !== `${state.selected.has(tile.row)}`) tile.ariaSelected = state.selected.has(tile.row);
  }
  byId(`row-${state.cursor}`)?.scrollIntoView({ block: "nearest" });
  byId("label").setAttribute("aria-activedescendant", `row-${state.cursor}`);
  drawDesk();
}

export function drawDesk() {
  const tiles = selectedTiles();
  const entry = shownClass();
  const second = secondGuess();
  const isTyped = byId("label").value.trim() !== "";
  const [prompt, advice, ifEmpty, ifTyped] = wording(tiles, entry);
  byId("prompt").replaceChildren(...prompt);
  byId("advice").textContent = advice;
  byId("label").placeholder = tiles.length ? "Label" : entry ? "Name" : "";
  byId("submit").textContent = (isTyped ? ifTyped : ifEmpty) ?? "Label";
  byId("submit").className = isTyped || tiles.length ? "primary" : "";
  byId("form").className = state.sheet.total && !(tiles.length === 1 && tiles[0].problem) ? "" : "finished";
  byId("submit").disabled = !(isTyped ? ifTyped : ifEmpty);
  byId("join").hidden = state.place.kind !== "text" || tiles.length < 2;
  byId("join").disabled = !isTyped;
  byId("second").hidden = !second;
  if (second) byId("second").replaceChildren(picture(second.picture), "It is", text(second.label));
  const isAnswered = tiles.some((tile) => tile.status === "answered");
  byId("forget").hidden = !isAnswered;
  byId("ignore").hidden = isAnswered || !(tiles.length || entry?.unnamed);
}

/** The question, some advice, and what Enter does with and without a typed label. */
function wording(tiles, entry) {
  if (tiles.length) {
    const [{ label, status, problem }] = tiles;
    if (tiles.length === 1 && problem) return [["This file cannot be read"], problem];
    const subject = tiles.length === 1 ? "this" : `these ${number(tiles.length)}`;
    const verb = tiles.length === 1 ? "is" : "are";
    if (tiles.some((tile) => !tile.label || classNamed(tile.label)?.unnamed)) return [[`What ${verb} ${subject}?`], "Type a label and press Enter.", undefined, "Label"];
    if (tiles.some((tile) => tile.label !== label)) {
      return [[`${counted(tiles.length, "image")} selected`], "Enter confirms each. Or type one label for all.", "Confirm", "Relabel"];
    }
    const advice = status === "unknown" ? "Probably not: type its label, which may be a new one." : "Enter confirms. Or type the right label.";
    return [[`${tiles.length === 1 ? "Is" : "Are"} ${subject} `, text(label), " ?"], advice, "Confirm", "Relabel"];
  }
  if (entry?.unnamed) {
    const prompt = entry.count === 1 ? "What is this?" : `What are these ${number(entry.count)}?`;
    return [[prompt], "Type a name and press Enter. Groups may share one.", "Skip", "Name"];
  }
  if (entry) return [["Class ", text(entry.label)], "Select images to relabel them, or rename the whole class.", "Next", "Rename all"];
  if (state.sheet.total) return [[TITLES[state.place.kind]], `Select ${state.place.kind === "text" ? "a letter to see it on the page and correct it" : "images to label them"}.`];
  return [["No questions left"], `Look over the classes, or stop with Ctrl+C in the terminal. Everything is in ${state.overview.files}.`];
}

export function drawCloseUp(closeUp) {
  byId("close-up").hidden = !closeUp;
  if (!closeUp) return;
  const [before, own, after] = closeUp.reading ?? [];
  byId("picture").src = closeUp.picture;
  byId("reading").replaceChildren(...(own ? [before, make("mark", {}, own), after] : []));
  Object.assign(byId("source"), { textContent: closeUp.source, title: closeUp.source });
}
