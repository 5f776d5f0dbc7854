// A private docker engine with one busybox image. It has no network and shares no state with other engines.
import assert from "node:assert/strict";
import { requirePrograms } from "./require_programs.ts";
import { Transcript } from "./sandbox.ts";

export const IMAGE = "busybox-test";
export const REQUIRES_DOCKER = requirePrograms("root", "docker", "dockerd", "busybox");

const PATH = `${Deno.env.get("PATH")}:/usr/sbin:/sbin`;

/** Creates a busybox file system as `image.tar` in `directory`, and returns its path. */
export async function createImageArchive(directory: string) {
  const script = `mkdir -p image/bin image/tmp && cp "$(command -v busybox)" image/bin/ &&
    for name in $(busybox --list); do [ -e "image/bin/$name" ] || ln -s busybox "image/bin/$name"; done &&
    tar -C image -cf image.tar .`;
  assert((await new Deno.Command("sh", { args: ["-c", script], cwd: directory }).output()).success);
  return `${directory}/image.tar`;
}

export class Dockerd {
  directory = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "rw-docker-" }));
  /** The variables that select this engine for the `docker` client. */
  env = { DOCKER_HOST: `unix://${this.directory}/docker.sock`, DOCKER_CONFIG: `${this.directory}/client` };
  /** The `run` arguments for a container on this engine. */
  runArgs = ["--backend", "docker", "--image", IMAGE, "--network", "none", "--docker-arg", "--pull=never"];
  pid = 0;
  #exited?: Promise<unknown>;

  static async start() {
    const engine = new Dockerd();
    try {
      await engine.#startDaemon();
      await engine.runDocker("import", await createImageArchive(engine.directory), IMAGE);
      return engine;
    } catch (error) {
      await engine[Symbol.asyncDispose]();
      throw error;
    }
  }

  async #startDaemon() {
    const { directory } = this;
    Deno.writeTextFileSync(`${directory}/daemon.json`, "{}");
    const child = new Deno.Command("dockerd", {
      args: [
        ...[`--config-file=${directory}/daemon.json`, `--data-root=${directory}/data`, `--exec-root=${directory}/exec`],
        ...[`--pidfile=${directory}/pid`, `--host=${this.env.DOCKER_HOST}`, "--shutdown-timeout=1", "--bridge=none"],
        ...["--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false"],
      ],
      env: { PATH },
      stdin: "null",
      stdout: "null",
      stderr: "piped",
    }).spawn();
    this.pid = child.pid;
    const log = new Transcript(child.stderr);
    this.#exited = Promise.all([child.status, log.ended]);
    await log.waitForText("API listen on");
  }

  /** Runs `docker` against this engine, asserts exit code 0 and returns its trimmed stdout. */
  async runDocker(...args: string[]) {
    const { success, stdout, stderr } = await new Deno.Command("docker", { args, env: this.env }).output();
    assert(success, `docker ${args.join(" ")}: ${new TextDecoder().decode(stderr)}`);
    return new TextDecoder().decode(stdout).trim();
  }

  /** Returns the names of all containers, including stopped ones. */
  async listContainerNames() {
    return (await this.runDocker("ps", "--all", "--format", "{{.Names}}")).split("\n").filter(Boolean);
  }

  /** Removes all containers. */
  async removeAllContainers() {
    const names = await this.listContainerNames();
    // `rm` fails if a supervisor is removing one of the containers concurrently.
    if (names.length > 0) await this.runDocker("rm", "--force", ...names).catch(() => {});
  }

  async [Symbol.asyncDispose]() {
    if (this.#exited) {
      await this.removeAllContainers().catch(() => {});
      await Promise.try(() => Deno.kill(this.pid, "SIGTERM")).catch(() => {});
      await this.#exited;
    }
    // The engine leaves its network namespace mounted.
    await new Deno.Command("umount", { args: [`${this.directory}/exec/netns/default`], stderr: "null" }).output();
    await Deno.remove(this.directory, { recursive: true });
  }
}
