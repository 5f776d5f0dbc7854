/** Identifies one listener. `channel` is a UUID that is never reused. */
export interface BusAddress {
  runId: string;
  channel: string;
}

/** Answers one request. It must not reject. */
export type BusHandler = (request: string) => Promise<string>;

/** The result of a request. `unreachable` was not delivered, and `unanswered` may have been. */
export type BusResult = { reply: string } | { failure: "unreachable" | "unanswered" };

/** Request and reply between the registry processes of one store. A message is neither stored nor sent twice. */
export interface MessageBus {
  /** Passes the requests for `address` from other processes to `handleRequest`, until the result is disposed of. */
  listen(address: BusAddress, handleRequest: BusHandler): Promise<Disposable>;
  /** Sends `request` to the process that listens on `address`, and waits up to `timeoutMs` for its reply. */
  sendRequest(address: BusAddress, request: string, timeoutMs: number): Promise<BusResult>;
}
