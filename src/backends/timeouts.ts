/** Timeout for a backend request whose result the operation requires, as in `stop` and `resume`. */
export const BACKEND_TIMEOUT_MS = 15_000;
