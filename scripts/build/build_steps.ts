import { fileURLToPath } from "node:url";

/** The path of the checkout, with a trailing slash. */
export const ROOT: string = fileURLToPath(new URL("../../", import.meta.url));

/** Runs a program with this process's streams, and returns whether it succeeded. */
export async function runProgram([program, ...args]: string[], options: Deno.CommandOptions = {}): Promise<boolean> {
  return (await new Deno.Command(program, { args, ...options }).spawn().status).success;
}

/** Runs a program, and exits if it fails. */
export async function runProgramOrFail(argv: string[], options?: Deno.CommandOptions): Promise<void> {
  if (!await runProgram(argv, options)) failBuild(`${argv.slice(0, 2).join(" ")} failed.`);
}

/** Prints `message` and exits with code 1. */
export function failBuild(message: string): never {
  console.error(`error: ${message}`);
  Deno.exit(1);
}
