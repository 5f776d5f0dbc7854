import type { RowGrid } from "./row_grid.ts";

/** The private modes that select the alternate screen. */
const ALTERNATE_SCREEN_MODES = [47, 1047, 1049];

/** Applies the private modes in `parameters` that affect the text. */
export function setPrivateModes(grid: RowGrid, parameters: number[], isSet: boolean): void {
  for (const mode of parameters) {
    if (mode === 7) grid.wrapsLines = isSet;
    else if (ALTERNATE_SCREEN_MODES.includes(mode) && isSet !== grid.isAlternate) grid.switchScreen(isSet);
  }
}

/** Applies the ECMA-48 control sequence that ends in `final`, if it moves the cursor or edits the screen. */
export function applyControlSequence(grid: RowGrid, final: string, [first = 0, second = 0]: number[]): void {
  const count = first || 1, { row } = grid, column = Math.min(grid.column, grid.width - 1);
  const [top, bottom] = grid.region ?? [0, grid.height - 1];
  switch (final) {
    case "A":
    case "F":
      return grid.moveCursor(Math.max(row - count, row >= top ? top : 0), final === "A" ? column : 0);
    case "B":
    case "e":
    case "E":
      return grid.moveCursor(Math.min(row + count, row <= bottom ? bottom : Infinity), final === "E" ? 0 : column);
    case "C":
    case "a":
      return grid.moveCursor(row, column + count);
    case "D":
      return grid.moveCursor(row, column - count);
    case "G":
    case "`":
      return grid.moveCursor(row, count - 1);
    case "d":
      return grid.moveCursor(count - 1, column);
    case "H":
    case "f":
      return grid.moveCursor(count - 1, (second || 1) - 1, true);
    case "J":
      return eraseInDisplay(grid, first);
    case "K":
      return grid.eraseCells(row, first === 0 ? grid.column : 0, first === 1 ? column + 1 : Infinity);
    case "X":
      return grid.eraseCells(row, column, column + count);
    case "@":
    case "P":
      return grid.shiftCells(final === "@" ? count : -count);
    case "L":
    case "M":
      if (row >= top && row <= bottom) grid.scrollRows(row, final === "M" ? count : -count);
      return grid.moveCursor(row, 0);
    case "S":
    case "T":
      return grid.scrollRows(top, final === "S" ? count : -count, final === "S");
    case "h":
    case "l":
      if (first === 4) grid.insertsCharacters = final === "h";
      return;
    case "r": {
      const lastRow = Math.min(second || grid.height, grid.height) - 1;
      if (count - 1 >= lastRow) return;
      grid.region = count === 1 && lastRow === grid.height - 1 ? undefined : [count - 1, lastRow];
      return grid.moveCursor(0, 0);
    }
  }
}

function eraseInDisplay(grid: RowGrid, mode: number): void {
  const { row, column } = grid;
  // Some terminal types clear with "home, then erase below". A frame that starts on the first row moves up instead.
  if (mode === 2 || (mode === 0 && row === 0 && column === 0 && grid.isAddressed)) return grid.clearScreen();
  if (mode === 0) {
    for (let index = grid.rows.length - 1; index > row; index--) grid.eraseCells(index, 0, Infinity);
    grid.rows.length = Math.min(grid.rows.length, row + 1);
    grid.eraseCells(row, column, Infinity);
  } else if (mode === 1) {
    for (let index = 0; index <= row; index++) grid.eraseCells(index, 0, index < row ? Infinity : column + 1);
  }
}
