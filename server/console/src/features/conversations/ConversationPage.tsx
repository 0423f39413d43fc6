// The pages for channels and direct messages.
import { useQuery } from "@tanstack/react-query";
import { Link, Navigate, useNavigate, useParams } from "@tanstack/react-router";
import { Hash, Lock, LogOut, Users } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import { callApi } from "@/api/client";
import { useMe } from "@/api/sharedQueries";
import type { Actor, Conversation } from "@/api/types";
import { t } from "@/i18n";
import { useIsPhone } from "@/lib/browser";
import { agentLink, conversationAddress, conversationLink } from "@/lib/links";
import { useSearchParams } from "@/lib/useSearchParams";
import { Avatar, MemberList, useActor } from "@/ui/actors";
import { Button, buttonClass } from "@/ui/Button";
import { Dialog, openConfirmDialog, openDialog } from "@/ui/dialog";
import { Chip } from "@/ui/indicators";
import { PageHeader } from "@/ui/layout";
import { Menu } from "@/ui/Menu";
import { QueryResult } from "@/ui/states";
import { ConversationView, FollowButton, useConversation } from "./ConversationView";

export function ChannelPage() {
  const { name } = useParams({ from: "/shell/channels/$name" });
  return (
    <QueryResult query={useConversation(`#${name}`)}>
      {({ id }) => <ConversationPage id={id} />}
    </QueryResult>
  );
}

export function DirectMessagePage() {
  const { name } = useParams({ from: "/shell/dm/$name" });
  const directMessage = useQuery({
    queryKey: ["dm", name],
    queryFn: () => callApi("POST /dms", { with: name }),
  });
  return (
    <QueryResult query={directMessage}>{({ id }) => <ConversationPage id={id} />}</QueryResult>
  );
}

/**
 * Redirects a link that has only a conversation ID. Reflections have no other URL, so they render
 * here.
 */
export function ConversationRedirect() {
  const { id } = useParams({ from: "/shell/conversations/$id" });
  const [search] = useSearchParams<"message">();
  return (
    <QueryResult query={useConversation(id)}>
      {(conversation) =>
        conversation.kind === "reflection" ? (
          <>
            <PageHeader
              title={t("Reflection")}
              detail={<span className="truncate">{conversation.topic}</span>}
            />
            <ConversationView id={id} focus={search.message} narrow />
          </>
        ) : (
          <Navigate
            {...conversationLink(conversationAddress(conversation))}
            search={search as never}
            replace
          />
        )
      }
    </QueryResult>
  );
}

function ChannelMembersDialog({ id }: { id: string }) {
  const membership = (name: string) => ({ conversation: id, member: name });
  return (
    <Dialog title={t("Members")}>
      <MemberList
        editable
        names={useConversation(id).data?.members ?? []}
        onAdd={(name) =>
          mutateAndRefresh("PUT /conversations/{conversation}/members/{member}", membership(name))
        }
        onRemove={(name) =>
          mutateAndRefresh(
            "DELETE /conversations/{conversation}/members/{member}",
            membership(name),
          )
        }
      />
    </Dialog>
  );
}

function ChannelActions({ channel: { id, name, members } }: { channel: Conversation }) {
  const myMembership = { conversation: id, member: useMe().name };
  const navigate = useNavigate();
  const joined = members.includes(myMembership.member);
  const leave = () =>
    openConfirmDialog({
      title: t("Leave #{name}?", { name }),
      submitLabel: t("Leave"),
      onSubmit: async () => {
        await mutateAndRefresh(
          "DELETE /conversations/{conversation}/members/{member}",
          myMembership,
        );
        await navigate({ to: "/inbox" });
      },
    });
  return (
    <>
      <Button
        variant="ghost"
        icon={Users}
        aria-label={t("{n} member|{n} members", { n: members.length })}
        onClick={() => openDialog(<ChannelMembersDialog id={id} />)}
      >
        {members.length}
      </Button>
      {joined ? (
        <>
          <FollowButton id={id} />
          <Menu actions={[{ label: t("Leave"), icon: LogOut, run: leave }]} />
        </>
      ) : (
        <Button
          variant="primary"
          onClick={() =>
            mutateAndRefresh("PUT /conversations/{conversation}/members/{member}", myMembership)
          }
        >
          {t("Join")}
        </Button>
      )}
    </>
  );
}

function describeAudience({ kind, name }: Conversation, partner: Actor | undefined) {
  if (kind !== "dm") return t("Agents read this channel only when someone mentions them.");
  if (partner?.kind === "agent") return t("Every message here wakes {name}.", { name });
  return t("Only you and {name} see this conversation.", { name });
}

function ConversationPage({ id }: { id: string }) {
  const query = useConversation(id);
  const [{ message }] = useSearchParams<"message">();
  const parent = useIsPhone() ? { label: t("Chat"), to: "/chat" as const } : undefined;
  const partner = useActor(query.data?.kind === "dm" ? query.data.name : "");
  return (
    <QueryResult query={query}>
      {(conversation) => {
        const isDirect = conversation.kind === "dm";
        const Icon = conversation.private ? Lock : Hash;
        const header = (
          <div className="px-4 pt-10 pb-3 md:px-6">
            {isDirect ? (
              <Avatar name={conversation.name} size="large" />
            ) : (
              <div className="grid size-12 place-items-center rounded-[30%] bg-active text-soft">
                <Icon className="size-6!" />
              </div>
            )}
            <h2 className="mt-3 text-xl font-semibold tracking-tight wrap-anywhere">
              {conversation.name}
            </h2>
            <p className="text-base text-muted">{describeAudience(conversation, partner)}</p>
          </div>
        );
        return (
          <>
            <PageHeader
              title={conversation.name}
              parent={parent}
              icon={
                isDirect ? <Avatar name={conversation.name} /> : <Icon className="text-muted" />
              }
              detail={
                partner?.status === "archived" ? (
                  <Chip>{t("(archived)")}</Chip>
                ) : (
                  <span className="truncate max-md:hidden">{conversation.topic}</span>
                )
              }
            >
              {!isDirect && <ChannelActions channel={conversation} />}
              {partner?.kind === "agent" && (
                <Link {...agentLink(conversation.name)} className={buttonClass("ghost")}>
                  {t("Profile")}
                </Link>
              )}
              {isDirect && <FollowButton id={id} />}
            </PageHeader>
            <ConversationView id={id} header={header} focus={message} />
          </>
        );
      }}
    </QueryResult>
  );
}
