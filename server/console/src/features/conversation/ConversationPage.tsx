// The pages of channels and direct conversations.
import { useQuery } from "@tanstack/react-query";
import { Link, Navigate, useNavigate, useParams } from "@tanstack/react-router";
import { Hash, Lock, LogOut, Users } from "lucide-react";
import { change } from "@/api/cache";
import { call } from "@/api/client";
import { useMe } from "@/api/directory";
import type { Conversation } from "@/api/types";
import { t } from "@/i18n";
import { usePhone } from "@/lib/browser";
import { addressOf, agentPlace, placeOf } from "@/lib/places";
import { useParameters } from "@/lib/useParameters";
import { Button, buttonClass } from "@/ui/Button";
import { confirm, Dialog, openDialog } from "@/ui/dialog";
import { Header } from "@/ui/layout";
import { Menu } from "@/ui/Menu";
import { Avatar, Members, useActor } from "@/ui/people";
import { Chip } from "@/ui/marks";
import { Loaded } from "@/ui/states";
import { ConversationView, FollowButton, useConversation } from "./ConversationView";

export function ChannelPage() {
  const { name } = useParams({ from: "/frame/channels/$name" });
  return <Loaded query={useConversation(`#${name}`)}>{({ id }) => <Room id={id} />}</Loaded>;
}

export function DirectPage() {
  const { name } = useParams({ from: "/frame/dm/$name" });
  const opened = useQuery({ queryKey: ["dm", name], queryFn: () => call("POST /dms", { with: name }) });
  return <Loaded query={opened}>{({ id }) => <Room id={id} />}</Loaded>;
}

/** For a link that knows only a conversation's id. A reflection has no other address. */
export function ConversationRedirect() {
  const { id } = useParams({ from: "/frame/conversations/$id" });
  const [search] = useParameters<"message">();
  return (
    <Loaded query={useConversation(id)}>
      {(it) =>
        it.kind === "reflection" ? (
          <>
            <Header title={t("Reflection")} detail={<span className="truncate">{it.topic}</span>} />
            <ConversationView id={id} focus={search.message} narrow />
          </>
        ) : (
          <Navigate {...placeOf(addressOf(it))} search={search as never} replace />
        )
      }
    </Loaded>
  );
}

function ChannelMembers({ id }: { id: string }) {
  const member = (name: string) => ({ conversation: id, member: name });
  return (
    <Dialog title={t("Members")}>
      <Members
        editable
        names={useConversation(id).data?.members ?? []}
        add={(name) => change("PUT /conversations/{conversation}/members/{member}", member(name))}
        remove={(name) => change("DELETE /conversations/{conversation}/members/{member}", member(name))}
      />
    </Dialog>
  );
}

function ChannelActions({ channel: { id, name, members } }: { channel: Conversation }) {
  const me = { conversation: id, member: useMe().name };
  const navigate = useNavigate();
  const joined = members.includes(me.member);
  const leave = () =>
    confirm({
      title: t("Leave #{name}?", { name }),
      action: t("Leave"),
      onSubmit: async () => {
        await change("DELETE /conversations/{conversation}/members/{member}", me);
        await navigate({ to: "/inbox" });
      },
    });
  return (
    <>
      <Button
        look="ghost"
        icon={Users}
        aria-label={t("{n} member|{n} members", { n: members.length })}
        onClick={() => openDialog(<ChannelMembers id={id} />)}
      >
        {members.length}
      </Button>
      {joined ? (
        <>
          <FollowButton id={id} />
          <Menu actions={[{ label: t("Leave"), icon: LogOut, run: leave }]} />
        </>
      ) : (
        <Button look="primary" onClick={() => change("PUT /conversations/{conversation}/members/{member}", me)}>
          {t("Join")}
        </Button>
      )}
    </>
  );
}

function Room({ id }: { id: string }) {
  const query = useConversation(id);
  const [{ message }] = useParameters<"message">();
  const parent = usePhone() ? { label: t("Chat"), to: "/chat" as const } : undefined;
  const partner = useActor(query.data?.kind === "dm" ? query.data.name : "");
  return (
    <Loaded query={query}>
      {(room) => {
        const direct = room.kind === "dm";
        const Icon = room.private ? Lock : Hash;
        const head = (
          <div className="px-4 pt-10 pb-3 md:px-6">
            {direct ? (
              <Avatar name={room.name} size="large" />
            ) : (
              <div className="grid size-12 place-items-center rounded-[30%] bg-active text-soft">
                <Icon className="size-6!" />
              </div>
            )}
            <h2 className="mt-3 text-xl font-semibold tracking-tight wrap-anywhere">{room.name}</h2>
            <p className="text-base text-muted">
              {!direct
                ? t("Agents read this channel only when someone mentions them.")
                : partner?.kind === "agent"
                  ? t("Every message here wakes {name}.", { name: room.name })
                  : t("Only you and {name} see this conversation.", { name: room.name })}
            </p>
          </div>
        );
        return (
          <>
            <Header
              title={room.name}
              parent={parent}
              icon={direct ? <Avatar name={room.name} /> : <Icon className="text-muted" />}
              detail={
                partner?.status === "archived" ? (
                  <Chip>{t("(archived)")}</Chip>
                ) : (
                  <span className="truncate max-md:hidden">{room.topic}</span>
                )
              }
            >
              {!direct && <ChannelActions channel={room} />}
              {partner?.kind === "agent" && (
                <Link {...agentPlace(room.name)} className={buttonClass("ghost")}>
                  {t("Profile")}
                </Link>
              )}
              {direct && <FollowButton id={id} />}
            </Header>
            <ConversationView id={id} head={head} focus={message} />
          </>
        );
      }}
    </Loaded>
  );
}
