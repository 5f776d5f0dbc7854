/** Returns a function that calls `sendSignal` for one signal at a time, so that SIGCONT cannot overtake SIGTSTP. */
export function serializeSignals(sendSignal: (name: Deno.Signal) => Promise<unknown>): (name: Deno.Signal) => void {
  let lastCall: Promise<unknown> = Promise.resolve();
  return (name) => void (lastCall = lastCall.then(() => sendSignal(name)).catch(() => {}));
}
