// A private ssh server on loopback, with its own keys and a client configuration for only this host.
import assert from "node:assert/strict";
import { findFreePort } from "./free_port.ts";
import { requirePrograms } from "./require_programs.ts";
import { killProcess, listProcesses, readProcFile } from "./processes.ts";
import { Transcript } from "./sandbox.ts";

export const REQUIRES_SSH = requirePrograms("root", "ssh", "sshd", "ssh-keygen");

export class Sshd {
  directory = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "rw-sshd-" }));
  /** `HOME` of remote commands. */
  homeDirectory = `${this.directory}/home`;
  clientConfigPath = `${this.directory}/ssh_config`;
  port = findFreePort();
  /** The `run` arguments for a command on this server. */
  runArgs = ["--backend", "ssh", "--endpoint", "test-host", "--ssh-arg", "-F", "--ssh-arg", this.clientConfigPath];
  #server?: { child: Deno.ChildProcess; log: Transcript };

  /** Starts a server. `path` is the `PATH` of remote commands, and `variables` are further assignments. */
  static async start({ path = "/usr/bin:/bin", variables = "" } = {}) {
    const sshd = new Sshd(), { directory } = sshd;
    Deno.mkdirSync(sshd.homeDirectory);
    Deno.mkdirSync("/run/sshd", { recursive: true });
    for (const key of ["host", "user"]) {
      const args = ["-q", "-t", "ed25519", "-N", "", "-f", `${directory}/${key}`];
      assert((await new Deno.Command("ssh-keygen", { args }).output()).success);
    }
    const writeLines = (name: string, ...lines: string[]) =>
      Deno.writeTextFileSync(`${directory}/${name}`, lines.join("\n"));
    writeLines("known_hosts", `test-host ${Deno.readTextFileSync(`${directory}/host.pub`)}`);
    writeLines(
      "sshd_config",
      ...[
        `ListenAddress 127.0.0.1:${sshd.port}`,
        `HostKey ${directory}/host`,
        `AuthorizedKeysFile ${directory}/user.pub`,
      ],
      ...["PidFile none", "StrictModes no", "UsePAM no", "PasswordAuthentication no", "MaxStartups 100"],
      `SetEnv HOME=${sshd.homeDirectory} PATH=${path} RW_SSHD=${directory} ${variables}\nAcceptEnv API_TOKEN\n`,
    );
    writeLines(
      "ssh_config",
      ...[
        "HostName 127.0.0.1",
        `Port ${sshd.port}`,
        "HostKeyAlias test-host",
        `UserKnownHostsFile ${directory}/known_hosts`,
      ],
      // The default key exchange adds about 100 ms to each connection.
      ...[
        `IdentityFile ${directory}/user`,
        "IdentitiesOnly yes",
        "IdentityAgent none",
        "KexAlgorithms curve25519-sha256\n",
      ],
    );
    await sshd.startListening();
    return sshd;
  }

  /** Starts listening. */
  async startListening() {
    const args = ["-D", "-e", "-f", `${this.directory}/sshd_config`];
    const child = new Deno.Command("/usr/sbin/sshd", { args, stdin: "null", stdout: "null", stderr: "piped" }).spawn();
    this.#server = { child, log: new Transcript(child.stderr) };
    await this.#server.log.waitForText("Server listening");
  }

  /** Closes every connection and stops listening. Remote commands keep running. */
  async stopListening() {
    if (!this.#server) return;
    const { child, log } = this.#server;
    this.#server = undefined;
    child.kill("SIGSTOP");
    for (const pid of readProcFile(`${child.pid}/task/${child.pid}/children`).match(/\d+/g) ?? []) {
      killProcess(Number(pid));
    }
    child.kill("SIGKILL");
    await Promise.all([child.status, log.ended]);
  }

  /** Returns the live processes that were started through this server. */
  listProcesses() {
    return listProcesses(`RW_SSHD=${this.directory}`);
  }

  /** Kills every connection and remote process, then listens again. */
  async simulateReboot() {
    await this.#killAllProcesses();
    await this.startListening();
  }

  async #killAllProcesses() {
    await this.stopListening();
    // Kill the oldest first, so that no wrapper shell records its command's exit code.
    for (let remaining; (remaining = this.listProcesses()).length > 0;) {
      for (const { pid } of remaining) killProcess(pid);
    }
  }

  async [Symbol.asyncDispose]() {
    await this.#killAllProcesses();
    await Deno.remove(this.directory, { recursive: true });
  }
}
