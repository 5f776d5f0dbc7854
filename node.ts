/**
 * The parts of the library that need Node's APIs. They work under Node and Deno, on Linux and macOS.
 *
 * {@linkcode runCommand} runs a command as a watched run, and {@linkcode toNodeHandler} mounts a relay in `node:http` or
 * Express.
 *
 * @module
 */
export { type CommandResult, runCommand, type RunCommandOptions } from "./src/watch/node/run_command.ts";
export { toNodeHandler } from "./src/watch/node/to_node_handler.ts";
