import { allocateStruct, libc } from "./libc.ts";
import { C, getSignalNumber } from "./platform.ts";

/** Returns whether this process ignores `signal`. The handler is the first member of `struct sigaction`. */
export function isSignalIgnored(signal: number): boolean {
  const action = allocateStruct();
  libc.sigaction(signal, null, action);
  return new BigUint64Array(action.buffer)[0] === BigInt(C.SIG_IGN);
}

/**
 * Sets the disposition of `signals`, and restores their handlers when the result is disposed of. Hold it only around
 * synchronous calls, because Deno's listeners receive none of `signals` meanwhile.
 */
export function overrideSignals(signals: readonly number[], disposition: "ignore" | "default"): Disposable {
  const stack = new DisposableStack(), action = allocateStruct();
  new BigUint64Array(action.buffer)[0] = BigInt(disposition === "ignore" ? C.SIG_IGN : C.SIG_DFL);
  for (const signal of signals) {
    const previousAction = allocateStruct();
    if (libc.sigaction(signal, action, previousAction) !== 0) continue;
    stack.defer(() => void libc.sigaction(signal, previousAction, null));
  }
  return stack;
}

/**
 * Keeps SIGHUP, SIGINT and SIGTERM ignored if they are now, as under `nohup`. Deno installs handlers for all three when
 * the first listener for any signal is added, so this makes it do that and then ignores them again.
 */
export function preserveIgnoredSignals(): void {
  const signals = (["SIGHUP", "SIGINT", "SIGTERM"] as const).map(getSignalNumber).filter(isSignalIgnored);
  if (signals.length === 0) return;
  const ignoreSignal = (): void => {};
  Deno.addSignalListener("SIGCHLD", ignoreSignal);
  Deno.removeSignalListener("SIGCHLD", ignoreSignal);
  overrideSignals(signals, "ignore");
}
