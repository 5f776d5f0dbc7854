/** Test options for tests that read `/proc`. */
export const LINUX_ONLY = { ignore: Deno.build.os !== "linux" };

/** Reads each entry of `directory`, skipping the descriptor of the listing itself, which is closed by then. */
function readDescriptorEntries(directory: string, readEntry: (path: string) => string) {
  return [...Deno.readDirSync(directory)].flatMap(({ name }) => {
    try {
      return [readEntry(`${directory}/${name}`)];
    } catch (error) {
      if (error instanceof Deno.errors.NotFound) return [];
      throw error;
    }
  });
}

/** Lists the files under `directory` that this process has open. */
export function listOpenFiles(directory: string) {
  const prefix = Deno.realPathSync(directory);
  return readDescriptorEntries("/proc/self/fd", Deno.readLinkSync).filter((path) => path.startsWith(prefix));
}

/** Returns whether this process has an inotify watch on `path`. */
export function isWatched(path: string) {
  const pattern = new RegExp(`^inotify wd:\\w+ ino:${Deno.statSync(path).ino!.toString(16)} `, "m");
  return readDescriptorEntries("/proc/self/fdinfo", Deno.readTextFileSync).some((info) => pattern.test(info));
}
