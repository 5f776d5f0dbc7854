/**
 * Browser notifications for runs that wait for input or end. The setting applies to all tabs, of which one at a time
 * holds a lock and reads the org's feed, whichever view it displays and also while it is hidden.
 *
 * @module
 */
import { RunEventTracker } from "../../model/run_event_tracker.ts";
import type { RunEvent } from "../../model/run_event.ts";
import type { RunReport } from "../../model/run_report.ts";
import { createChildController } from "../../client/child_controller.ts";
import { subscribeOrgEvents } from "../../client/org_events.ts";
import { RegistryClient, type RegistryOptions } from "../../client/registry_client.ts";
import { retryRequest } from "../../client/retry.ts";
import { toRunInfo } from "../../client/run_info.ts";
import { createElement, setText } from "../dom.ts";
import { formatOutcome, getRunTitle, STATUS_NAMES } from "../labels.ts";
import { getRunPageUrl } from "./run_page.ts";

const STORAGE_KEY = "runwatch.notifications";

/** The registry's limit on a page of a list. */
const MAX_LIST_LIMIT = 500;

function isEnabled(): boolean {
  return localStorage.getItem(STORAGE_KEY) !== null && globalThis.Notification?.permission === "granted";
}

/** Stores the setting. The browser dispatches `storage` only in the other tabs. */
function setEnabled(enabled: boolean): void {
  if (enabled) localStorage.setItem(STORAGE_KEY, "on");
  else localStorage.removeItem(STORAGE_KEY);
  dispatchEvent(new StorageEvent("storage", { key: STORAGE_KEY }));
}

/** Requests the permission. Returns the reason why notifications cannot be displayed, or "" if they can. */
async function requestPermission(): Promise<string> {
  if (!isSecureContext) return "browsers allow them only over HTTPS or on localhost";
  try {
    // Mobile browsers throw here. Without the permission, others display nothing.
    if (Notification.permission !== "granted") new Notification("");
  } catch {
    return "this browser does not let a page display them";
  }
  return await Notification.requestPermission() === "granted"
    ? ""
    : "allow them in the browser's settings for this site";
}

/** Creates the button that turns notifications on and off. It follows the other tabs until `signal` aborts. */
export function createNotificationToggle(signal: AbortSignal): HTMLElement {
  const notice = createElement("p.notice", { role: "alert", hidden: true });
  const button = createElement("button", {
    type: "button",
    title: "Notify when a run waits for input or ends",
    async onclick() {
      const shouldEnable = !isEnabled(), failureReason = shouldEnable ? await requestPermission() : "";
      notice.hidden = !failureReason;
      setText(notice, failureReason && `Cannot turn on notifications: ${failureReason}.`);
      setEnabled(shouldEnable && !failureReason);
    },
  });
  const renderSetting = (): void => {
    button.ariaPressed = String(isEnabled());
    setText(button, isEnabled() ? "Notifications on" : "Notifications off");
  };
  renderSetting();
  addEventListener("storage", renderSetting, { signal });
  return createElement("div.notifications", {}, button, notice);
}

/** Displays notifications for the runs of `org` whenever the setting is on, until `signal` aborts. */
export function startNotifications(address: RegistryOptions, org: string, signal: AbortSignal): void {
  let controller: AbortController | undefined;
  const applySetting = (): void => {
    if (!isEnabled()) {
      controller?.abort();
      controller = undefined;
    } else if (!controller) {
      const options = { signal: (controller = createChildController(signal)).signal };
      // The view reports a credential that is no longer valid.
      navigator.locks.request(`${STORAGE_KEY} ${org}`, options, () => notifyOfEvents(address, options.signal))
        .catch(() => {});
    }
  };
  applySetting();
  addEventListener("storage", applySetting, { signal });
}

async function notifyOfEvents(address: RegistryOptions, signal: AbortSignal): Promise<void> {
  const client = new RegistryClient(address, (sendRequest) => retryRequest(sendRequest, { signal }));
  /** The events of the first listing precede the subscription. */
  let isCaughtUp = false;
  const events = subscribeOrgEvents(client, {
    tracker: new RunEventTracker({}, Date.now()),
    toReport: (session) => session.run!,
    async listRuns(query) {
      const isLiveOnly = "liveOnly" in query, reports: RunReport[] = [];
      const filter = { all: true, ...isLiveOnly ? { status: "live", limit: MAX_LIST_LIMIT } : query };
      let after: string | undefined;
      do {
        const { sessions, next } = await client.listSessions({ ...filter, after }, { signal });
        reports.push(...sessions.map((session) => session.run!));
        after = next;
      } while (after && isLiveOnly);
      return reports;
    },
    onCaughtUp: () => isCaughtUp = true,
    signal,
  });
  for await (const event of events) {
    // A run that was deleted in the meantime needs no notification.
    if (isCaughtUp) showNotification(client, event).catch(() => {});
  }
}

/** The open notification of each waiting run, which is closed once its question has been answered. */
const questionNotifications = new Map<string, Notification>();

async function showNotification(client: RegistryClient, { type, id, at, status, activity }: RunEvent): Promise<void> {
  questionNotifications.get(id)?.close();
  questionNotifications.delete(id);
  if (type !== "waiting" && type !== "ended") return;
  const run = toRunInfo(await client.getSession(id)), isQuestion = type === "waiting";
  const notification = new Notification(`${isQuestion ? "Waiting" : STATUS_NAMES[status]} · ${getRunTitle(run)}`, {
    body: isQuestion ? activity?.prompt ?? "" : [formatOutcome(run), run.error].filter(Boolean).join(" · "),
    tag: `${id} ${at}`,
    icon: "icon.svg",
  });
  if (isQuestion) questionNotifications.set(id, notification);
  notification.onclick = () => {
    focus();
    location.hash = getRunPageUrl(id);
    notification.close();
  };
}
