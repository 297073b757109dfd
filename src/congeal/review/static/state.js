// What the page knows, and what follows from it.

export const state = {
  place: { kind: "questions" }, // The sheet asked for: kind, and label, page, rows or passed.
  overview: null,
  sheet: { tiles: [], total: 0, page: 0, pages: 1 },
  selected: new Set(), // Rows, not positions, so that a sheet that changes cannot shift them.
  cursor: null,
  anchor: null,
};

export const positionOf = (row) => state.sheet.tiles.findIndex((tile) => tile.row === row);

export const selectedTiles = () => state.sheet.tiles.filter((tile) => state.selected.has(tile.row));

export const classNamed = (label) => state.overview.classes.find((entry) => entry.label === label);

export const shownClass = () => (state.place.kind === "class" ? classNamed(state.place.label) : undefined);

/** The class that is next most likely for the selected image, or for a group with no name. */
export function secondGuess() {
  const tiles = selectedTiles();
  const forGroup = !tiles.length && shownClass()?.unnamed;
  const entry = classNamed(tiles.length === 1 ? tiles[0].runnerUp : forGroup && state.sheet.runnerUp);
  return entry?.unnamed ? undefined : entry;
}

/** Every sheet, in the order of the list at the side. */
export function places() {
  const { pages, unknown, empty, classes } = state.overview;
  return [
    { kind: "questions" },
    ...(pages ? [{ kind: "text" }] : []),
    ...(unknown ? [{ kind: "unknown" }] : []),
    ...(empty ? [{ kind: "empty" }] : []),
    ...classes.map(({ label }) => ({ kind: "class", label })),
  ];
}

export const isShown = ({ kind, label }) => kind === state.place.kind && label === state.place.label;
