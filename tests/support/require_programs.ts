function isOnPath(program: string) {
  return `${Deno.env.get("PATH")}:/usr/sbin`.split(":").some((directory) => {
    try {
      return Deno.statSync(`${directory}/${program}`).isFile;
    } catch {
      return false;
    }
  });
}

/**
 * Returns test options that skip the test if any of `programs` is not on PATH. The entry "root" requires uid 0.
 * With CI=true no test is skipped, so a missing program fails the test.
 */
export function requirePrograms(...programs: string[]) {
  const isAnyMissing = programs.some((program) => program === "root" ? Deno.uid() !== 0 : !isOnPath(program));
  return { ignore: isAnyMissing && Deno.env.get("CI") !== "true" };
}
