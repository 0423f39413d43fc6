// The one view of a conversation: a channel, a direct conversation, or the thread of a task or an issue.
import clsx from "clsx";
import { Bell, BellOff } from "lucide-react";
import { useEffect, useMemo, useState, type ReactNode } from "react";
import { change, useRead } from "@/api/cache";
import { useMe } from "@/api/directory";
import { useFeed } from "@/api/feed";
import type { Conversation, Message, Step } from "@/api/types";
import { t } from "@/i18n";
import { day, sameDay } from "@/i18n/format";
import { visible } from "@/lib/browser";
import { useStore } from "@/lib/store";
import { IconButton } from "@/ui/Button";
import { Log } from "@/ui/Log";
import { Loaded } from "@/ui/states";
import { Composer } from "./Composer";
import { MessageRow, OutgoingRow, WorkingRow } from "./MessageRow";
import { discard, hasArrived, outbox, type Outgoing } from "./outbox";

const SHAPE = {
  position: (message: Message) => message.seq,
  unsettled: ({ deliveries, question, approval }: Message) =>
    question?.state === "open" ||
    approval?.state === "pending" ||
    deliveries.some((it) => it.state === "queued" || it.state === "held"),
  pageSize: 100,
};

type Row = { key: string } & ({ message: Message; previous?: Message } | { outgoing: Outgoing } | { step: Step });
const keyOf = (row: Row) => row.key;

interface Props {
  id: string;
  /** Stands above the first message. */
  head?: ReactNode;
  /** In a reading column, as opposed to the whole width. */
  narrow?: boolean;
  /** The id of a message to open at and mark. */
  focus?: string | null;
  /** Where to open otherwise. By default, at the first unread message. */
  opening?: "top" | "end";
}

export const useConversation = (conversation: string) => useRead("GET /conversations/{conversation}", { conversation });

export function ConversationView(props: Props) {
  const conversation = useConversation(props.id);
  const feed = useFeed("GET /conversations/{conversation}/messages", { conversation: props.id }, SHAPE);

  // The message to open at may be further back than the first page.
  const { older, data } = feed;
  const seeking = Boolean(props.focus && older && !older.isError && data && !data.some((it) => it.id === props.focus));
  useEffect(() => {
    if (seeking && !older?.isPending) older?.mutate();
  }, [seeking, older]);

  return (
    <Loaded query={conversation}>
      {(it) => (
        <Loaded query={seeking ? { ...feed, data: undefined } : feed}>
          {(messages) => (
            <Thread key={`${it.id} ${props.focus}`} {...props} conversation={it} messages={messages} older={older} />
          )}
        </Loaded>
      )}
    </Loaded>
  );
}

function Divider({ unread, children }: { unread?: boolean; children: ReactNode }) {
  const rule = clsx("h-px flex-1", unread ? "bg-bad/40" : "bg-line");
  return (
    <div
      className={clsx(
        "flex items-center gap-3 px-4 pt-3 pb-1 text-xs font-medium md:px-6",
        unread ? "text-bad" : "text-muted",
      )}
    >
      <span className={rule} />
      {children}
      <span className={rule} />
    </div>
  );
}

const GROUP_MS = 5 * 60_000;

const continues = (message: Message, previous?: Message) =>
  previous?.kind === "text" &&
  message.kind === "text" &&
  previous.author === message.author &&
  Date.parse(message.at) - Date.parse(previous.at) < GROUP_MS;

interface ThreadProps extends Props {
  conversation: Conversation;
  messages: Message[];
  older: Parameters<typeof Log>[0]["older"];
}

function Thread({ conversation, messages, older, head, narrow, focus, opening }: ThreadProps) {
  const { id, kind, read_seq, working } = conversation;
  const me = useMe().name;
  const outgoing = useStore(outbox);
  const [sent, setSent] = useState(0);

  // The divider stays where reading began, though the cursor moves on.
  const [unreadFrom] = useState(conversation.unread > 0 ? read_seq + 1 : undefined);
  const [startAt] = useState(() => {
    const unread = unreadFrom && (messages.find((it) => it.seq >= unreadFrom) ?? messages.at(-1))?.id;
    const onlyDescription = (kind === "task" || kind === "issue") && messages.every((it) => it.kind === "notice");
    if (focus || opening === "end") return focus ?? undefined;
    return opening === "top" || onlyDescription ? "top" : unread || undefined;
  });

  const rows = useMemo(
    (): Row[] => [
      ...messages.map((message, index) => ({ key: message.id, message, previous: messages[index - 1] })),
      ...outgoing
        .filter((it) => it.conversation === id && it.author === me && !hasArrived(it, messages))
        .map((it) => ({ key: it.key, outgoing: it })),
      ...working.map((step) => ({ key: `@${step.agent}`, step })),
    ],
    [messages, outgoing, working, id, me],
  );
  useEffect(() => {
    for (const it of outgoing)
      if (it.conversation === id && it.status.is === "sent" && hasArrived(it, messages)) discard(it);
  }, [outgoing, messages, id]);

  const [atEnd, setAtEnd] = useState(false);
  const inSight = useStore(visible);
  const through = messages.at(-1)?.seq ?? 0;
  const behind = through > read_seq;
  useEffect(() => {
    if (!atEnd || !inSight || !behind) return;
    // If this fails, the messages only stay unread.
    change("POST /conversations/{conversation}/read", { conversation: id, through }).catch(() => {});
  }, [atEnd, inSight, behind, id, through]);

  const draw = (row: Row) => {
    if ("step" in row) return <WorkingRow step={row.step} />;
    if ("outgoing" in row) {
      const last = messages.at(-1);
      return (
        <OutgoingRow
          outgoing={row.outgoing}
          continued={continues({ ...last!, kind: "text", author: me, at: row.outgoing.at }, last)}
        />
      );
    }
    const { message, previous } = row;
    const newDay = !previous || !sameDay(message.at, previous.at);
    const firstUnread = message.seq === unreadFrom;
    return (
      <>
        {(newDay || firstUnread) && (
          <Divider unread={firstUnread}>
            {[newDay && day(message.at), firstUnread && t("New messages")].filter(Boolean).join(" · ")}
          </Divider>
        )}
        <MessageRow
          message={message}
          continued={!newDay && !firstUnread && continues(message, previous)}
          marked={message.id === focus}
        />
      </>
    );
  };

  const width = narrow ? "mx-auto w-full max-w-reading" : undefined;
  return (
    <>
      <Log
        label={t("Messages")}
        items={rows}
        keyOf={keyOf}
        rowHeight={56}
        head={head}
        older={older}
        startAt={startAt}
        jump={sent}
        onFollowing={setAtEnd}
        className={width}
      >
        {draw}
      </Log>
      <div className={clsx("px-3 md:px-6", width)}>
        <Composer conversation={conversation} onSent={() => setSent(sent + 1)} />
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
      onClick={() => change("POST /conversations/{conversation}/follow", { conversation: id, following: !following })}
    />
  );
}
