// One request to the API.
import { t } from "@/i18n";
import { randomKey } from "@/lib/browser";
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

/** Whether the same request may work in a moment. */
export const isTransient = (error: unknown) => hasCode(error, "unreachable", "unavailable");

const unreachable = () => new ApiError("unreachable", t("The server cannot be reached."));

function locate(route: Route, input: object, hasJsonBody: boolean) {
  const rest: Record<string, unknown> = { ...input };
  const path = route.replace(/^\w+ /, "/api/v1").replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = String(rest[name]);
    delete rest[name];
    return encodeURIComponent(value);
  });
  if (hasJsonBody) return { url: path, body: JSON.stringify(rest) };
  const query = new URLSearchParams(
    Object.entries(rest).flatMap(([name, value]) => [value ?? []].flat().map((it) => [name, String(it)])),
  ).toString();
  return { url: query ? `${path}?${query}` : path };
}

export const urlOf = <R extends Route>(route: R, input: Input<R>) => locate(route, input, false).url;

interface Options {
  signal?: AbortSignal;
  /** Makes a repeat of this mutation harmless. */
  key?: string;
  upload?: Blob;
}

export async function request<R extends Route>(route: R, input: Input<R>, { signal, key, upload }: Options = {}) {
  const method = route.slice(0, route.indexOf(" "));
  const { url, body } = locate(route, input, !upload && method !== "GET" && method !== "DELETE");
  const headers = new Headers();
  if (method !== "GET") headers.set("Idempotency-Key", key ?? randomKey());
  if (body ?? upload) headers.set("Content-Type", upload ? "application/octet-stream" : "application/json");

  const response = await fetch(url, { method, headers, body: upload ?? body, signal }).catch(() => undefined);
  if (response?.ok) return response;
  // A reply that is no problem document comes from a proxy that could not reach the server either.
  const problem: Partial<Problem> | undefined = await response?.json().catch(() => undefined);
  throw problem?.code ? new ApiError(problem.code, problem.detail ?? problem.code) : unreachable();
}

export async function call<R extends Route>(route: R, input: Input<R>, options?: Options): Promise<Output<R>> {
  const response = await request(route, input, options);
  return response.json().catch(() => Promise.reject(unreachable()));
}

export const pause = (ms: number) => new Promise((resume) => setTimeout(resume, ms));

/** A mutation that rides out a short outage: it is repeated under one key, so it happens once. */
export async function mutate<R extends Route>(route: R, input: Input<R>, options: Options = {}) {
  const key = options.key ?? randomKey();
  for (let attempt = 1; ; attempt++) {
    try {
      return await call(route, input, { ...options, key });
    } catch (error) {
      if (attempt > 3 || !isTransient(error) || options.signal?.aborted) throw error;
      await pause(attempt * 400);
    }
  }
}
