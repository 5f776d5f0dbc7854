import type { ContainerEngine, ContainerInfo, ImageConfig } from "./container_engine.ts";
import { runSubprocess } from "../../os/subprocess.ts";

/** Quotes `text` for a Dockerfile instruction, which cannot contain a line break. */
function quoteValue(text: string): string {
  return `"${text.replace(/["\\$]/g, "\\$&").replace(/\r?\n/g, " ")}"`;
}

function toDockerfileInstructions(config: ImageConfig): string[] {
  return [
    ...(config.Env ?? []).map((entry) => `ENV ${entry.replace(/(?<==).*/s, quoteValue)}`),
    ...Object.entries(config.Labels ?? {}).map((entry) => `LABEL ${entry.map(quoteValue).join("=")}`),
    ...Object.keys(config.Volumes ?? {}).map((path) => `VOLUME ${JSON.stringify([path])}`),
    ...Object.keys(config.ExposedPorts ?? {}).map((port) => `EXPOSE ${port}`),
    config.Entrypoint?.length ? `ENTRYPOINT ${JSON.stringify(config.Entrypoint)}` : "",
    config.User ? `USER ${config.User}` : "",
    config.WorkingDir ? `WORKDIR ${config.WorkingDir}` : "",
    config.StopSignal ? `STOPSIGNAL ${config.StopSignal}` : "",
  ].filter(Boolean);
}

/**
 * Creates an image with the file system of `container` and the configuration of the container's own image, and returns
 * its id. `commit` is unsuitable: it copies the container's command and variables into the configuration and history.
 */
export async function createSnapshotImage(engine: ContainerEngine, { Id, Image }: ContainerInfo): Promise<string> {
  const [{ Config }] = JSON.parse(await engine.runCommandOrThrow("inspect the image", ["image", "inspect", Image]));
  const changeArgs = toDockerfileInstructions(Config ?? {}).flatMap((instruction) => ["--change", instruction]);
  // A pipeline has the status of its last command, so a failed export is reported on descriptor 3.
  const script = `exec 3>&1; id=$1; shift; { "$0" export "$id" || echo failed >&3; } | "$0" import "$@" -`;
  const argv = ["/bin/sh", "-c", script, engine.program, Id, ...changeArgs];
  const { ok, stdout, errorMessage } = await runSubprocess(argv, engine.packageName, { env: engine.clientEnv });
  const lines = stdout.trim().split("\n"), imageId = lines.at(-1)!;
  if (ok && !lines.includes("failed")) return imageId;
  if (ok) await engine.runCommand(["rmi", imageId]);
  throw engine.createError("copy the container's file system", errorMessage);
}
