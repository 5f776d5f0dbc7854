import assert from "node:assert/strict";
import { waitUntil } from "../support/wait.ts";
import { startBrowserFixture } from "../web/browser.ts";

/** Drives the built AI SDK example in `directory` in a browser: live output, a reload in mid-run, and Stop. */
export async function checkAiSdkExample(directory: string) {
  await using fixture = await startBrowserFixture();
  const { sandbox, registry } = fixture;
  const env = { RUNWATCH_URL: registry.url, RUNWATCH_TOKEN: registry.token, PORT: "0", PATH: Deno.env.get("PATH")! };
  const server = sandbox.spawnCli([`${directory}/server.ts`], { program: ["node"], env });
  const [url] = await server.stdout.waitForText(/http:\S+(?=\n)/);
  await using page = await fixture.openUrl(url);
  const sendMessage = async (text: string) => {
    await page.getByLabel("Message").fill(text);
    await page.getByRole("button", { name: "Send" }).click();
  };
  const element = page.locator("run-watch").first();

  await sendMessage("echo $((6 * 7))-first; until [ -e go ]; do sleep 0.1; done; echo $((6 * 7))-second; sleep 600");
  await element.getByText("42-first").first().waitFor();
  await page.reload();
  await element.getByText("42-first").first().waitFor();
  Deno.writeTextFileSync(`${sandbox.directory}/go`, "");
  await element.getByText("42-second").first().waitFor();
  const listCommands = () => sandbox.listProcesses().filter(({ command }) => command.includes("sleep 600"));
  assert.notDeepEqual(listCommands(), []);

  await element.getByRole("button", { name: "Stop" }).click();
  await page.getByRole("button", { name: "Stop run" }).click();
  await page.getByText(
    /The tool returned .*"status":"stopped".*42-first\\n42-second/,
  ).waitFor();
  await page.locator("run-watch[status=stopped]").waitFor();
  assert.deepEqual(listCommands(), []);

  await sendMessage("echo $((6 * 7))-third");
  await page.getByText(/The tool returned .*"status":"done".*42-third/).waitFor();
  await page.reload();
  await page.locator("run-watch[status=done]").waitFor();
  await waitUntil("both runs", async () => await page.locator("run-watch[status]").count() === 2);
  assert.equal(server.stderr.text, "");
}
