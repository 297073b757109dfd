// What the user can do. Each action fixes its target and moves on at once, before the server
// replies, so that a quick typist's next label goes to the image that was next on the screen.

import { byId, counted, drawAll, drawCloseUp, drawSelection, say } from "./draw.js";
import { inTurn, request } from "./server.js";
import { classNamed, isShown, places, positionOf, selectedTiles, shownClass, state } from "./state.js";

const history = []; // Where each change was made, for undo to return to.
let sitting;

const report = (error) => say(error.message, true);
const here = () => ({ place: state.place, rows: [...state.selected] });

export function start() {
  inTurn(async () => {
    const view = await request("view", { kind: "empty" });
    ({ sitting, overview: state.overview } = view);
    const group = view.overview.classes.find((entry) => entry.unnamed);
    say(`Each correction is saved at once, and updates ${view.overview.files}.`);
    visit(group ? { kind: "class", label: group.label } : { kind: "questions" });
  }, report);
}

/** Show a sheet, with these rows selected. */
export function visit(place, rows = []) {
  state.place = { ...place };
  state.sheet = { ...state.sheet, tiles: [], runnerUp: undefined };
  choose(rows);
  byId("sheet").scrollTop = 0;
  refresh();
}

function refresh() {
  const { place } = state;
  inTurn(async () => {
    if (place !== state.place) return;
    const { overview, sheet } = await request("view", place);
    state.overview = overview;
    if (place !== state.place) return;
    if (!sheet.total && place.kind !== "questions") return visit({ kind: "questions" });
    state.sheet = sheet;
    const rows = sheet.tiles.map((tile) => tile.row);
    const kept = rows.filter((row) => state.selected.has(row));
    // A round of questions stays in place until it is finished, though the answers reorder the rest.
    const isNewRound = place.kind === "questions" && !place.rows;
    if (isNewRound) place.rows = rows;
    if (isNewRound || kept.length < state.selected.size) choose(isNewRound ? rows.slice(0, 1) : kept);
    drawAll();
    showCloseUp();
  }, report);
}

function showCloseUp() {
  const wanted = () => state.cursor ?? shownClass()?.row;
  const row = wanted();
  inTurn(async () => {
    if (row === wanted()) drawCloseUp(row === undefined ? null : await request("close-up", { row }));
  }, report);
}

function choose(rows) {
  state.selected = new Set(rows);
  state.anchor = state.cursor = rows[0] ?? null;
}

/** Select the tile at a position: "only" it, "also" it, or the "range" up to it. */
export function select(position, how = "only") {
  const rows = state.sheet.tiles.map((tile) => tile.row);
  const row = rows[position];
  if (how === "range" && state.anchor !== null) {
    const ends = [positionOf(state.anchor), position];
    state.selected = new Set(rows.slice(Math.min(...ends), Math.max(...ends) + 1));
    state.cursor = row;
  } else if (how === "also") {
    if (!state.selected.delete(row)) state.selected.add(row);
    state.anchor = state.cursor = row;
  } else {
    choose(row === undefined ? [] : [row]);
  }
  drawSelection();
  showCloseUp();
}

export function selectAll() {
  choose(state.sheet.tiles.map((tile) => tile.row));
  drawSelection();
  showCloseUp();
}

export function stepSheet(step) {
  const all = places();
  visit(all.at((all.findIndex(isShown) + step) % all.length));
}

export function turnPage(step) {
  const page = state.sheet.page + step;
  if (page >= 0 && page < state.sheet.pages) visit({ ...state.place, page });
}

/** Give the label to the selection or, with none, to the class. No label confirms, or skips. */
export function submit(label) {
  const tiles = selectedTiles();
  const entry = shownClass();
  if (tiles.length) answer(tiles, label);
  else if (entry && !state.selected.size) rename(entry, label);
  else if (label) say("Select the images to label first.", true);
}

function answer(tiles, label) {
  const rows = tiles.map((tile) => tile.row);
  const done = label ? `Labelled ${counted(rows.length, "image")} “${label}”.` : `Confirmed ${counted(rows.length, "image")}.`;
  edit({ action: "answer", rows, labels: tiles.map((tile) => label || tile.label) }, done);
  const later = state.sheet.tiles.slice(positionOf(rows.at(-1)) + 1);
  const isRound = state.place.kind === "questions";
  const next = later.find((tile) => !isRound || ["doubtful", "unknown"].includes(tile.status));
  if (isRound && !next) return visit({ kind: "questions", passed: [...(state.place.passed ?? []), ...state.place.rows] });
  // A group with no name still needs one, so there the next label must not go to a single image.
  select(shownClass()?.unnamed ? -1 : positionOf(next?.row));
  refresh();
}

function rename(entry, label) {
  if (label) {
    const isMerge = label !== entry.label && classNamed(label);
    const done = `${isMerge ? "Added" : "Named"} ${counted(entry.count, "image")} ${isMerge ? "to " : ""}“${label}”.`;
    edit({ action: "rename", old: entry.label, label }, done);
  }
  if (!entry.unnamed) return label ? visit({ kind: "class", label }) : stepSheet(1);
  const { classes } = state.overview;
  const next = classes.slice(classes.indexOf(entry) + 1).find((other) => other.unnamed);
  visit(next ? { kind: "class", label: next.label } : { kind: "questions" });
}

/** Read the selected pieces of a broken glyph as one. */
export function join(label) {
  const rows = selectedTiles().map((tile) => tile.row);
  edit({ action: "join", rows, label }, `Joined ${counted(rows.length, "piece")} as “${label}”.`);
  select(positionOf(rows.at(-1) + 1));
  refresh();
}

export function forget() {
  const rows = selectedTiles().filter((tile) => tile.status === "answered").map((tile) => tile.row);
  if (!rows.length) return;
  edit({ action: "forget", rows }, `Forgot ${counted(rows.length, "answer")}.`);
  refresh();
}

function edit(query, done) {
  const before = here();
  inTurn(async () => {
    const { isChange, others } = await request("edit", { sitting, ...query });
    if (isChange) history.push(before);
    const effect = others && query.action !== "rename" ? ` ${counted(others, "other label")} changed.` : "";
    say(`${done}${effect} Saved.`);
  }, (error) => {
    visit(before.place, before.rows);
    report(error);
  });
}

export function undo() {
  inTurn(async () => {
    const { isChange } = await request("edit", { sitting, action: "undo" });
    const { place, rows } = history.pop() ?? here();
    say(isChange ? "Undone. Saved." : "There is nothing to undo.");
    visit(place, rows);
  }, report);
}
