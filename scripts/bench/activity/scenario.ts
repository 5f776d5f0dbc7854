import { ROOT } from "../../build/build_steps.ts";

/** The directory whose `node_modules` has the programs of the scenarios. */
export const PEERS_DIRECTORY: string = Deno.env.get("BENCH_PEERS") ?? `${ROOT}.tools/peers`;

/** A program in a known state. */
export interface Scenario {
  name: string;
  isWaiting: boolean;
  /** A script for `sh -c`, or a program and its arguments. */
  command: string | string[];
  /** Each is typed once the log has matched its pattern. */
  inputs?: [after: RegExp, text: string][];
  /** Matches the log once the program has reached the state. */
  ready: RegExp;
}

/** Returns the command that runs the module `source` under Node, with the peers' packages. */
export function toNodeCommand(source: string): string[] {
  return ["node", "--input-type=module", "--eval", source];
}

/** Returns the command that runs `source` under Python. */
export function toPythonCommand(source: string): string[] {
  return ["python3", "-c", source];
}
