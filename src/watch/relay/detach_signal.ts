/**
 * Returns `request`, or a copy without its signal if it comes from `Deno.serve`. That server prints a deprecation
 * warning once a request's signal has been read, even by `clone`, and it cancels the response body on a disconnect.
 */
export function detachServerSignal(request: Request): Request {
  if (!navigator.userAgent.startsWith("Deno/") || !hasImmutableHeaders(request)) return request;
  const { url, method, headers } = request;
  return new Request(url, { method, headers, body: request.bodyUsed ? null : request.body });
}

/** Under Deno, only the requests that `Deno.serve` creates have immutable headers. */
function hasImmutableHeaders({ headers }: Request): boolean {
  try {
    headers.delete("x-runwatch-absent");
    return false;
  } catch {
    return true;
  }
}
