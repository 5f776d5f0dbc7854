import { startTimer } from "../os/timers.ts";
import { createHttpError, createNetworkError, RegistryError } from "./registry_error.ts";

/** Options of one request. */
export interface RequestOptions {
  /** Aborting it rejects the request with the signal's reason. */
  signal?: AbortSignal;
  /** Default: 10,000. */
  timeoutMs?: number;
}

export interface JsonRequestOptions extends RequestOptions {
  /** Serialized as JSON, unless it is a `Uint8Array`. */
  body?: unknown;
  /** For a request that is not idempotent. Deno resends any other request when a reused connection breaks. */
  atMostOnce?: boolean;
}

const DEFAULT_TIMEOUT_MS = 10_000;
/** The maximum length of `RegistryError.reason`, in UTF-16 code units. */
const MAX_REASON_LENGTH = 300;

/**
 * The HTTP transport of the registry client and the relay client. Its methods throw a {@linkcode RegistryError} for
 * every failure except an aborted `signal`. The constructor never throws: each request validates the options.
 */
export class HttpClient {
  /** The base URL without surrounding whitespace and trailing slashes. */
  readonly baseUrl: string;
  readonly #headers: Record<string, string>;

  constructor(baseUrl: string, headers: Record<string, string> = {}) {
    this.baseUrl = String(baseUrl).trim().replace(/\/+$/, "");
    this.#headers = { ...headers };
  }

  /** Returns the parsed response body, or undefined if it is empty. `timeoutMs` includes reading the body. */
  requestJson<T>(method: string, path: string, options: JsonRequestOptions = {}): Promise<T> {
    return this.#sendRequest(method, path, options, async (response) => {
      const text = await response.text();
      try {
        return text === "" ? undefined : JSON.parse(text);
      } catch {
        throw this.#createContentTypeError(response, "JSON");
      }
    });
  }

  /**
   * Sends a GET request, or with `body` a POST request, and returns once the response headers have arrived, which is
   * all that `timeoutMs` covers. The caller reads or cancels the body, and aborting `signal` aborts it. The response
   * must have the content type `accept`, if that is set.
   */
  openStream(path: string, options: JsonRequestOptions & { accept?: string } = {}): Promise<Response> {
    const { accept } = options, method = options.body === undefined ? "GET" : "POST";
    return this.#sendRequest(method, path, { ...options, isStreaming: true }, async (response) => {
      if (!accept || response.headers.get("Content-Type")?.startsWith(accept)) return response;
      await response.body?.cancel();
      throw this.#createContentTypeError(response, accept);
    });
  }

  /** Opens an SSE response. The caller aborts `signal` to close the connection. */
  openEventStream(path: string, signal: AbortSignal): Promise<Response> {
    return this.openStream(path, { signal, accept: "text/event-stream" });
  }

  async #sendRequest<T>(
    method: string,
    path: string,
    options: JsonRequestOptions & { accept?: string; isStreaming?: boolean },
    readResponse: (response: Response) => Promise<T>,
  ): Promise<T> {
    const { body, signal, timeoutMs = DEFAULT_TIMEOUT_MS, atMostOnce, accept, isStreaming } = options;
    signal?.throwIfAborted();
    this.#validateOptions();
    const headers = { ...this.#headers };
    if (accept) headers.Accept = accept;
    const isRaw = body instanceof Uint8Array;
    if (body !== undefined) headers["Content-Type"] = isRaw ? "application/octet-stream" : "application/json";
    const controller = new AbortController();
    const abortRequest = () => controller.abort();
    const timer = startTimer(timeoutMs, abortRequest);
    signal?.addEventListener("abort", abortRequest);
    try {
      const data = isRaw ? body as Uint8Array<ArrayBuffer> : JSON.stringify(body);
      const init = { method, headers, body: atMostOnce ? new Blob([data]) : data, signal: controller.signal };
      const response = await fetch(this.baseUrl + path, init);
      if (!response.ok) throw await this.#readHttpError(response);
      return await readResponse(response);
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof RegistryError) throw error;
      if (!controller.signal.aborted) throw createNetworkError(this.baseUrl, error);
      throw new RegistryError("network", `the request to ${this.baseUrl} timed out after ${timeoutMs} ms`);
    } finally {
      timer.cancel();
      if (!isStreaming) signal?.removeEventListener("abort", abortRequest);
    }
  }

  /** `fetch` would report an invalid URL or header as a network error, in a message that quotes the credential. */
  #validateOptions(): void {
    if (!/^https?:\/\/[^/@\s]+(\/[^?#]*)?$/i.test(this.baseUrl) || !URL.canParse(this.baseUrl)) {
      throw new RegistryError("client", "the base URL must look like http://host:7433/v1, with no user name or query");
    }
    for (const [name, value] of Object.entries(this.#headers)) {
      if (/[^\t -~\x80-\xff]/.test(value)) {
        throw new RegistryError("client", `the ${name} header contains a line break or another invalid character`);
      }
    }
  }

  async #readHttpError(response: Response): Promise<RegistryError> {
    const error = createHttpError(this.baseUrl, response.status, await readErrorReason(response));
    if (error.status === 404 && new URL(this.baseUrl).pathname === "/") error.message += " (a base URL ends in /v1)";
    return error;
  }

  #createContentTypeError({ headers, status }: Response, expectedType: string): RegistryError {
    const actualType = headers.get("Content-Type") ?? "none";
    const message = `the response from ${this.baseUrl} is not ${expectedType} (Content-Type: ${actualType})`;
    return new RegistryError("server", message, { status });
  }
}

/** Reads the message from either of the protocol's two error formats, `{detail}` and `{error}`. */
async function readErrorReason(response: Response): Promise<string | undefined> {
  const body = await response.json().catch(() => undefined);
  const reason = body?.detail ?? body?.error;
  return typeof reason === "string" ? reason.slice(0, MAX_REASON_LENGTH) : undefined;
}
