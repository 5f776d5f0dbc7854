import { encodeSurrogateEscapes } from "./surrogate_escape.ts";
import { C } from "./platform.ts";

const SYMBOLS = {
  errno: { name: C.errno, parameters: [], result: "pointer" },
  strerror: { parameters: ["i32"], result: "pointer" },
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  lseek: { parameters: ["i32", "i64", "i32"], result: "i64" },
  isatty: { parameters: ["i32"], result: "i32" },
  pipe: { parameters: ["buffer"], result: "i32" },
  // Lengths and counts stay below 2 GiB, and 32-bit results avoid a BigInt on the hot path.
  read: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  write: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  writeAsync: { name: "write", parameters: ["i32", "buffer", "u32"], result: "i32", nonblocking: true },
  poll: { parameters: ["buffer", "u32", "i32"], result: "i32" },
  pollAsync: { name: "poll", parameters: ["buffer", "u32", "i32"], result: "i32", nonblocking: true },
  fcntl: { name: C.fcntl, parameters: ["i32", "i32", "i32"], result: "i32" },
  ioctl: { name: C.ioctl, parameters: ["i32", "u32", "buffer"], result: "i32" },
  prctl: { parameters: ["i32", "u32"], result: "i32", optional: true },
  malloc_trim: { parameters: ["usize"], result: "i32", optional: true },
  memchr: { parameters: ["buffer", "i32", "usize"], result: "pointer" },
  memmem: { parameters: ["buffer", "usize", "buffer", "usize"], result: "pointer" },
  syscall: { parameters: ["i32", "i32", "i32"], result: "i32" },
  kill: { parameters: ["i32", "i32"], result: "i32" },
  wait4: { parameters: ["i32", "buffer", "i32", "buffer"], result: "i32" },
  wait4Async: { name: "wait4", parameters: ["i32", "buffer", "i32", "buffer"], result: "i32", nonblocking: true },
  waitid: { parameters: ["i32", "i32", "buffer", "i32"], result: "i32" },
  raise: { parameters: ["i32"], result: "i32" },
  sigaction: { parameters: ["i32", "buffer", "buffer"], result: "i32" },
  getrlimit: { parameters: ["i32", "buffer"], result: "i32" },
  setrlimit: { parameters: ["i32", "buffer"], result: "i32" },
  getpriority: { parameters: ["i32", "u32"], result: "i32" },
  setpriority: { parameters: ["i32", "u32", "i32"], result: "i32" },
  tcgetpgrp: { parameters: ["i32"], result: "i32" },
  tcsetpgrp: { parameters: ["i32", "i32"], result: "i32" },
  access: { parameters: ["buffer", "i32"], result: "i32" },
  posix_openpt: { parameters: ["i32"], result: "i32" },
  grantpt: { parameters: ["i32"], result: "i32" },
  unlockpt: { parameters: ["i32"], result: "i32" },
  ptsname: { parameters: ["i32"], result: "pointer" },
  tcgetattr: { parameters: ["i32", "buffer"], result: "i32" },
  tcsetattr: { parameters: ["i32", "i32", "buffer"], result: "i32" },
  tcflush: { parameters: ["i32", "i32"], result: "i32" },
  cfmakeraw: { parameters: ["buffer"], result: "void" },
  posix_spawn: { parameters: ["buffer", "buffer", "buffer", "buffer", "buffer", "buffer"], result: "i32" },
  posix_spawnattr_init: { parameters: ["buffer"], result: "i32" },
  posix_spawnattr_setflags: { parameters: ["buffer", "i16"], result: "i32" },
  posix_spawnattr_setsigdefault: { parameters: ["buffer", "buffer"], result: "i32" },
  posix_spawn_file_actions_init: { parameters: ["buffer"], result: "i32" },
  posix_spawn_file_actions_destroy: { parameters: ["buffer"], result: "i32" },
  posix_spawn_file_actions_addopen: { parameters: ["buffer", "i32", "buffer", "i32", "u32"], result: "i32" },
  // glibc has these from 2.29 and 2.35.
  posix_spawn_file_actions_addchdir_np: { parameters: ["buffer", "buffer"], result: "i32", optional: true },
  posix_spawn_file_actions_addtcsetpgrp_np: { parameters: ["buffer", "i32"], result: "i32", optional: true },
  posix_spawn_file_actions_adddup2: { parameters: ["buffer", "i32", "i32"], result: "i32" },
} as const;

/** Binding by address avoids the trampoline that Deno compiles per function, which saves 6 ms of start-up. */
function bindSymbols(): Record<string, unknown> {
  const entries = Object.entries<Deno.ForeignFunction>(SYMBOLS);
  const addresses = entries.map(([key, { name = key, optional }]) =>
    [key, { name, type: "pointer", optional }] as const
  );
  const { symbols } = Deno.dlopen(C.library, Object.fromEntries(addresses));
  return Object.fromEntries(entries.map(([key, definition]) => {
    const call = symbols[key] && new Deno.UnsafeFnPointer(symbols[key] as never, definition);
    return [key, call && call.call.bind(call)];
  }));
}

/** The libc functions for which Deno has no API. */
export const libc = bindSymbols() as Deno.DynamicLibrary<typeof SYMBOLS>["symbols"];

let hasTrampolines = false;

/** Rebinds the functions that recording calls for each chunk, with trampolines. It takes 5 ms and saves 3 µs a call. */
export function compileTrampolines(): void {
  if (hasTrampolines) return;
  hasTrampolines = true;
  const { read, poll, memchr, memmem } = SYMBOLS;
  Object.assign(libc, Deno.dlopen(C.library, { read, poll, memchr, memmem }).symbols);
}

const errnoView = new Int32Array(Deno.UnsafePointerView.getArrayBuffer(libc.errno()!, 4));

/** Returns `errno` of the last synchronous call. Read it immediately after the call. */
export function getErrno(): number {
  return errnoView[0];
}

/** The error of a failed libc call. */
export class OsError extends Error {
  readonly errno: number;

  constructor(code: number) {
    super(Deno.UnsafePointerView.getCString(libc.strerror(code)!));
    this.errno = code;
  }
}

/** Returns `result`, or throws an {@linkcode OsError} for `errno` if it is negative. */
export function checkResult(result: number): number {
  if (result < 0) throw new OsError(getErrno());
  return result;
}

/** The buffer type that FFI calls accept. */
export type FfiBuffer = Uint8Array<ArrayBuffer>;

/** Encodes `text` as a NUL-terminated string. */
export function toCString(text: string): FfiBuffer {
  return encodeSurrogateEscapes(`${text}\0`) as FfiBuffer;
}

/** Allocates a zeroed buffer of `C.STRUCT_BYTES` for a C struct. */
export function allocateStruct(): FfiBuffer {
  return new Uint8Array(C.STRUCT_BYTES);
}
