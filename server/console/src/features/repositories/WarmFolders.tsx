// Warm folders: the setting, and how many are ready on each worker.
import { useProjects } from "@/api/sharedQueries";
import type { Project, WarmFolders } from "@/api/types";
import { t } from "@/i18n";
import { TextField } from "@/ui/form";
import { Chip, Status, type StatusStyle } from "@/ui/indicators";
import { InlineCodeText } from "@/ui/InlineCodeText";
import { Section } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { RelativeTime } from "@/ui/time";

/** The API's default is 0, for compatibility. A new project starts with this. */
export const INITIAL_WARM_FOLDERS = 1;

export function WarmField({ project }: { project: Project }) {
  const warm = project.warm ?? 0;
  return (
    <TextField
      name="warm"
      label={t("Warm folders")}
      hint={t("Each worker sets up this many folders in advance, so that tasks start at once.")}
      type="number"
      min={0}
      max={32}
      required
      defaultValue={!project.repo && warm === 0 ? INITIAL_WARM_FOLDERS : warm}
      className="max-w-24"
    />
  );
}

function statusOf(folders: WarmFolders, wanted: number): StatusStyle {
  if (folders.waiting) return { label: t("Waiting"), tone: "warn" };
  if (folders.preparing) return { label: t("Setting up"), tone: "warn" };
  if (folders.ready >= wanted) return { label: t("Ready"), tone: "good" };
  if (folders.problem) return { label: t("Failed"), tone: "bad" };
  return { label: t("Setting up"), tone: "warn" };
}

function WarmRow(props: { name: string; folders: WarmFolders; wanted: number }) {
  const { name, folders, wanted } = props;
  const hasStopped = folders.problem && folders.ready < wanted && !folders.preparing;
  return (
    <li className="flex-wrap gap-y-1! py-3!">
      <span className="font-medium">{name}</span>
      <span className="min-w-0 flex-1 text-muted">
        {t("{ready} of {wanted} ready", { ready: folders.ready, wanted })}
      </span>
      {folders.sandboxed > 0 && <Chip>{t("{count} sandboxed", { count: folders.sandboxed })}</Chip>}
      <Status {...statusOf(folders, wanted)} />
      {folders.waiting && (
        <p lang="en" className="w-full wrap-anywhere text-soft">
          <InlineCodeText text={folders.waiting} />
        </p>
      )}
      {folders.problem && (
        <pre
          lang="en"
          className="max-h-48 w-full overflow-auto text-xs wrap-anywhere whitespace-pre-wrap text-soft"
        >
          {folders.problem.replace(/^`{3,}\n?/gm, "")}
        </pre>
      )}
      {hasStopped && (
        <p className="flex w-full gap-2 text-muted">
          {folders.retry_at ? (
            <>
              {t("Next try:")}
              <RelativeTime at={folders.retry_at} />
            </>
          ) : (
            t("The worker has stopped trying. Fix the cause, and test the repository again.")
          )}
        </p>
      )}
    </li>
  );
}

export function ProjectWarmFolders({ project }: { project: Project }) {
  const wanted = project.warm ?? 0;
  if (!project.repo || wanted === 0) return null;
  return (
    <Section title={t("Warm folders")}>
      <RowList emptyText={t("No worker keeps warm folders for this project.")}>
        {(project.warm_folders ?? []).map((folders) => (
          <WarmRow key={folders.worker} name={folders.worker} folders={folders} wanted={wanted} />
        ))}
      </RowList>
    </Section>
  );
}

export function WorkerWarmFolders({ worker }: { worker: string }) {
  const rows = (useProjects().data ?? []).flatMap(({ name, warm, warm_folders }) =>
    (warm_folders ?? [])
      .filter((folders) => folders.worker === worker)
      .map((folders) => <WarmRow key={name} name={name} folders={folders} wanted={warm ?? 0} />),
  );
  if (rows.length === 0) return null;
  return (
    <Section title={t("Warm folders")}>
      <RowList>{rows}</RowList>
    </Section>
  );
}
