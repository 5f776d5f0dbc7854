import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import process from "node:process";
import { ProcessTableReader } from "./process_table_reader.ts";

/** The process table through `node:` APIs, for code that runs under both Node and Deno. */
export const nodeProcessTable: ProcessTableReader = new ProcessTableReader({
  isLinux: process.platform === "linux",
  readTextFile: (path) => readFileSync(path, "utf8"),
  readDirectory: (path) => readdirSync(path),
  readStdout: (program, args) => spawnSync(program, args, { env: {}, encoding: "utf8", maxBuffer: Infinity }).stdout,
});
