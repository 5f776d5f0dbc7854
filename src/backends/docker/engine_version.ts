import type { ContainerEngine, EngineVersion } from "./container_engine.ts";

/** The fields of `version` that are used. */
interface VersionReport {
  Client: { Context?: string; OsArch?: string };
  Server?: { ApiVersion?: string; Components?: { Name: string }[] };
}

const DOCKER_23_MINOR_API_VERSION = 42;

/**
 * Queries the engine. The program's name does not identify it, because `docker` may be an alias or a client of podman.
 *
 * @throws {RunwatchError} `unavailable`, if the engine is unreachable.
 */
export async function queryEngineVersion(engine: ContainerEngine, timeoutMs?: number): Promise<EngineVersion> {
  const { ok, stdout, stderr, errorMessage } = await engine.runCommand(
    ["version", "--format", "{{json .}}"],
    timeoutMs,
  );
  if (!ok) throw engine.createError("reach the container engine", errorMessage);
  const { Client, Server }: VersionReport = JSON.parse(stdout);
  const isPodman = Client.OsArch !== undefined || Boolean(Server?.Components?.some(({ Name }) => /podman/i.test(Name)));
  return {
    isPodman,
    isBeforeDocker23: !isPodman && Number(Server?.ApiVersion?.split(".")[1]) < DOCKER_23_MINOR_API_VERSION,
    contextName: Client.Context,
    clientWarnings: stderr,
  };
}
