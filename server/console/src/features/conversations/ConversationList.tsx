// The current user's channels, direct messages and unread threads.
import { useNavigate } from "@tanstack/react-router";
import { Hash, Lock, MessageSquare, Plus } from "lucide-react";
import { useChannels, useConversations, useMe } from "@/api/sharedQueries";
import type { Conversation } from "@/api/types";
import { t } from "@/i18n";
import { conversationAddress, conversationLink } from "@/lib/links";
import { ActorName, Avatar, useActorChoices } from "@/ui/actors";
import { IconButton } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { CountBadge } from "@/ui/indicators";
import { PageHeader } from "@/ui/layout";
import { NavGroup, NavLink } from "@/ui/NavLink";
import { Picker } from "@/ui/Picker";
import { NewChannelDialog } from "./NewChannelDialog";

function ConversationLink({ conversation }: { conversation: Conversation }) {
  const { kind, name, topic, unread, mentions, working } = conversation;
  const ChannelIcon = conversation.private ? Lock : Hash;
  const Icon = kind === "channel" ? ChannelIcon : MessageSquare;
  return (
    <NavLink
      link={conversationLink(conversationAddress(conversation))}
      bold={mentions > 0 || (unread > 0 && (kind === "channel" || kind === "dm"))}
      icon={
        kind === "dm" ? (
          <span className="-mx-0.5">
            <Avatar name={name} />
          </span>
        ) : (
          <Icon />
        )
      }
    >
      <span className="flex min-w-0 flex-1 items-center gap-1.5">
        {kind === "dm" ? (
          <ActorName name={name} />
        ) : (
          <span className="truncate">{kind === "channel" ? name : `${name} ${topic}`}</span>
        )}
        {working.length > 0 && (
          <span
            role="img"
            aria-label={t("Working")}
            className="size-1.5 shrink-0 animate-pulse rounded-full bg-accent"
          />
        )}
      </span>
      {mentions > 0 ? (
        <CountBadge
          urgent
          count={mentions}
          label={t("{n} mention|{n} mentions", { n: mentions })}
        />
      ) : (
        <CountBadge count={unread} label={t("{n} unread", { n: unread })} />
      )}
    </NavLink>
  );
}

const MAX_THREADS_SHOWN = 5;

export function ConversationList() {
  const navigate = useNavigate();
  const me = useMe().name;
  const conversations = useConversations().data ?? [];
  const renderLinks = (predicate: (conversation: Conversation) => boolean) =>
    conversations
      .filter(predicate)
      .toSorted((a, b) => a.name.localeCompare(b.name))
      .map((conversation) => (
        <ConversationLink key={conversation.id} conversation={conversation} />
      ));
  const threads = conversations
    .filter((conversation) => conversation.kind === "task" || conversation.kind === "issue")
    .toSorted(
      (a, b) =>
        b.mentions - a.mentions ||
        Date.parse(b.last_message_at ?? "") - Date.parse(a.last_message_at ?? ""),
    );

  const channelChoices = [
    { value: "", label: t("New channel"), icon: <Plus className="text-muted" /> },
    ...(useChannels().data ?? [])
      .filter((channel) => !channel.members.includes(me))
      .map(({ name }) => ({
        value: `#${name}`,
        label: name,
        icon: <Hash className="text-muted" />,
      })),
  ];
  const channelPicker = (
    <Picker
      label={t("Find a channel")}
      choices={channelChoices}
      onPick={(address) =>
        address
          ? navigate(conversationLink(address))
          : setTimeout(() => openDialog(<NewChannelDialog />))
      }
      trigger={<IconButton label={t("Add a channel")} icon={Plus} />}
    />
  );
  const directMessagePicker = (
    <Picker
      label={t("Send a message to")}
      choices={useActorChoices((actor) => actor.name !== me)}
      onPick={(name) => navigate(conversationLink(`@${name}`))}
      trigger={<IconButton label={t("New direct message")} icon={Plus} />}
    />
  );
  return (
    <>
      <NavGroup title={t("Channels")} action={channelPicker}>
        {renderLinks((conversation) => conversation.kind === "channel")}
      </NavGroup>
      <NavGroup title={t("Direct messages")} action={directMessagePicker}>
        {renderLinks((conversation) => conversation.kind === "dm")}
      </NavGroup>
      {threads.length > 0 && (
        <NavGroup title={t("Unread threads")}>
          {threads.slice(0, MAX_THREADS_SHOWN).map((thread) => (
            <ConversationLink key={thread.id} conversation={thread} />
          ))}
        </NavGroup>
      )}
    </>
  );
}

/** The conversation list as a page, for phones, which have no sidebar. */
export function ChatPage() {
  return (
    <>
      <PageHeader title={t("Chat")} />
      <div className="overflow-y-auto px-2 pb-4">
        <ConversationList />
      </div>
    </>
  );
}
