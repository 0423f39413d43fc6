// The connection that delivers server events. It uses an event stream that resumes from a cursor,
// and falls back to polling where streaming does not work.
import { createParser } from "eventsource-parser";
import { pageVisible } from "@/lib/browser";
import { Store } from "@/lib/store";
import { callApi, hasCode, request } from "./client";
import type { EventRecord } from "./types";

export const connectionStatus = new Store<"connecting" | "live" | "lost">("connecting");

/**
 * The server sends its first event immediately, so this much silence means that a proxy is
 * buffering.
 */
const FIRST_EVENT_TIMEOUT_MS = 4000;
/** Slightly longer than two `stream.alive` intervals. */
const SILENCE_TIMEOUT_MS = 40_000;
const POLL_INTERVAL_MS = 1500;
/** Browsers allow six connections per host, so a hidden tab closes its stream and polls. */
const HIDDEN_POLL_INTERVAL_MS = 10_000;
const STREAM_RETRY_DELAY_MS = 120_000;

interface ServerEventListener {
  onEvent: (onEvent: EventRecord) => void;
  /** Also called for the first connection. */
  onConnected: () => void;
  onSignedOut: () => void;
}

/** Delivers each stored event once, in order, until the returned function is called. */
export function subscribeToEvents(listener: ServerEventListener) {
  let cursor: string | undefined;
  let stopped = false;
  let currentAttempt = new AbortController();
  let pollUntil = 0;

  const markConnected = () => {
    if (connectionStatus.value === "live") return;
    connectionStatus.set("live");
    listener.onConnected();
  };
  const deliver = (event: EventRecord) => {
    cursor = event.id ?? cursor;
    listener.onEvent(event);
  };

  async function readStream(controller: AbortController) {
    let silenceTimer = setTimeout(() => {
      pollUntil = Date.now() + STREAM_RETRY_DELAY_MS;
      controller.abort();
    }, FIRST_EVENT_TIMEOUT_MS);
    const parser = createParser({
      onEvent: ({ data }) => {
        clearTimeout(silenceTimer);
        silenceTimer = setTimeout(() => controller.abort(), SILENCE_TIMEOUT_MS);
        deliver(JSON.parse(data));
        markConnected();
      },
    });
    try {
      const response = await request("GET /events", { cursor }, { signal: controller.signal });
      const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        parser.feed(chunk.value);
      }
    } finally {
      clearTimeout(silenceTimer);
    }
  }

  /** Polls once and returns the delay before the next poll, in milliseconds. */
  async function poll() {
    const page = await callApi(
      "GET /events/poll",
      { cursor },
      { signal: AbortSignal.timeout(SILENCE_TIMEOUT_MS) },
    );
    if (stopped) return 0;
    for (const event of page.items) deliver(event);
    cursor = page.next_cursor ?? cursor;
    markConnected();
    if (page.items.length >= 50) return 0;
    return pageVisible.value ? POLL_INTERVAL_MS : HIDDEN_POLL_INTERVAL_MS;
  }

  async function run() {
    let failures = 0;
    while (!stopped) {
      const controller = new AbortController();
      currentAttempt = controller;
      let delayMs = 250;
      try {
        if (pageVisible.value && Date.now() >= pollUntil) await readStream(controller);
        else delayMs = await poll();
        failures = 0;
      } catch (error) {
        if (hasCode(error, "unauthenticated")) return listener.onSignedOut();
        if (controller.signal.aborted) continue;
        failures = connectionStatus.value === "live" ? 1 : failures + 1;
        connectionStatus.set("lost");
        delayMs = Math.min(3000, 250 * failures) * (0.75 + Math.random() / 2);
      }
      if (controller.signal.aborted) continue;
      await new Promise((resolve) => {
        setTimeout(resolve, delayMs);
        controller.signal.addEventListener("abort", resolve);
      });
    }
  }

  const unsubscribeVisibility = pageVisible.subscribe(() => currentAttempt.abort());
  void run();
  return () => {
    stopped = true;
    unsubscribeVisibility();
    currentAttempt.abort();
    connectionStatus.set("connecting");
  };
}
