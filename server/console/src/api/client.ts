// The HTTP client for the API.
import { t } from "@/i18n";
import { randomHex } from "@/lib/browser";
import type { Code, Input, Output, Problem, Route } from "./types";

class ApiError extends Error {
  constructor(
    readonly code: Code | "unreachable",
    detail: string,
  ) {
    super(detail);
  }
}

export const hasCode = (error: unknown, ...codes: ApiError["code"][]) =>
  error instanceof ApiError && codes.includes(error.code);

/** Whether retrying the same request may succeed. */
export const isTransient = (error: unknown) => hasCode(error, "unreachable", "unavailable");

const unreachableError = () => new ApiError("unreachable", t("The server cannot be reached."));

function buildRequest(route: Route, input: object, hasJsonBody: boolean) {
  const fields: Record<string, unknown> = { ...input };
  const path = route.replace(/^\w+ /, "/api/v1").replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = String(fields[name]);
    delete fields[name];
    return encodeURIComponent(value);
  });
  if (hasJsonBody) return { url: path, body: JSON.stringify(fields) };
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(fields)) {
    for (const element of [value ?? []].flat()) params.append(name, String(element));
  }
  const query = params.toString();
  return { url: query ? `${path}?${query}` : path };
}

export const apiUrl = <R extends Route>(route: R, input: Input<R>) =>
  buildRequest(route, input, false).url;

interface RequestOptions {
  signal?: AbortSignal;
  /** Makes it safe to repeat a mutation. */
  idempotencyKey?: string;
  upload?: Blob;
}

export async function request<R extends Route>(
  route: R,
  input: Input<R>,
  { signal, idempotencyKey, upload }: RequestOptions = {},
) {
  const method = route.slice(0, route.indexOf(" "));
  const { url, body } = buildRequest(
    route,
    input,
    !upload && method !== "GET" && method !== "DELETE",
  );
  const headers = new Headers();
  if (method !== "GET") headers.set("Idempotency-Key", idempotencyKey ?? randomHex());
  if (body ?? upload) {
    headers.set("Content-Type", upload ? "application/octet-stream" : "application/json");
  }

  const response = await fetch(url, { method, headers, body: upload ?? body, signal }).catch(
    () => undefined,
  );
  if (response?.ok) return response;
  // A response that is not a problem document comes from a proxy that could not reach the server.
  const problem: Partial<Problem> | undefined = await response?.json().catch(() => undefined);
  throw problem?.code
    ? new ApiError(problem.code, problem.detail ?? problem.code)
    : unreachableError();
}

export async function callApi<R extends Route>(
  route: R,
  input: Input<R>,
  options?: RequestOptions,
): Promise<Output<R>> {
  const response = await request(route, input, options);
  return response.json().catch(() => Promise.reject(unreachableError()));
}

export const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

const MAX_RETRIES = 3;

/**
 * Retries a mutation through a short outage. Every attempt uses the same idempotency key, so the
 * server applies the mutation once.
 */
export async function mutateWithRetry<R extends Route>(
  route: R,
  input: Input<R>,
  options: RequestOptions = {},
) {
  const idempotencyKey = options.idempotencyKey ?? randomHex();
  for (let attempt = 1; ; attempt++) {
    try {
      return await callApi(route, input, { ...options, idempotencyKey });
    } catch (error) {
      if (attempt > MAX_RETRIES || !isTransient(error) || options.signal?.aborted) throw error;
      await sleep(attempt * 400);
    }
  }
}
