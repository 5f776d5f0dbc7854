// Runs the manual's shell examples, each page in one sandbox. An example after a `<!-- needs … -->` comment is skipped.
import assert from "node:assert/strict";
import { COMMAND_LOADERS } from "../src/cli/command_loaders.ts";
import { Sandbox } from "./support/sandbox.ts";

const repositoryRoot = new URL("../", import.meta.url);
const pages = [
  "README.md",
  "CHANGELOG.md",
  ...[...Deno.readDirSync(new URL("docs", repositoryRoot))].map(({ name }) => `docs/${name}`),
]
  .filter((page) => page.endsWith(".md"))
  .map((page) => ({
    page,
    url: new URL(page, repositoryRoot),
    text: Deno.readTextFileSync(new URL(page, repositoryRoot)),
  }));

/** Pages whose examples need no server. The tests of each feature run the examples of the other pages. */
const SELF_CONTAINED_PAGES = [
  "README.md",
  "docs/backends.md",
  "docs/cli.md",
  "docs/deployment.md",
  "docs/reading.md",
  "docs/secrets.md",
];

for (const { page, text } of pages.filter(({ page }) => SELF_CONTAINED_PAGES.includes(page))) {
  const examples = [...text.matchAll(/(<!-- needs .*-->\s+)?^```sh\n([^]*?)^```/gm)].filter(([, skipComment]) =>
    !skipComment
  );
  Deno.test(`the examples of ${page} work`, async () => {
    await using sandbox = new Sandbox();
    sandbox.installOnPath();
    assert(examples.length > 0);
    for (const [, , script] of examples) await sandbox.runCliOrThrow(["-ec", script], { program: ["sh"] });
  });
}

Deno.test("the manual's relative links resolve to existing files and headings", () => {
  for (const { page, url, text } of pages) {
    for (const [, path, anchor] of text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = Deno.readTextFileSync(new URL(path, url));
      const anchors = [...target.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-")
      );
      assert(!anchor || anchors.includes(anchor), `${page} links to ${path}#${anchor}`);
    }
  }
});

const manualText = pages.filter(({ page }) => page.startsWith("docs/")).map(({ text }) => text).join("\n");

Deno.test("the README links to every page", () => {
  const [readme, ...otherPages] = pages;
  assert.deepEqual(otherPages.map(({ page }) => page).filter((page) => !readme.text.includes(`](${page})`)), []);
});

Deno.test("the manual names every subcommand and option", async () => {
  const subcommandTable = pages.find(({ page }) => page === "docs/cli.md")!.text.split("\n## ")[0];
  const missingNames = [];
  for (const [name, loadCommand] of Object.entries(COMMAND_LOADERS)) {
    if (!new RegExp(`\`${name}\\b`).test(subcommandTable)) missingNames.push(name);
    const { default: target } = await loadCommand();
    const commands = target.getAllEntries?.().map((entry) => entry.target) ?? [target];
    for (const flagName of commands.flatMap(({ parameters }) => Object.keys(parameters.flags ?? {}))) {
      const option = `--${flagName.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
      if (!new RegExp(`${option}(?![\\w-])`).test(manualText)) missingNames.push(`${name} ${option}`);
    }
  }
  assert.deepEqual(missingNames, []);
});

Deno.test("the source files that the architecture page names exist", () => {
  const { text } = pages.find(({ page }) => page === "docs/architecture.md")!;
  const paths = [...text.matchAll(/`((?!tests\/)\w+\/[\w/]+(?:\.ts|\/))`/g)].map(([, path]) => path);
  assert(paths.length > 0);
  for (const path of paths) Deno.statSync(new URL(`src/${path}`, repositoryRoot));
});
