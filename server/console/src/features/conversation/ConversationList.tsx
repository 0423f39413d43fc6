// The reader's channels, direct conversations and unread threads.
import { useNavigate } from "@tanstack/react-router";
import { Hash, Lock, MessageSquare, Plus } from "lucide-react";
import { change } from "@/api/cache";
import { useChannels, useConversations, useMe } from "@/api/directory";
import type { Conversation } from "@/api/types";
import { t } from "@/i18n";
import { addressOf, placeOf } from "@/lib/places";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkbox, NameField, TextField } from "@/ui/form";
import { Header } from "@/ui/layout";
import { Count } from "@/ui/marks";
import { NavGroup, NavLink } from "@/ui/NavLink";
import { Avatar, Name, useActorChoices } from "@/ui/people";
import { Picker } from "@/ui/Picker";

export function NewChannel() {
  const navigate = useNavigate();
  return (
    <FormDialog
      title={t("New channel")}
      action={t("Create channel")}
      onSubmit={async ({ text, optional, checked }) => {
        const { name } = await change("POST /channels", {
          name: text("name"),
          topic: optional("topic"),
          private: checked("private"),
        });
        await navigate(placeOf(`#${name}`));
      }}
    >
      <NameField placeholder="releases" />
      <TextField name="topic" label={t("Topic")} />
      <Checkbox name="private" label={t("Private")} hint={t("Only its members see it.")} />
    </FormDialog>
  );
}

function Entry({ conversation }: { conversation: Conversation }) {
  const { kind, name, topic, unread, mentions, working } = conversation;
  const Icon = kind !== "channel" ? MessageSquare : conversation.private ? Lock : Hash;
  return (
    <NavLink
      place={placeOf(addressOf(conversation))}
      strong={mentions > 0 || (unread > 0 && (kind === "channel" || kind === "dm"))}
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
          <Name name={name} />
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
        <Count urgent n={mentions} label={t("{n} mention|{n} mentions", { n: mentions })} />
      ) : (
        <Count n={unread} label={t("{n} unread", { n: unread })} />
      )}
    </NavLink>
  );
}

const THREADS_SHOWN = 5;

export function ConversationList() {
  const navigate = useNavigate();
  const me = useMe().name;
  const mine = useConversations().data ?? [];
  const entries = (keep: (it: Conversation) => boolean) =>
    mine
      .filter(keep)
      .toSorted((a, b) => a.name.localeCompare(b.name))
      .map((it) => <Entry key={it.id} conversation={it} />);
  const threads = mine
    .filter((it) => it.kind === "task" || it.kind === "issue")
    .toSorted(
      (a, b) => b.mentions - a.mentions || Date.parse(b.last_message_at ?? "") - Date.parse(a.last_message_at ?? ""),
    );

  const channelChoices = [
    { value: "", label: t("New channel"), icon: <Plus className="text-muted" /> },
    ...(useChannels().data ?? [])
      .filter((it) => !it.members.includes(me))
      .map(({ name }) => ({ value: `#${name}`, label: name, icon: <Hash className="text-muted" /> })),
  ];
  const addChannel = (
    <Picker
      label={t("Find a channel")}
      choices={channelChoices}
      onPick={(it) => (it ? navigate(placeOf(it)) : setTimeout(() => openDialog(<NewChannel />)))}
      trigger={<IconButton label={t("Add a channel")} icon={Plus} />}
    />
  );
  const addDirect = (
    <Picker
      label={t("Write to")}
      choices={useActorChoices((it) => it.name !== me)}
      onPick={(name) => navigate(placeOf(`@${name}`))}
      trigger={<IconButton label={t("New direct message")} icon={Plus} />}
    />
  );
  return (
    <>
      <NavGroup title={t("Channels")} action={addChannel}>
        {entries((it) => it.kind === "channel")}
      </NavGroup>
      <NavGroup title={t("Direct messages")} action={addDirect}>
        {entries((it) => it.kind === "dm")}
      </NavGroup>
      {threads.length > 0 && (
        <NavGroup title={t("Unread threads")}>
          {threads.slice(0, THREADS_SHOWN).map((it) => (
            <Entry key={it.id} conversation={it} />
          ))}
        </NavGroup>
      )}
    </>
  );
}

/** On a phone, where there is no sidebar. */
export function ChatPage() {
  return (
    <>
      <Header title={t("Chat")} />
      <div className="overflow-y-auto px-2 pb-4">
        <ConversationList />
      </div>
    </>
  );
}
