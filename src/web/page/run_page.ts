import type { Identity } from "../../model/wire.ts";
import { RegistryClient, type RegistryOptions } from "../../client/registry_client.ts";
import { createElement, createStyleSheet, setChildren } from "../dom.ts";
import { getRunTitle, STATUS_NAMES } from "../labels.ts";
import type { LineLinks } from "../log/log_view.ts";
import type { RunViewApi } from "../run/run_view_api.ts";
import { RunView } from "../run/run_view.ts";
import runPageCss from "./run_page.css" with { type: "text" };

const STYLE_SHEET = createStyleSheet(runPageCss);

const STATUS_SYMBOLS = { running: "●", paused: "‖", done: "✓", error: "✗", stopped: "■", lost: "?" };

/** Returns the relative URL of the page for run `id`. */
export function getRunPageUrl(id: string): string {
  return `#${new URLSearchParams({ run: id })}`;
}

/** Returns the links to the lines of run `id`, which have a parameter such as `line=120` or `line=120-135`. */
function createLineLinks(id: string): LineLinks {
  const parameter = new URLSearchParams(location.hash.slice(1)).get("line") ?? "";
  const numbers = /^\d{1,15}(-\d{1,15})?$/.test(parameter) ? parameter.split("-").map(Number) : undefined;
  return {
    initialSelection: numbers && { first: Math.max(1, Math.min(...numbers)), last: Math.max(1, ...numbers) },
    getUrl: (selection) =>
      getRunPageUrl(id) + (selection ? `&line=${[...new Set([selection.first, selection.last])].join("-")}` : ""),
  };
}

/**
 * Renders run `session` in `main`, and its status in `document.title`, until `signal` aborts.
 *
 * @throws {RegistryError} If a request fails with a non-retryable error.
 */
export async function showRunPage(
  main: HTMLElement,
  { session, address, identity }: { session: string; address: RegistryOptions; identity: Identity },
  signal: AbortSignal,
): Promise<void> {
  const client = new RegistryClient(address);
  const api: RunViewApi = {
    session,
    address,
    text: client.text,
    lineLinks: createLineLinks(session),
    ...identity.input && { sendInput: (request) => client.sendInput(session, request) },
    fetchLog: () => client.openLog(session),
    ...!identity.session && { getRunUrl: getRunPageUrl },
    ...identity.access === "write" && {
      stopRun: (attempt) => client.stopSession(session, undefined, { attempt }),
      createShareLink: (ttlMs) => client.shareSession(session, ttlMs),
    },
  };
  const host = createElement("div.run-page");
  if (!document.adoptedStyleSheets.includes(STYLE_SHEET)) document.adoptedStyleSheets.push(STYLE_SHEET);
  setChildren(main, host);
  let statusTitle = "runwatch";
  for await (const update of new RunView(host.attachShadow({ mode: "open" }), api, "page", signal).watchRun()) {
    if (update.type === "status" && update.session === session) {
      const { status, run } = update;
      const label = run.activity?.state === "waiting"
        ? "◆ Waiting"
        : `${STATUS_SYMBOLS[status]} ${STATUS_NAMES[status]}`;
      document.title = statusTitle = `${label} · ${getRunTitle(run)}`;
    } else if (update.type === "connection") {
      document.title = update.connected ? statusTitle : `Reconnecting · ${statusTitle}`;
    }
  }
}
