/**
 * The process table through Deno's own APIs. Under Deno, `./node_process_table.ts` loads `node:fs`, which would add
 * about 10 MB to every supervisor and double its start-up time.
 *
 * @module
 */
import type { ProcessId } from "../model/run.ts";
import { toText } from "../text/bytes.ts";
import { IS_LINUX } from "./platform.ts";
import { type ProcessInfo, ProcessTableReader } from "./process_table_reader.ts";

const reader = new ProcessTableReader({
  isLinux: IS_LINUX,
  readTextFile: (path) => Deno.readTextFileSync(path),
  readDirectory: (path) => Array.from(Deno.readDirSync(path), ({ name }) => name),
  readStdout: (program, args) => toText(new Deno.Command(program, { args, clearEnv: true }).outputSync().stdout),
});

/** See {@linkcode ProcessTableReader.listProcesses}. */
export const listProcesses = (): ProcessInfo[] => reader.listProcesses();

/** See {@linkcode ProcessTableReader.getProcessId}. */
export const getProcessId = (pid: number): ProcessId => reader.getProcessId(pid);

/** See {@linkcode ProcessTableReader.isProcessAlive}. */
export const isProcessAlive = (process: ProcessId): boolean => reader.isProcessAlive(process);
