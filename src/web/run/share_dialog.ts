import { getErrorMessage } from "../../model/errors.ts";
import type { CredentialReply } from "../../model/wire.ts";
import { copyText, createElement } from "../dom.ts";
import { formatDate } from "../labels.ts";
import { openDialog } from "./dialogs.ts";

const HOUR_MS = 3_600_000;
const TTL_OPTIONS: [string, number][] = [["1 hour", HOUR_MS], ["24 hours", 24 * HOUR_MS], ["7 days", 168 * HOUR_MS]];

/** The difference between the browser's clock and the registry's that is not reported as a shortened lifetime. */
const CLOCK_TOLERANCE_MS = 300_000;

/** Opens a dialog that selects a TTL, calls `requestShareLink` with it and displays the URL for copying. */
export function openShareDialog(
  parent: ParentNode,
  requestShareLink: (ttlMs: number) => Promise<CredentialReply>,
): void {
  const options = TTL_OPTIONS.map(([name, ttlMs], index) =>
    createElement("option", { value: String(ttlMs), selected: index === 1 }, name)
  );
  const ttlSelect = createElement("select", {}, ...options);
  const field = createElement("label.field", {}, "Expires after", ttlSelect);
  const statusMessage = createElement(
    "p",
    { role: "status" },
    "Anyone with the link can read this run's output, and do nothing else.",
  );
  const actionButton = createElement("button.primary", { type: "button", onclick: createShareLink }, "Create link");
  const closeButton = createElement("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const dialog = openDialog(
    parent,
    "Share this run",
    statusMessage,
    field,
    createElement("div.choices", {}, closeButton, actionButton),
  );

  async function createShareLink(): Promise<void> {
    actionButton.disabled = true;
    try {
      const [ttlName, ttlMs] = TTL_OPTIONS[ttlSelect.selectedIndex];
      const { url = "", expiresAt } = await requestShareLink(ttlMs);
      const link = createElement("input.link", { readOnly: true, value: url, ariaLabel: "Share link" });
      field.replaceWith(link);
      link.select();
      statusMessage.textContent = `Anyone with this link can read this run's output until ${formatDate(expiresAt)}.`;
      if (Date.parse(expiresAt) < Date.now() + ttlMs - CLOCK_TOLERANCE_MS) {
        const warning = `That is less than ${ttlName}, because the token that you signed in with expires then. ` +
          `For a longer link, run "runwatch share" on the registry's machine.`;
        statusMessage.after(createElement("p.connection", { role: "alert" }, warning));
      }
      actionButton.textContent = "Copy link";
      actionButton.onclick = () => actionButton.textContent = copyText(url) ? "Copied" : "Copy it manually";
    } catch (error) {
      statusMessage.textContent = `Cannot create the share link: ${getErrorMessage(error)}`;
    }
    actionButton.disabled = false;
  }
}
