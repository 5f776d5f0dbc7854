import assert from "node:assert/strict";
import { createImageArchive, IMAGE } from "../../support/dockerd.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { BackendSandbox } from "../support.ts";
import { assertFiltersAreRecorded } from "./filter_cases.ts";

const REQUIRES_PODMAN = requirePrograms("root", "podman", "catatonit", "runc", "busybox");

async function configurePodman(sandbox: BackendSandbox) {
  const { directory } = sandbox;
  Deno.writeTextFileSync(
    `${directory}/containers.conf`,
    `[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n[engine]\nruntime = "runc"
    cgroup_manager = "cgroupfs"\nevents_logger = "none"\ntmp_dir = "${directory}/tmp"\n`,
  );
  // The unknown key makes every podman command print a warning.
  Deno.writeTextFileSync(
    `${directory}/storage.conf`,
    `[storage]\ndriver = "vfs"\ngraphroot = "${directory}/root"\nrunroot = "${directory}/run"\nunknown = 1\n`,
  );
  Object.assign(sandbox.env, {
    RUNWATCH_DOCKER: "podman",
    CONTAINERS_CONF: `${directory}/containers.conf`,
    CONTAINERS_STORAGE_CONF: `${directory}/storage.conf`,
  });
  const imported = await sandbox.runCli(["import", await createImageArchive(directory), IMAGE], {
    program: ["podman"],
  });
  assert.match(imported.stderr, /level=warning/);
  sandbox.cleanup.defer(async () => void await sandbox.runProgram("podman", "rm", "--all", "--force", "--time=0"));
  sandbox.backendArgs = [
    "--backend",
    "docker",
    "--image",
    IMAGE,
    "--network",
    "none",
    "-v",
    `${directory}:${directory}`,
  ];
}

Deno.test("podman: a filter is recorded to its end", REQUIRES_PODMAN, async () => {
  await using sandbox = new BackendSandbox();
  await configurePodman(sandbox);
  await assertFiltersAreRecorded(sandbox);
  assert.equal((await sandbox.runOnBackend(["-d", "no-such-program", "x"])).code, 127);
});

Deno.test("podman: adoption keeps exact bytes, records no warnings and needs no events", REQUIRES_PODMAN, async () => {
  await using sandbox = new BackendSandbox();
  await configurePodman(sandbox);
  const barrier = await sandbox.createBarrier();
  const id = await sandbox.runWithoutSupervisor(["--no-tty"], String.raw`printf 'caf\351\nName? ' >&2`, {
    epilogue: `${barrier.waitCommand}; echo end >&2`,
  });
  await sandbox.runCliOrThrow(["wait", id, "--for", "Name"]);
  const viewer = sandbox.spawnCli(["attach", id, "--read-only"]);
  await viewer.stdout.waitForText("ready");
  await barrier.release();
  assert.equal(await viewer.waitForExit(), 0);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(Buffer.from((await sandbox.runCli(["logs", id])).bytes).toString("latin1"), "ready\ncafé\nName? end\n");
});
