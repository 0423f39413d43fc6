// Chooses a revision, and says what a reviewer should know about it besides its diff.
import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { History, Info, Layers, ShieldAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Revision, SubmitStep, Task } from "@/api/types";
import { t } from "@/i18n";
import { taskLink } from "@/lib/links";
import { useSearchParams } from "@/lib/useSearchParams";
import { Markdown } from "@/markdown/Markdown";
import { ActorLabel } from "@/ui/actors";
import { Status, type StatusStyle } from "@/ui/indicators";
import { InlineCodeText } from "@/ui/InlineCodeText";
import { Picker } from "@/ui/Picker";
import { RelativeTime } from "@/ui/time";
import { findDefaultRevision } from "./revisions";

const FAILED_STEP_LABELS: Record<SubmitStep, string> = {
  commit: t("Commit failed"),
  inspect: t("Inspection failed"),
  check: t("Check failed"),
  publish: t("Publishing failed"),
};

const revisionStatus = ({ failed_step }: Revision): StatusStyle =>
  failed_step
    ? { label: FAILED_STEP_LABELS[failed_step], tone: "bad" }
    : { label: t("Published"), tone: "good" };

export function Note({
  icon: Icon,
  warns,
  children,
}: {
  icon: LucideIcon;
  warns?: boolean;
  children: ReactNode;
}) {
  return (
    <p className="flex gap-2 text-soft">
      <Icon className={clsx("mt-0.5", warns ? "text-warn" : "text-muted")} />
      <span className="min-w-0 wrap-anywhere">{children}</span>
    </p>
  );
}

export function ProtectedFiles({ paths }: { paths: string[] }) {
  if (paths.length === 0) return null;
  return (
    <Note icon={ShieldAlert} warns>
      {t("Changes protected files, so only a person can merge it:")}{" "}
      <code className="font-mono text-xs">{paths.join(", ")}</code>
    </Note>
  );
}

interface RevisionSummaryProps {
  task: Task;
  revisions: Revision[];
  shown: Revision;
}

export function RevisionSummary({ task, revisions, shown }: RevisionSummaryProps) {
  const [, setParams] = useSearchParams<"revision">();
  const current = findDefaultRevision(task, revisions) ?? shown;
  // With no choice in the URL, the tab follows new revisions.
  const choose = (number: string) =>
    setParams({ revision: number === String(current.number) ? undefined : number });
  const choices = revisions.toReversed().map((revision) => ({
    value: String(revision.number),
    label: t("Revision {n}", { n: revision.number }),
    hint: revisionStatus(revision).label,
  }));
  return (
    <section
      aria-label={t("Revision")}
      tabIndex={0}
      className="flex max-h-[45%] shrink-0 flex-col gap-2 overflow-y-auto border-b py-2 ps-4 pe-3 md:ps-5"
    >
      <div className="flex flex-wrap items-center gap-x-3 gap-y-1">
        <Picker
          variant="chip"
          label={t("Revision")}
          choices={choices}
          value={String(shown.number)}
          onPick={choose}
        />
        <code title={shown.commit} className="font-mono text-xs">
          {shown.commit.slice(0, 10)}
        </code>
        <Status {...revisionStatus(shown)} />
        {shown.check?.passed && (
          <span title={shown.check.command} className="flex">
            <Status label={t("Check passed")} tone="good" />
          </span>
        )}
        {shown.published && !shown.check && <Status label={t("No check ran")} tone="muted" />}
        <span className="flex items-center gap-2 text-xs md:ms-auto">
          <ActorLabel name={shown.agent} className="text-soft" />
          <RelativeTime at={shown.created_at} />
        </span>
      </div>
      {shown !== current && (
        <Note icon={History} warns>
          {t("This is not the task's current revision.")}{" "}
          <button type="button" className="link" onClick={() => choose(String(current.number))}>
            {t("Show revision {n}", { n: current.number })}
          </button>
        </Note>
      )}
      {shown.builds_on.length > 0 && (
        <Note icon={Layers}>
          {t("The diff leaves out the work that it builds on:")}
          {shown.builds_on.map((link) => (
            <Link
              key={`${link.task} ${link.revision}`}
              {...taskLink(link.task)}
              search={{ tab: "changes", revision: String(link.revision) }}
              className="link ms-2"
            >
              {t("{task}, revision {n}", { task: link.task, n: link.revision })}
            </Link>
          ))}
        </Note>
      )}
      <ProtectedFiles paths={shown.protected_files} />
      {shown.notes.map((note) => (
        <Note key={note} icon={Info}>
          <InlineCodeText text={note} />
        </Note>
      ))}
      {shown.reason && <Markdown text={shown.reason} />}
    </section>
  );
}
