/**
 * Separates the caller's environment, which the command gets, from that of the Deno that runs runwatch. The launcher
 * script of the self-extracting build saves what Deno would act on or overwrite, in variables with `SAVED_PREFIX`.
 *
 * @module
 */

const SAVED_PREFIX = "_RUNWATCH_";

/** The variables that configure a JavaScript runtime. Those for proxies and certificates also apply to runwatch. */
export const RUNTIME_VARIABLES: readonly string[] = [
  "NODE_OPTIONS",
  "NODE_CHANNEL_FD",
  "NODE_DEBUG",
  "NODE_V8_COVERAGE",
  "DENO_AUDIT_PERMISSIONS",
  "DENO_AUTO_SERVE",
  "DENO_COMPAT",
  "DENO_CONDITIONS",
  "DENO_COVERAGE_DIR",
  "DENO_DIR",
  "DENO_LOG",
  "DENO_PERMISSION_BROKER_PATH",
  "DENO_SERVE_ADDRESS",
  "DENO_SERVE_AUTOMATIC_COMPRESSION",
  "DENO_USR2_MEMORY_TRIM",
  "DENO_V8_FLAGS",
  "OTEL_DENO",
];

/** Returns whether the launcher script started this process. */
export function isStartedByLauncher(): boolean {
  return Deno.env.has(`${SAVED_PREFIX}SIGPIPE`);
}

/** Returns a value that the launcher script read before Deno started, or undefined without that script. */
export function getLauncherValue(name: "FILE_LIMIT" | "SIGPIPE" | "DELETED_CWD"): string | undefined {
  return Deno.env.get(SAVED_PREFIX + name) || undefined;
}

/** Returns the directory that the launcher script reserves for Deno's cache, or undefined without that script. */
export function getPrivateCacheDirectory(): string | undefined {
  return isStartedByLauncher() ? Deno.env.get("DENO_DIR") : undefined;
}

/** Parses the variables that `sh` dropped, which the launcher script saves as percent-encoded `name=value&` entries. */
function parseDroppedVariables(entries: string): string[][] {
  return Array.from(entries.matchAll(/([^=&]+)=([^&]*)&/g), (match) => match.slice(1).map(decodeURIComponent));
}

/** Reverts the launcher script's changes to `env`, which is this process's environment. */
export function restoreCallerEnvironment(env: Record<string, string>): Record<string, string> {
  if (!isStartedByLauncher()) return env;
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => {
      if (!name.startsWith(SAVED_PREFIX)) return name === "DENO_DIR" ? [] : [[name, value]];
      const savedName = name.slice(SAVED_PREFIX.length);
      if (savedName === "DROPPED") return parseDroppedVariables(value);
      return RUNTIME_VARIABLES.includes(savedName) ? [[savedName, value]] : [];
    }),
  );
}

/** Converts `callerEnv` to the environment of another runwatch process. */
export function toRuntimeEnvironment(callerEnv: Record<string, string>): Record<string, string> {
  const env = { ...callerEnv };
  for (const name of RUNTIME_VARIABLES) delete env[name];
  const cacheDirectory = getPrivateCacheDirectory() ?? callerEnv.DENO_DIR;
  return cacheDirectory ? { ...env, DENO_DIR: cacheDirectory } : env;
}

/** Returns the argv prefix with which a multiplexer, whatever its own environment, starts a runwatch process. */
export function getRuntimeArgvPrefix(callerEnv: Record<string, string>): string[] {
  const env = toRuntimeEnvironment(callerEnv);
  // These variables locate Deno's cache.
  const assignments = ["HOME", "XDG_CACHE_HOME", "DENO_DIR"].flatMap((name) => env[name] ? `${name}=${env[name]}` : []);
  return ["env", ...RUNTIME_VARIABLES.flatMap((name) => ["-u", name]), ...assignments];
}
