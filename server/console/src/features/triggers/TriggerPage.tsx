// A trigger's page: its webhook URL, task template, trust setting and history.
import { useNavigate, useParams } from "@tanstack/react-router";
import { mutateAndRefresh, useApiQuery, usePagedList } from "@/api/cache";
import type { Trigger } from "@/api/types";
import { AutomationMenu, AutomationStatus } from "@/features/schedules/automationControls";
import { ExecutionHistory } from "@/features/schedules/ExecutionHistory";
import { TaskTemplateCard } from "@/features/schedules/taskTemplate";
import { t } from "@/i18n";
import { ActorLabel } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { CodeBlock } from "@/ui/CodeBlock";
import { openConfirmDialog } from "@/ui/dialog";
import { Column, PageHeader, Property, Section } from "@/ui/layout";
import { QueryResult } from "@/ui/states";
import { SENDER_LABELS, showTriggerSecret, TriggerDialog } from "./TriggerDialog";

function WebhookUrlSection({ trigger }: { trigger: Trigger }) {
  const confirmReplaceSecret = () =>
    openConfirmDialog({
      title: t("Replace the secret?"),
      description: t("Anything that uses it will stop working."),
      submitLabel: t("Replace"),
      onSubmit: () =>
        mutateAndRefresh("PATCH /triggers/{trigger}", { trigger: trigger.name, secret: "" }).then(
          showTriggerSecret,
        ),
    });
  return (
    <Section
      title={t("Webhook URL")}
      description={
        trigger.kind === "github"
          ? t(
              "Add this URL to the repository as a webhook, with the JSON content type and the secret.",
            )
          : t("Post JSON to this URL, with the secret as a bearer token.")
      }
      action={
        trigger.actions.includes("edit") && (
          <Button onClick={confirmReplaceSecret}>{t("New secret")}</Button>
        )
      }
    >
      <CodeBlock text={location.origin + trigger.path} wrap />
      <dl className="card grid gap-x-6 px-4 py-2 md:grid-cols-2">
        <Property label={t("[webhook]Sender")}>{SENDER_LABELS[trigger.kind]}</Property>
        <Property label={t("Acts as")}>
          <ActorLabel name={trigger.owner} />
        </Property>
        {trigger.events.length > 0 && (
          <Property label={t("Events")}>{trigger.events.join(", ")}</Property>
        )}
      </dl>
    </Section>
  );
}

function TrustSection({ trigger: { name: name, trusted, actions } }: { trigger: Trigger }) {
  const toggleTrust = () =>
    mutateAndRefresh("PATCH /triggers/{trigger}", { trigger: name, trusted: !trusted });
  const confirmTrust = () =>
    openConfirmDialog({
      title: t("Trust {name}?", { name: name }),
      description: t(
        "Anyone who controls the payload can then direct an agent with all of its permissions.",
      ),
      submitLabel: t("Trust"),
      onSubmit: toggleTrust,
    });
  return (
    <Section
      title={trusted ? t("Trusted") : t("Not trusted")}
      description={
        trusted
          ? t("Tasks from this trigger run and merge like other tasks.")
          : t(
              "Outside a sandbox, tasks from this trigger need approval for anything beyond editing files. Only a person can merge them.",
            )
      }
      action={
        actions.includes("trust") && (
          <Button onClick={trusted ? toggleTrust : confirmTrust}>
            {trusted ? t("Stop trusting") : t("Trust")}
          </Button>
        )
      }
    />
  );
}

export function TriggerPage() {
  const { trigger: triggerName } = useParams({ from: "/shell/triggers/$trigger" });
  const navigate = useNavigate();
  const executions = usePagedList("GET /triggers/{trigger}/firings", { trigger: triggerName });
  const remove = () =>
    mutateAndRefresh("DELETE /triggers/{trigger}", { trigger: triggerName }).then(() =>
      navigate({ to: "/schedules", search: { tab: "triggers" } as never }),
    );
  return (
    <QueryResult query={useApiQuery("GET /triggers/{trigger}", { trigger: triggerName })}>
      {(trigger) => (
        <>
          <PageHeader
            parent={{ label: t("Schedules"), to: "/schedules" }}
            title={trigger.name}
            detail={<AutomationStatus automation={trigger} />}
          >
            <AutomationMenu
              automation={trigger}
              editDialog={<TriggerDialog trigger={trigger} />}
              onSetPaused={(paused) =>
                mutateAndRefresh("PATCH /triggers/{trigger}", { trigger: triggerName, paused })
              }
              onRemove={remove}
            />
          </PageHeader>
          <Column>
            <WebhookUrlSection trigger={trigger} />
            <Section title={t("Create a task")}>
              <TaskTemplateCard task={trigger.task} />
            </Section>
            <TrustSection trigger={trigger} />
            <ExecutionHistory executions={executions} />
          </Column>
        </>
      )}
    </QueryResult>
  );
}
