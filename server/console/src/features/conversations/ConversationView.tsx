// The view shared by all conversations: channels, direct messages, and task and issue threads.
import clsx from "clsx";
import { Bell, BellOff } from "lucide-react";
import { useEffect, useMemo, useState, type ReactNode } from "react";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import { useFeed } from "@/api/feed";
import { useMe } from "@/api/sharedQueries";
import type { Conversation, Message, Step } from "@/api/types";
import { t } from "@/i18n";
import { formatDayHeading, isSameDay } from "@/i18n/format";
import { pageVisible } from "@/lib/browser";
import { useStore } from "@/lib/store";
import { IconButton } from "@/ui/Button";
import { QueryResult } from "@/ui/states";
import { VirtualLog } from "@/ui/VirtualLog";
import { Composer } from "./Composer";
import { MessageRow, OutgoingRow, WorkingRow } from "./MessageRow";
import { discardMessage, hasArrived, outbox, type OutgoingMessage } from "./outbox";

const FEED_OPTIONS = {
  position: (message: Message) => message.seq,
  mayChange: ({ deliveries, question, approval }: Message) =>
    question?.state === "open" ||
    approval?.state === "pending" ||
    deliveries.some((delivery) => delivery.state === "queued" || delivery.state === "held"),
  pageSize: 100,
};

type ConversationRow = { key: string } & (
  { message: Message; previous?: Message } | { outgoing: OutgoingMessage } | { step: Step }
);
const getKey = (row: ConversationRow) => row.key;

interface ConversationViewProps {
  id: string;
  /** Rendered above the first message. */
  header?: ReactNode;
  /** Uses a reading-width column instead of the full width. */
  narrow?: boolean;
  /** The ID of a message to scroll to and highlight. */
  focus?: string | null;
  /** Where to start if there is no `focus`. Defaults to the first unread message. */
  initialPosition?: "top" | "end";
}

export const useConversation = (conversation: string) =>
  useApiQuery("GET /conversations/{conversation}", { conversation });

export function ConversationView(props: ConversationViewProps) {
  const conversation = useConversation(props.id);
  const feed = useFeed(
    "GET /conversations/{conversation}/messages",
    { conversation: props.id },
    FEED_OPTIONS,
  );

  // The focused message may be older than the first page, so load pages until it appears.
  const { older, data } = feed;
  const loadingFocus = Boolean(
    props.focus &&
    older &&
    !older.isError &&
    data &&
    !data.some((message) => message.id === props.focus),
  );
  useEffect(() => {
    if (loadingFocus && !older?.isPending) older?.mutate();
  }, [loadingFocus, older]);

  return (
    <QueryResult query={conversation}>
      {(loaded) => (
        <QueryResult query={loadingFocus ? { ...feed, data: undefined } : feed}>
          {(messages) => (
            <MessageList
              key={`${loaded.id} ${props.focus}`}
              {...props}
              conversation={loaded}
              messages={messages}
              older={older}
            />
          )}
        </QueryResult>
      )}
    </QueryResult>
  );
}

function Divider({ unread, children }: { unread?: boolean; children: ReactNode }) {
  const lineClasses = clsx("h-px flex-1", unread ? "bg-bad/40" : "bg-line");
  return (
    <div
      className={clsx(
        "flex items-center gap-3 px-4 pt-3 pb-1 text-xs font-medium md:px-6",
        unread ? "text-bad" : "text-muted",
      )}
    >
      <span className={lineClasses} />
      {children}
      <span className={lineClasses} />
    </div>
  );
}

const GROUPING_WINDOW_MS = 5 * 60_000;

const continuesGroup = (message: Message, previous?: Message) =>
  previous?.kind === "text" &&
  message.kind === "text" &&
  previous.author === message.author &&
  Date.parse(message.at) - Date.parse(previous.at) < GROUPING_WINDOW_MS;

interface MessageListProps extends ConversationViewProps {
  conversation: Conversation;
  messages: Message[];
  older: Parameters<typeof VirtualLog>[0]["older"];
}

function MessageList({
  conversation,
  messages,
  older,
  header,
  narrow,
  focus,
  initialPosition,
}: MessageListProps) {
  const { id, kind, read_seq, working } = conversation;
  const me = useMe().name;
  const outgoing = useStore(outbox);
  const [sentCount, setSentCount] = useState(0);

  // The unread divider stays at its initial position while the read cursor advances.
  const [unreadFrom] = useState(conversation.unread > 0 ? read_seq + 1 : undefined);
  const [startAt] = useState(() => {
    const unread =
      unreadFrom && (messages.find((message) => message.seq >= unreadFrom) ?? messages.at(-1))?.id;
    const onlyDescription =
      (kind === "task" || kind === "issue") &&
      messages.every((message) => message.kind === "notice");
    if (focus || initialPosition === "end") return focus ?? undefined;
    return initialPosition === "top" || onlyDescription ? "top" : unread || undefined;
  });

  const rows = useMemo(
    (): ConversationRow[] => [
      ...messages.map((message, index) => ({
        key: message.id,
        message,
        previous: messages[index - 1],
      })),
      ...outgoing
        .filter(
          (message) =>
            message.conversation === id && message.author === me && !hasArrived(message, messages),
        )
        .map((message) => ({ key: message.key, outgoing: message })),
      ...working.map((step) => ({ key: `@${step.agent}`, step })),
    ],
    [messages, outgoing, working, id, me],
  );
  useEffect(() => {
    for (const message of outgoing) {
      if (
        message.conversation === id &&
        message.status.is === "sent" &&
        hasArrived(message, messages)
      ) {
        discardMessage(message);
      }
    }
  }, [outgoing, messages, id]);

  const [atEnd, setAtEnd] = useState(false);
  const isPageVisible = useStore(pageVisible);
  const lastSeq = messages.at(-1)?.seq ?? 0;
  const hasUnread = lastSeq > read_seq;
  useEffect(() => {
    if (!atEnd || !isPageVisible || !hasUnread) return;
    // A failure is harmless: the messages stay unread.
    mutateAndRefresh("POST /conversations/{conversation}/read", {
      conversation: id,
      through: lastSeq,
    }).catch(() => {});
  }, [atEnd, isPageVisible, hasUnread, id, lastSeq]);

  const renderRow = (row: ConversationRow) => {
    if ("step" in row) return <WorkingRow step={row.step} />;
    if ("outgoing" in row) {
      const last = messages.at(-1);
      return (
        <OutgoingRow
          outgoing={row.outgoing}
          continued={continuesGroup(
            { ...last!, kind: "text", author: me, at: row.outgoing.at },
            last,
          )}
        />
      );
    }
    const { message, previous } = row;
    const newDay = !previous || !isSameDay(message.at, previous.at);
    const firstUnread = message.seq === unreadFrom;
    return (
      <>
        {(newDay || firstUnread) && (
          <Divider unread={firstUnread}>
            {[newDay && formatDayHeading(message.at), firstUnread && t("New messages")]
              .filter(Boolean)
              .join(" · ")}
          </Divider>
        )}
        <MessageRow
          message={message}
          continued={!newDay && !firstUnread && continuesGroup(message, previous)}
          highlighted={message.id === focus}
        />
      </>
    );
  };

  const widthClasses = narrow ? "mx-auto w-full max-w-reading" : undefined;
  return (
    <>
      <VirtualLog
        label={t("Messages")}
        items={rows}
        getKey={getKey}
        rowHeight={56}
        header={header}
        older={older}
        startAt={startAt}
        scrollToEndSignal={sentCount}
        onFollowingChange={setAtEnd}
        className={widthClasses}
      >
        {renderRow}
      </VirtualLog>
      <div className={clsx("px-3 md:px-6", widthClasses)}>
        <Composer conversation={conversation} onSent={() => setSentCount(sentCount + 1)} />
      </div>
    </>
  );
}

export function FollowButton({ id }: { id: string }) {
  const following = useConversation(id).data?.following;
  if (following === undefined) return null;
  return (
    <IconButton
      label={following ? t("Stop following") : t("Follow")}
      icon={following ? Bell : BellOff}
      onClick={() =>
        mutateAndRefresh("POST /conversations/{conversation}/follow", {
          conversation: id,
          following: !following,
        })
      }
    />
  );
}
