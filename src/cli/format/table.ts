import { escapeControlCharacters } from "../../text/escapes.ts";
import { applyAnsiStyle } from "../print.ts";

/** How a table is fitted to a narrow terminal, and how its cells are styled. */
export interface TableLayout<Column> {
  /** Columns that may be truncated, in order of preference. */
  truncatableColumns: Column[];
  /** Columns that are omitted, in this order, while the table does not fit after truncation. */
  optionalColumns: Column[];
  /** Returns the SGR parameters for a body cell, or "" for none. */
  getStyle?(column: Column, rowIndex: number): string;
}

const COLUMN_GAP = 2;

const PRINTABLE_ASCII = /^[ -~]*$/;

/** A column is never truncated below this width. */
const MIN_COLUMN_WIDTH = 12;

/** The width limit of every column but the last, so that one long value does not pad all rows. */
const MAX_PADDED_WIDTH = 40;

/** Returns the number of terminal cells that `text` occupies. */
function getDisplayWidth(text: string): number {
  if (PRINTABLE_ASCII.test(text)) return text.length;
  const wideCharacters = /[\p{sc=Han}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]/gu;
  return [...text.replace(/[\p{Mn}\p{Me}\p{Cf}]/gu, "").replace(wideCharacters, "..")].length;
}

/** Printable text, and the number of terminal cells that it occupies. */
interface Cell {
  text: string;
  width: number;
}

function createCell(value: string): Cell {
  if (PRINTABLE_ASCII.test(value)) return { text: value, width: value.length };
  const text = escapeControlCharacters(value);
  return { text, width: getDisplayWidth(text) };
}

function truncateCell(cell: Cell, maxWidth: number): Cell {
  if (cell.width <= maxWidth) return cell;
  let prefix = "", prefixWidth = 0;
  for (const char of cell.text) {
    if ((prefixWidth += getDisplayWidth(char)) >= maxWidth) break;
    prefix += char;
  }
  return createCell(`${prefix}…`);
}

/** Formats `rows` in aligned columns, with their keys as the header. If stdout is a terminal, it fits that width. */
export function formatTable<Column extends string>(
  rows: Record<Column, string>[],
  layout: TableLayout<NoInfer<Column>>,
): string {
  if (rows.length === 0) return "";
  const maxLineWidth = Deno.stdout.isTerminal() && Deno.consoleSize().columns || Infinity;
  let columns = (Object.keys(rows[0]) as Column[]).map((name) => {
    const cells = [name, ...rows.map((row) => row[name])].map(createCell);
    const width = cells.reduce((max, cell) => Math.max(max, cell.width), 0);
    const minWidth = layout.truncatableColumns.includes(name) ? Math.min(width, MIN_COLUMN_WIDTH) : width;
    return { name, cells, width, minWidth };
  });
  const getOverflow = (key: "width" | "minWidth"): number =>
    columns.reduce((sum, column) => sum + column[key] + COLUMN_GAP, -COLUMN_GAP) - maxLineWidth;
  for (const name of layout.optionalColumns) {
    if (getOverflow("minWidth") > 0) columns = columns.filter((column) => column.name !== name);
  }
  for (const column of columns.slice(0, -1)) column.width = Math.min(column.width, MAX_PADDED_WIDTH);
  for (const name of layout.truncatableColumns) {
    const column = columns.find((candidate) => candidate.name === name);
    if (column) column.width = Math.max(column.minWidth, column.width - Math.max(0, getOverflow("width")));
  }
  return columns[0].cells.map((_, lineIndex) =>
    columns.map(({ name, cells, width }, columnIndex) => {
      const cell = maxLineWidth === Infinity ? cells[lineIndex] : truncateCell(cells[lineIndex], width);
      const separator = columnIndex === columns.length - 1
        ? "\n"
        : " ".repeat(Math.max(0, width - cell.width) + COLUMN_GAP);
      return applyAnsiStyle(lineIndex === 0 ? "1" : layout.getStyle?.(name, lineIndex - 1) ?? "", cell.text) +
        separator;
    }).join("")
  ).join("");
}
