/**
 * Defines `<run-watch>` in a browser, and does nothing on a server.
 *
 * @module
 */
/// <reference lib="dom" />
import type { Update } from "./mod.js";

type UpdateEvent<Type extends Update["type"]> = CustomEvent<Extract<Update, { type: Type }>>;

/** The events of `<run-watch>`. They bubble, also out of shadow trees. */
export interface RunWatchEventMap {
  "run-status": UpdateEvent<"status">;
  "run-end": UpdateEvent<"status">;
  "run-output": UpdateEvent<"output">;
  "run-step": UpdateEvent<"step">;
  "run-gap": UpdateEvent<"gap">;
  "run-event": UpdateEvent<"event">;
  "run-connection": UpdateEvent<"connection">;
  "run-error": CustomEvent<{ session: string; status: number | undefined; message: string }>;
}

/** Shows a run that it reads through a relay. */
export interface RunWatchElement extends HTMLElement {
  /** The URL under which the server has mounted `createRelay`. */
  relay: string;
  /** The announced session id. While it is empty, the element renders nothing. */
  session: string;
  /** Additional headers for relay requests. */
  headers: Record<string, string> | undefined;
}

/** The JSX attributes of `<run-watch>`. React attaches a listener for each `onrun-…` attribute. */
export type RunWatchAttributes =
  & Partial<Pick<RunWatchElement, "relay" | "session" | "headers">>
  & {
    readonly?: boolean;
    ref?: { current: RunWatchElement | null } | ((element: RunWatchElement | null) => void) | null;
  }
  & { [Name in keyof RunWatchEventMap as `on${Name}`]?: (event: RunWatchEventMap[Name]) => void };

/** The framework's attributes of any element, which are read from `div` because the framework may not be installed. */
type CommonAttributes<Elements> = Elements extends { div: infer Attributes } ? Omit<Attributes, "ref"> : unknown;

declare global {
  interface HTMLElementTagNameMap {
    "run-watch": RunWatchElement;
  }
  interface GlobalEventHandlersEventMap extends RunWatchEventMap {}
  namespace JSX {
    interface IntrinsicElements {
      "run-watch": RunWatchAttributes & CommonAttributes<this>;
    }
  }
}

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "run-watch": RunWatchAttributes & CommonAttributes<this>;
    }
  }
}
