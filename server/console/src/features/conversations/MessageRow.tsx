// The rows of a conversation: messages, outgoing messages, and agents that are working.
import clsx from "clsx";
import {
  CheckCheck,
  CircleAlert,
  CircleSlash,
  CircleStop,
  Clock,
  Pause,
  TriangleAlert,
} from "lucide-react";
import { memo, useState, type ReactNode } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { usePartialReply } from "@/api/liveUpdates";
import { useAgents } from "@/api/sharedQueries";
import type { Delivery, Message, Step } from "@/api/types";
import { ApprovalCard } from "@/features/approvals/ApprovalCard";
import { ImplementationPlanCard } from "@/features/approvals/ImplementationPlanCard";
import { Attachments } from "@/features/files/attachments";
import { StepLine } from "@/features/runs/StepLine";
import { describeWaitReason, WaitingLine } from "@/features/runs/waitReasons";
import { t } from "@/i18n";
import { formatDateTime, formatTime } from "@/i18n/format";
import { Markdown } from "@/markdown/Markdown";
import { ActorName, Avatar } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { ElapsedTime } from "@/ui/time";
import { toastOnError } from "@/ui/toast";
import { discardMessage, enqueueMessage, type OutgoingMessage } from "./outbox";
import { QuestionCard } from "./QuestionCard";

interface MessageLayoutProps {
  author: string;
  /** Rendered after the author's name. */
  meta?: ReactNode;
  /** Omits the header, because the previous message has the same author. */
  continued?: boolean;
  highlighted?: boolean;
  children: ReactNode;
}

function MessageLayout({ author, meta, continued, highlighted, children }: MessageLayoutProps) {
  return (
    <article aria-label={author} className={clsx(!continued && "pt-2")}>
      <div className={clsx("flex gap-3 px-4 py-0.5 md:px-6", highlighted && "bg-warn/6 py-1.5")}>
        <div className={clsx("w-8 shrink-0", !continued && "pt-1")}>
          {!continued && <Avatar name={author} size="medium" />}
        </div>
        <div className="flex min-w-0 flex-1 flex-col gap-1">
          {!continued && (
            <div className="-mb-1 flex items-center gap-2">
              <ActorName name={author} className="text-base font-semibold" />
              {meta}
            </div>
          )}
          {children}
        </div>
      </div>
    </article>
  );
}

function MessageTime({ at }: { at: string }) {
  return (
    <time
      dateTime={at}
      title={formatDateTime(at)}
      className="shrink-0 text-xs whitespace-nowrap text-muted"
    >
      {formatTime(at)}
    </time>
  );
}

const DELIVERY_STYLES = {
  held: { icon: Pause, text: "On hold for {agent}" },
  queued: { icon: Clock, text: "Queued for {agent}" },
  delivered: { icon: CheckCheck, text: "Delivered to {agent}" },
  dropped: { icon: CircleSlash, text: "Not delivered to {agent}" },
} as const;

function DeliveryLine({
  message,
  delivery: { agent, state, waiting, can_deliver_now },
}: {
  message: string;
  delivery: Delivery;
}) {
  const { icon: Icon, text } = DELIVERY_STYLES[state];
  return (
    <p className="flex flex-wrap items-center gap-x-1.5 text-xs text-muted">
      <Icon className="size-3.5!" />
      {t(text, { agent })}
      {waiting && ` · ${describeWaitReason(waiting)}`}
      {can_deliver_now && (
        <button
          type="button"
          className="link"
          onClick={() =>
            toastOnError(mutateAndRefresh("POST /messages/{message}/deliver", { message, agent }))
          }
        >
          {t("Deliver now")}
        </button>
      )}
    </p>
  );
}

export function Warning({ children }: { children: ReactNode }) {
  return (
    <span className="flex min-w-0 items-start gap-1.5 text-xs text-warn">
      <TriangleAlert className="mt-px size-3.5!" />
      {children}
    </span>
  );
}

const MAX_NOTICE_CHARS = 160;

/**
 * A server notice. It is truncated until expanded, so that it does not crowd out people's messages.
 */
function Notice({ message }: { message: Message }) {
  const [expanded, setExpanded] = useState(false);
  const preview = message.body.split("\n")[0]!.slice(0, MAX_NOTICE_CHARS);
  const truncated = !expanded && preview !== message.body.trimEnd();
  return (
    <div className="flex gap-3 px-4 pt-2.5 pb-0.5 text-muted md:px-6">
      <span className="flex w-8 shrink-0 justify-center pt-1.75">
        <span className="size-1.5 rounded-full border border-current" />
      </span>
      <div className="min-w-0 flex-1 *:me-2 [&_.prose]:inline [&_.prose]:text-sm [&_.prose>p:only-child]:inline">
        <Markdown text={truncated ? preview : message.body} message={message} />
        {truncated && (
          <button type="button" className="link text-xs" onClick={() => setExpanded(true)}>
            {t("Show more")}
          </button>
        )}
        <MessageTime at={message.at} />
      </div>
    </div>
  );
}

function MessageContent({ message }: { message: Message }) {
  const { question, approval } = message;
  const body = <Markdown text={message.body} message={message} />;
  if (question) return <QuestionCard question={question}>{body}</QuestionCard>;
  if (approval?.implementation_plan) return <ImplementationPlanCard approval={approval} />;
  return approval ? <ApprovalCard approval={approval} /> : body;
}

export const MessageRow = memo(function MessageRow({
  message,
  ...layout
}: {
  message: Message;
  continued: boolean;
  highlighted: boolean;
}) {
  if (message.kind === "notice") return <Notice message={message} />;
  const meta = (
    <>
      {message.author_kind === "agent" && (
        <span className="rounded bg-active px-1 text-xs text-soft">{t("Agent")}</span>
      )}
      <MessageTime at={message.at} />
    </>
  );
  return (
    <MessageLayout author={message.author} meta={meta} {...layout}>
      <MessageContent message={message} />
      <Attachments files={message.attachments} />
      {message.warnings.map((warning) => (
        <Warning key={warning}>{warning}</Warning>
      ))}
      {message.deliveries.map((delivery) => (
        <DeliveryLine key={delivery.agent} message={message.id} delivery={delivery} />
      ))}
    </MessageLayout>
  );
});

export function OutgoingRow({
  outgoing,
  continued,
}: {
  outgoing: OutgoingMessage;
  continued: boolean;
}) {
  const { status } = outgoing;
  return (
    <MessageLayout
      author={outgoing.author}
      continued={continued}
      meta={status.is !== "failed" && <span className="text-xs text-muted">{t("Sending…")}</span>}
    >
      <div className="text-muted">
        <Markdown text={outgoing.body} />
      </div>
      <Attachments files={outgoing.attachments} />
      {status.is === "failed" && (
        <p role="alert" className="flex flex-wrap items-center gap-x-2 text-xs text-bad">
          <CircleAlert className="-me-0.5 size-3.5!" />
          {t("Not sent.")} {status.why}
          <button type="button" className="link" onClick={() => enqueueMessage(outgoing)}>
            {t("Try again")}
          </button>
          <button type="button" className="link" onClick={() => discardMessage(outgoing)}>
            {t("Discard")}
          </button>
        </p>
      )}
    </MessageLayout>
  );
}

export function WorkingRow({ step }: { step: Step }) {
  const reply = usePartialReply(step);
  const agent = useAgents().data?.find((candidate) => candidate.name === step.agent);
  const waiting = agent?.step && agent.waiting;
  const meta = (
    <span className="flex gap-1 text-xs text-muted">
      {waiting ? t("Waiting") : t("Working")} · <ElapsedTime since={step.started_at} />
    </span>
  );
  return (
    <MessageLayout author={step.agent} meta={meta}>
      {reply && <Markdown text={reply} />}
      <div className="mt-1 flex min-h-9 items-center justify-between gap-3 rounded-lg border bg-sunken ps-3 pe-1">
        {waiting ? <WaitingLine waiting={waiting} /> : <StepLine step={step} />}
        {agent?.actions.includes("interrupt") && (
          <Button
            variant="ghost"
            icon={CircleStop}
            onClick={() =>
              mutateAndRefresh("POST /agents/{agent}/interrupt", { agent: step.agent })
            }
          >
            {t("Stop")}
          </Button>
        )}
      </div>
    </MessageLayout>
  );
}
