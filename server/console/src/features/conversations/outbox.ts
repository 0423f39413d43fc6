// Outgoing messages. Each message is shown immediately and keeps one idempotency key, even across a
// reload, so a retry never posts it twice.
import { refreshRoute } from "@/api/cache";
import { isTransient, mutateWithRetry } from "@/api/client";
import { connectionStatus } from "@/api/eventStream";
import type { Conversation, File as StoredFile, Message } from "@/api/types";
import { t } from "@/i18n";
import { randomHex } from "@/lib/browser";
import { privateStorage } from "@/lib/storage";
import { Store } from "@/lib/store";

export interface OutgoingMessage {
  key: string;
  author: string;
  conversation: string;
  body: string;
  attachments: StoredFile[];
  at: string;
  /** The sequence number of the newest message at the time this one was written. */
  afterSeq: number;
  status:
    | { is: "sending" }
    | { is: "sent"; seq: number }
    | { is: "failed"; why: string; transient: boolean };
}

const INTERRUPTED_STATUS = {
  is: "failed",
  why: t("The page closed while this was being sent."),
  transient: false,
} as const;

export const outbox = new Store(
  (privateStorage.get<OutgoingMessage[]>("outbox") ?? []).map((message): OutgoingMessage => ({
    ...message,
    status: INTERRUPTED_STATUS,
  })),
);

privateStorage.onClear(() => outbox.set([]));

/** Other tabs share the same storage key, so this updates only the entry of this message. */
function updateEntry(key: string, next?: OutgoingMessage) {
  const others = (privateStorage.get<OutgoingMessage[]>("outbox") ?? []).filter(
    (message) => message.key !== key,
  );
  privateStorage.set("outbox", next && next.status.is !== "sent" ? [...others, next] : others);
  const messages = [
    ...outbox.value.filter((message) => message.key !== key),
    ...(next ? [next] : []),
  ];
  outbox.set(messages.toSorted((a, b) => a.at.localeCompare(b.at)));
}

export const discardMessage = (message: OutgoingMessage) => updateEntry(message.key);

/** Messages are sent one at a time, so that they arrive in the order in which they were written. */
let sendQueue = Promise.resolve();

export function enqueueMessage(message: OutgoingMessage) {
  const { key, conversation, body, attachments } = message;
  updateEntry(key, { ...message, status: { is: "sending" } });
  sendQueue = sendQueue.then(async () => {
    try {
      const { seq } = await mutateWithRetry(
        "POST /conversations/{conversation}/messages",
        { conversation, body, attachments: attachments.map((file) => file.id) },
        { idempotencyKey: key },
      );
      updateEntry(key, { ...message, status: { is: "sent", seq } });
      refreshRoute("GET /conversations/{conversation}/messages", { conversation });
    } catch (error) {
      updateEntry(key, {
        ...message,
        status: { is: "failed", why: (error as Error).message, transient: isTransient(error) },
      });
    }
  });
}

export function sendMessage(
  conversation: Conversation,
  author: string,
  body: string,
  attachments: StoredFile[],
) {
  const at = new Date().toISOString();
  enqueueMessage({
    key: randomHex(),
    author,
    conversation: conversation.id,
    body,
    attachments,
    at,
    afterSeq: conversation.last_seq,
    status: { is: "sending" },
  });
}

connectionStatus.subscribe(() => {
  if (connectionStatus.value !== "live") return;
  for (const message of outbox.value) {
    if (message.status.is === "failed" && message.status.transient) enqueueMessage(message);
  }
});

/**
 * Whether the conversation already contains this message. Its event can arrive before the HTTP
 * response.
 */
export function hasArrived(
  { status, afterSeq, author, body }: OutgoingMessage,
  messages: Message[],
) {
  if (status.is === "sent") return (messages.at(-1)?.seq ?? 0) >= status.seq;
  return (
    status.is === "sending" &&
    messages
      .slice(-50)
      .some(
        (message) => message.seq > afterSeq && message.author === author && message.body === body,
      )
  );
}
