/// <reference lib="dom" />
import type { Page } from "playwright-core";
import type { TestRegistry } from "../../tests/support/registry.ts";
import { launchChromium } from "../../tests/web/browser.ts";
import { createMeasurementRow, measureDurationMs, type ResultRow } from "./measure.ts";

const JUMP_COUNT = 100;

/** Submits `line` in the page's field, and returns the time until the frame that shows that line. */
function measureJumpMs(page: Page, line: number): Promise<number> {
  return page.getByLabel("Go to line").evaluate(async (field: HTMLInputElement, line) => {
    const startTime = performance.now(), root = field.getRootNode() as ShadowRoot;
    field.value = String(line);
    field.form!.requestSubmit();
    do await new Promise(requestAnimationFrame); while (!root.querySelector(`.selected[data-line="${line}"]`));
    return performance.now() - startTime;
  }, line);
}

/** Returns the memory of the page's JavaScript and DOM heaps in MB, after a garbage collection. */
async function measureHeapMb(page: Page): Promise<number> {
  const session = await page.context().newCDPSession(page);
  await session.send("HeapProfiler.collectGarbage");
  const { usedSize, embedderHeapUsedSize } = await session.send("Runtime.getHeapUsage");
  return (usedSize + embedderHeapUsedSize) / 1e6;
}

/** Measures the page of run `id` in Chromium. `registry` must not have read its log, which has `lineCount` lines. */
export async function* measureRunPage(
  registry: TestRegistry,
  id: string,
  lineCount: number,
  label: string,
): AsyncGenerator<ResultRow> {
  await using browser = await launchChromium(registry.sandbox);
  const page = await browser.newPage({ locale: "en-US" });
  page.setDefaultTimeout(0);
  // A registry that runs from source bundles the page on the first request.
  await page.goto(`${registry.origin}/#token=${registry.token}`);
  await page.goto("about:blank");
  const firstScreenMs = await measureDurationMs(async () => {
    await page.goto(`${registry.origin}/#token=${registry.token}&run=${id}`);
    await page.waitForFunction(() => document.querySelector(".run-page")?.shadowRoot?.querySelector(".text"));
  });
  yield createMeasurementRow(`${label}: the page's first screen`, "ms", firstScreenMs, ["≤", 1000]);
  await page.getByText(/^[\d,]+ lines$/).waitFor();
  let slowestMs = 0, initialHeapMb = 0;
  for (let index = 0; index < JUMP_COUNT; index++) {
    slowestMs = Math.max(slowestMs, await measureJumpMs(page, 1 + Math.floor(index * 0.618 % 1 * lineCount)));
    if (index === 9) initialHeapMb = await measureHeapMb(page);
  }
  yield createMeasurementRow(`${label}: the page's slowest of ${JUMP_COUNT} jumps`, "ms", slowestMs, ["≤", 300]);
  const heapMb = await measureHeapMb(page);
  yield createMeasurementRow(`${label}: the page's heap after them`, "MB", heapMb);
  yield createMeasurementRow(`${label}: its growth since the 10th jump`, "MB", heapMb - initialHeapMb, ["≤", 2]);
}
