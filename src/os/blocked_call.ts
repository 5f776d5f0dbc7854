/**
 * Reads the system call in which a Linux thread is blocked. It requires ptrace access, which an ancestor has unless the
 * process is setuid or not dumpable.
 *
 * @module
 */
import { OsError } from "./libc.ts";
import { readProcFileOrThrow } from "./proc_files.ts";

/** What a thread is doing. */
export interface BlockedCall {
  /** `poll` includes `select` and `epoll`. `denied` means no access, and `other` is any other call. */
  type: "read" | "poll" | "other" | "running" | "denied";
  /** The descriptors on which it waits for input. */
  descriptors: number[];
  /** The call's timeout. It is `Infinity` if there is none, and 0 for a timer whose duration is not read. */
  timeoutMs: number;
}

// deno-fmt-ignore
const CALL_NAMES: Record<string, string | undefined> = Deno.build.arch === "x86_64"
  ? {
    0: "read", 19: "read", 275: "read", 7: "poll", 271: "ppoll", 23: "select", 270: "pselect", 232: "epoll",
    281: "epoll", 441: "epoll2", 35: "sleep", 230: "sleep", 219: "sleep", 202: "futex",
  }
  : {
    63: "read", 65: "read", 76: "read", 73: "ppoll", 72: "pselect", 22: "epoll", 441: "epoll2", 101: "sleep",
    115: "sleep", 128: "sleep", 98: "futex",
  };

/** Limit on the descriptors that are read from one call. */
const MAX_DESCRIPTORS = 1024;

/** EPERM and EACCES. */
const DENIED_ERRNOS = [1, 13];

/** `POLLIN`, `EPOLLIN` and their `RDNORM` equivalents. */
const INPUT_EVENTS = 0x41;

/** Returns the call of the thread `threadId` of process `pid`. A thread that has exited counts as running. */
export function readBlockedCall(pid: number, threadId: number): BlockedCall {
  const directory = `${pid}/task/${threadId}`;
  try {
    const [number, ...args] = readProcFileOrThrow(`${directory}/syscall`).trim().split(" ");
    return number === "running" ? createCall("running") : decodeCall(directory, CALL_NAMES[number], args);
  } catch (error) {
    const isDenied = error instanceof OsError
      ? DENIED_ERRNOS.includes(error.errno)
      : error instanceof Deno.errors.PermissionDenied;
    return createCall(isDenied ? "denied" : "running");
  }
}

function createCall(type: BlockedCall["type"], descriptors: number[] = [], timeoutMs = Infinity): BlockedCall {
  return { type, descriptors, timeoutMs };
}

function decodeCall(directory: string, name: string | undefined, args: string[]): BlockedCall {
  const [first, second, third, fourth, fifth] = args.map(Number);
  const readMemory = (address: number, length: number): ArrayBuffer => {
    using memory = Deno.openSync(`/proc/${directory}/mem`);
    const bytes = new Uint8Array(length);
    memory.seekSync(address, Deno.SeekMode.Start);
    if (length > 0) memory.readSync(bytes);
    return bytes.buffer;
  };
  const readTimeout = (address: number, unitsPerMs = 1e6): number => {
    if (address === 0) return Infinity;
    const [seconds, fraction] = new BigInt64Array(readMemory(address, 16));
    return Number(seconds) * 1000 + Number(fraction) / unitsPerMs;
  };
  const parseTimeout = (argument: string): number => {
    const timeoutMs = Number(BigInt.asIntN(32, BigInt(argument)));
    return timeoutMs < 0 ? Infinity : timeoutMs;
  };
  switch (name) {
    case "read":
      return createCall("read", [first]);
    case "poll":
    case "ppoll": {
      const words = [...new Int32Array(readMemory(first, 8 * Math.min(second, MAX_DESCRIPTORS)))];
      const descriptors = words.filter((fd, index) => index % 2 === 0 && fd >= 0 && words[index + 1] & INPUT_EVENTS);
      return createCall("poll", descriptors, name === "poll" ? parseTimeout(args[2]) : readTimeout(third));
    }
    case "select":
    case "pselect": {
      const count = second === 0 ? 0 : Math.min(first, MAX_DESCRIPTORS);
      const bits = new Uint8Array(readMemory(second, Math.ceil(count / 8)));
      const descriptors = [...Array(count).keys()].filter((fd) => bits[fd >> 3] & 1 << (fd & 7));
      return createCall("poll", descriptors, readTimeout(fifth, name === "select" ? 1e3 : 1e6));
    }
    case "epoll":
    case "epoll2": {
      const entries = readProcFileOrThrow(`${directory}/fdinfo/${first}`).matchAll(/^tfd: *(\d+) events: *(\w+)/gm);
      const descriptors = entries.filter((entry) => parseInt(entry[2], 16) & INPUT_EVENTS).map(([, fd]) => Number(fd));
      const timeoutMs = name === "epoll" ? parseTimeout(args[3]) : readTimeout(fourth);
      return createCall("poll", descriptors.take(MAX_DESCRIPTORS).toArray(), timeoutMs);
    }
    default:
      return createCall("other", [], name === "sleep" || (name === "futex" && fourth !== 0) ? 0 : Infinity);
  }
}
