/**
 * The URLs of the registries that are running on this machine. Each has a file in `registries/` of the state directory,
 * which it keeps locked, so the file of a killed registry is ignored.
 *
 * @module
 */
import { createPrivateDirectory, ignoreNotFound } from "./state_directory.ts";

/** A running registry. */
export interface ServedUrl {
  url: string;
  /** Whether `url` is from `serve --url`. */
  isPublic: boolean;
  /** The value of `--store`, or undefined for the state directory. */
  store: string | undefined;
}

/** The content of a file. `storeHosts` has no credentials, and is `[""]` for the state directory. */
type UrlRecord = Omit<ServedUrl, "store"> & { storeHosts: string[]; startedAt: number };

function getStoreHosts(store: string | undefined): string[] {
  return store?.match(/[^,\s]+/g)?.map((server) => server.replace(/^.*(@|\/\/)|(:4222)?\/?$/g, "")) ?? [""];
}

/** Returns the records of the running registries, and deletes the files of the others. */
function listRecords(directory: string): UrlRecord[] {
  return (ignoreNotFound(() => [...Deno.readDirSync(directory)]) ?? []).flatMap(({ name }) =>
    ignoreNotFound(() => {
      const path = `${directory}/${name}`, json = Deno.readTextFileSync(path);
      // A registry locks its file before it writes to it.
      if (json === "") return [];
      using file = Deno.openSync(path);
      if (!file.tryLockSync(false)) return [JSON.parse(json)];
      Deno.removeSync(path);
      return [];
    }) ?? []
  );
}

/** Records a running registry until the result is disposed of. */
export function recordServedUrl(stateDirectory: string, { store, ...address }: ServedUrl): Disposable {
  const directory = `${stateDirectory}/registries`, path = `${directory}/${crypto.randomUUID()}`;
  createPrivateDirectory(directory);
  listRecords(directory);
  using resources = new DisposableStack();
  const file = resources.use(Deno.openSync(path, { write: true, createNew: true, mode: 0o600 }));
  resources.defer(() => ignoreNotFound(() => Deno.removeSync(path)));
  file.lockSync(true);
  const record: UrlRecord = { ...address, storeHosts: getStoreHosts(store), startedAt: Date.now() };
  Deno.writeTextFileSync(path, JSON.stringify(record));
  return resources.move();
}

/** Returns the URL of a running registry of `store`: one with a public URL, or else the one that started last. */
export function findServedUrl(stateDirectory: string, store: string | undefined): string | undefined {
  const hosts = getStoreHosts(store);
  return listRecords(`${stateDirectory}/registries`)
    .filter(({ storeHosts }) => storeHosts.some((host) => hosts.includes(host)))
    .sort((first, second) => Number(second.isPublic) - Number(first.isPublic) || second.startedAt - first.startedAt)
    .at(0)?.url;
}
