/**
 * Builds the web assets from `src/web` in a checkout. The release build replaces this module with the built assets.
 *
 * @module
 */
import { fileURLToPath } from "node:url";
import { toText } from "../text/bytes.ts";
import { RunwatchError } from "../model/errors.ts";

const SCRIPT_MEDIA_TYPE = "text/javascript; charset=utf-8";

/** Bundles the page and the `<run-watch>` element in about a second, and returns the assets keyed by URL path. */
export async function buildWebAssets(): Promise<Record<string, { type: string; body: string }>> {
  // The bundles are sequential: the first `deno bundle` installs the bundler, and concurrent installations fail.
  return {
    "/": {
      type: "text/html; charset=utf-8",
      body: await Deno.readTextFile(resolveRepositoryPath("src/web/page/index.html")),
    },
    "/icon.svg": {
      type: "image/svg+xml",
      body: await Deno.readTextFile(resolveRepositoryPath("src/web/page/icon.svg")),
    },
    "/page.js": { type: SCRIPT_MEDIA_TYPE, body: await bundleScript("src/web/page.ts") },
    "/run-watch.js": { type: SCRIPT_MEDIA_TYPE, body: await bundleScript("src/web/element.ts") },
  };
}

function resolveRepositoryPath(relativePath: string): string {
  return fileURLToPath(new URL(`../../${relativePath}`, import.meta.url));
}

/** Bundles `entryPath`, which is relative to the checkout, into one classic script for browsers. */
export async function bundleScript(entryPath: string): Promise<string> {
  const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["bundle", "--quiet", "--platform=browser", "--format=iife", "--minify", entryPath],
    cwd: resolveRepositoryPath(""),
    env: { NO_COLOR: "1" },
  }).output();
  if (!success) throw new RunwatchError("unavailable", `Cannot bundle ${entryPath}: ${toText(stderr).trim()}`);
  return toText(stdout);
}
