// Locators and viewports for the tests of the run list and of sign-in.
import type { Page } from "playwright-core";

export const VIEWPORTS = {
  desktop: { viewport: { width: 1280, height: 800 } },
  phone: { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true },
};

export function getRunRow(page: Page, name: string) {
  return page.getByRole("row").filter({ has: page.getByRole("link", { name, exact: true }) });
}

export function readRunNames(page: Page) {
  return page.locator("tbody .name").allTextContents();
}

/** Waits until the list starts with the runs `names`, or with `isComplete` has only those. */
export function waitForRunOrder(page: Page, names: string[], { isComplete = true } = {}) {
  return page.waitForFunction(([names, isComplete]) => {
    const listedNames = [...document.querySelectorAll("tbody .name")].map((link) => link.textContent);
    return listedNames.slice(0, isComplete ? Infinity : names.length).join() === names.join();
  }, [names, isComplete] as const);
}
