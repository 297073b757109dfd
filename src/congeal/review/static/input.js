// Keys and clicks. The label box keeps the focus, so that any script's input method works.

import { forget, join, select, selectAll, start, stepSheet, submit, turnPage, undo, visit } from "./actions.js";
import { byId, drawDesk } from "./draw.js";
import { positionOf, secondGuess, shownClass, state } from "./state.js";

const box = byId("label");

function give(label, action = submit) {
  box.value = "";
  action(label);
}

const giveSecondGuess = () => secondGuess() && give(secondGuess().label);
const joinPieces = () => give(box.value.trim(), join);
const ignore = () => (state.selected.size || shownClass()?.unnamed) && give(state.overview.ignored);

function move(step, how) {
  const position = state.cursor === null ? 0 : positionOf(state.cursor) + step;
  if (position >= 0) select(Math.min(position, state.sheet.tiles.length - 1), how);
}

/** Move to the tile on the next line, up or down, that is nearest across. */
function moveLine(step, how) {
  const tiles = byId("sheet").children;
  const start = positionOf(state.cursor);
  if (start < 0) return move(0);
  const boxOf = (position) => tiles[position].getBoundingClientRect();
  const across = (position) => Math.abs(boxOf(position).x - boxOf(start).x);
  const isApart = (first, second) => Math.abs(boxOf(first).y - boxOf(second).y) > boxOf(start).height / 2;
  let best = start;
  for (let position = start; tiles[position] && (best === start || !isApart(position, best)); position += step) {
    if (best === start ? isApart(position, start) : across(position) < across(best)) best = position;
  }
  select(best, how);
}

function clear() {
  if (!box.value) select(-1);
  box.value = "";
  drawDesk();
}

const ALWAYS = {
  "ArrowUp": () => moveLine(-1),
  "ArrowDown": () => moveLine(1),
  "Shift+ArrowUp": () => moveLine(-1, "range"),
  "Shift+ArrowDown": () => moveLine(1, "range"),
  "Alt+ArrowUp": () => stepSheet(-1),
  "Alt+ArrowDown": () => stepSheet(1),
  "PageUp": () => turnPage(-1),
  "PageDown": () => turnPage(1),
  "Ctrl+Enter": joinPieces,
  "Escape": clear,
};
// While the box holds text, these edit it instead.
const WHILE_EMPTY = {
  "ArrowLeft": () => move(-1),
  "ArrowRight": () => move(1),
  "Shift+ArrowLeft": () => move(-1, "range"),
  "Shift+ArrowRight": () => move(1, "range"),
  "Shift+Enter": giveSecondGuess,
  "Delete": ignore,
  "Shift+Delete": forget,
  "Ctrl+a": selectAll,
  "Ctrl+z": undo,
};

function chord({ key, code, ctrlKey, metaKey, altKey, shiftKey }) {
  // On a Greek or Cyrillic keyboard, shortcuts go by the place of the key.
  const name = /^[^ -~]$/.test(key) ? code.replace("Key", "") : key;
  const parts = [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", shiftKey && "Shift"];
  return [...parts.filter(Boolean), name.length === 1 ? name.toLowerCase() : name].join("+");
}

document.addEventListener("keydown", (event) => {
  if (!state.overview || event.isComposing) return;
  const action = ALWAYS[chord(event)] ?? (box.value ? undefined : WHILE_EMPTY[chord(event)]);
  if (action) {
    event.preventDefault();
    action();
  } else if (event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey) {
    box.focus();
  }
});

box.addEventListener("input", () => state.overview && drawDesk());
// A held key must not confirm a whole sheet unseen.
box.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  give(box.value.trim());
});

const CLICKS = {
  second: giveSecondGuess, join: joinPieces, ignore, forget, undo, earlier: ALWAYS.PageUp, later: ALWAYS.PageDown,
};
for (const [id, action] of Object.entries(CLICKS)) byId(id).addEventListener("click", () => action());
byId("classes").addEventListener("click", (event) => {
  const place = event.target.closest("button")?.place;
  if (place) visit(place);
});
document.addEventListener("click", (event) => event.target.closest("figcaption") || box.focus());

const positionUnder = (event) => positionOf(event.target.closest(".tile")?.row);
byId("sheet").addEventListener("mousedown", (event) => {
  const position = positionUnder(event);
  if (position < 0 || event.button) return;
  event.preventDefault();
  select(position, event.shiftKey ? "range" : event.ctrlKey || event.metaKey ? "also" : "only");
});
byId("sheet").addEventListener("mouseover", (event) => {
  const position = positionUnder(event);
  const isDrag = event.buttons === 1 && !event.ctrlKey && !event.metaKey;
  if (isDrag && position >= 0 && position !== positionOf(state.cursor)) select(position, "range");
});

start();
