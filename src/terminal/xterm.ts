/**
 * Typed exports of the xterm.js packages. The bundler needs the paths of their ES modules, which have no types.
 *
 * @module
 */
import type * as Serialize from "@xterm/addon-serialize";
import * as serialize from "@xterm/addon-serialize/lib/addon-serialize.mjs";
import type * as Headless from "@xterm/headless";
import * as headless from "@xterm/headless/lib-headless/xterm-headless.mjs";

export const SerializeAddon: typeof Serialize.SerializeAddon = serialize.SerializeAddon;
export const Terminal: typeof Headless.Terminal = headless.Terminal;
export type Terminal = Headless.Terminal;
