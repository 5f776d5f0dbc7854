/**
 * Adds OSC 8 hyperlinks to the output of xterm.js's serialize add-on, which omits them. No public API exposes a cell's
 * link, so this reads the terminal's internals. `tests/terminal/restore_test.ts` fails if they change.
 *
 * @module
 */
import type { IBuffer, IBufferCell, IBufferLine } from "@xterm/headless";
import type { Terminal } from "./xterm.ts";

interface InternalTerminal {
  _core: { _oscLinkService: { getLinkData(linkId: number): { uri: string; id?: string } | undefined } };
}

interface InternalCell extends IBufferCell {
  extended: { urlId: number; clone(): InternalCell["extended"] };
  hasExtendedAttrs(): number;
}

/** Ends the current hyperlink. */
export const CLOSE_HYPERLINK = "\x1b]8;;\x1b\\";

function getLinkId(cell: IBufferCell | undefined): number {
  const internalCell = cell as InternalCell | undefined;
  return internalCell?.hasExtendedAttrs() && internalCell.getChars() ? internalCell.extended.urlId : 0;
}

/** Returns an object that inherits from `target`, with `overrides` as its own properties. */
function createView<T extends object>(target: T, overrides: object): T {
  return Object.create(target, Object.getOwnPropertyDescriptors(overrides));
}

function createLineView(terminal: Terminal, line: IBufferLine): IBufferLine {
  const findLinkId = (column: number): number => {
    const cell = line.getCell(column);
    return cell?.getWidth() === 0 ? findLinkId(column - 1) : getLinkId(cell);
  };
  const getCell = (column: number, reusedCell?: IBufferCell): IBufferCell | undefined => {
    const cell = line.getCell(column, reusedCell), linkId = getLinkId(cell);
    const link = linkId && (terminal as unknown as InternalTerminal)._core._oscLinkService.getLinkData(linkId);
    if (!link) return cell;
    const linkedCell = line.getCell(column) as InternalCell;
    const prefix = findLinkId(column - 1) === linkId
      ? ""
      : `\x1b]8;${link.id ? `id=${link.id}` : ""};${link.uri}\x1b\\`;
    const suffix = findLinkId(column + linkedCell.getWidth()) === linkId ? "" : CLOSE_HYPERLINK;
    // With its link, the cell would report the underline with which xterm.js displays links.
    const extended = Object.assign(linkedCell.extended.clone(), { urlId: 0 });
    return createView(linkedCell, { extended, getChars: () => prefix + linkedCell.getChars() + suffix });
  };
  return createView(line, { getCell });
}

/** Returns a view of `terminal` for the add-on, in which the characters at the ends of a link include its escapes. */
export function createHyperlinkView(terminal: Terminal): Terminal {
  const createBufferView = (buffer: IBuffer): IBuffer => {
    const getLine = (row: number): IBufferLine | undefined => {
      const line = buffer.getLine(row);
      return line && createLineView(terminal, line);
    };
    return createView(buffer, { getLine });
  };
  const { normal, alternate, active } = terminal.buffer;
  return createView(terminal, {
    buffer: { normal: createBufferView(normal), alternate: createBufferView(alternate), active },
  });
}
