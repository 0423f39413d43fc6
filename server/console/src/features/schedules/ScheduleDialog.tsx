// The dialog that creates or edits a schedule.
import { useNavigate } from "@tanstack/react-router";
import { CircleCheckBig, MessageSquare, Workflow } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { useAgents } from "@/api/sharedQueries";
import type { Missed, Overlap, Schedule } from "@/api/types";
import { t } from "@/i18n";
import { lazyModule } from "@/lib/lazyModule";
import { scheduleLink } from "@/lib/links";
import { FormDialog } from "@/ui/dialog";
import { NameField, Select, TextArea, TextField, toOptions, type FormValues } from "@/ui/form";
import { SegmentedControl } from "@/ui/layout";
import { useTaskTemplate } from "./taskTemplate";
import { TimingFields, useTimingFields } from "./timing";

const planYaml = lazyModule(() => import("./planYaml"));

export const OVERLAP_LABELS: Record<Overlap, string> = {
  skip: t("Skip this time"),
  allow: t("Run anyway"),
};
export const MISSED_LABELS: Record<Missed, string> = {
  run_once: t("Run once after restart"),
  skip: t("Skip missed runs"),
};

const ACTION_KINDS = [
  { value: "task", label: t("Create a task"), icon: CircleCheckBig },
  { value: "plan", label: t("Create a plan"), icon: Workflow },
  { value: "message", label: t("Send a message"), icon: MessageSquare },
] as const;

const PLAN_EXAMPLE = `assignee: coders
tasks:
  - id: update
    title: Update the dependencies
  - title: Write the changelog
    depends_on: [update]`;

const FIELDSET_CLASSES = "flex min-w-0 flex-col gap-4 disabled:hidden";

export function ScheduleDialog({ schedule }: { schedule?: Schedule }) {
  const navigate = useNavigate();
  const timing = useTimingFields(schedule);
  const template = useTaskTemplate(schedule?.task);
  const [actionKind, setActionKind] = useState(
    ACTION_KINDS.find((kind) => schedule?.[kind.value])?.value ?? "task",
  );
  const yaml = planYaml.use(actionKind === "plan");
  const agents = (useAgents().data ?? [])
    .filter((agent) => agent.actions.includes("direct"))
    .map((agent) => agent.name);

  const submit = async (values: FormValues) => {
    const { text, optional, raw } = values;
    const fields = {
      ...timing.value,
      task: actionKind === "task" ? template.read(values) : undefined,
      plan: actionKind === "plan" ? yaml?.fromYaml(raw("plan")) : undefined,
      message:
        actionKind === "message"
          ? { agent: text("agent"), body: text("body"), conversation: optional("where") }
          : undefined,
      overlap: text("overlap") as Overlap,
      missed: text("missed") as Missed,
    };
    if (schedule) {
      return mutateAndRefresh("PATCH /schedules/{schedule}", {
        schedule: schedule.name,
        ...fields,
      });
    }
    const { name } = await mutateAndRefresh("POST /schedules", { name: text("name"), ...fields });
    return navigate(scheduleLink(name));
  };

  const message = schedule?.message;
  return (
    <FormDialog
      wide
      title={schedule ? t("Edit {name}", { name: schedule.name }) : t("New schedule")}
      submitLabel={schedule ? t("Save") : t("Create schedule")}
      onSubmit={submit}
    >
      {!schedule && <NameField placeholder="nightly-audit" />}
      <TimingFields {...timing} />
      <div className="max-md:[&_svg]:hidden">
        <SegmentedControl
          label={t("Action")}
          value={actionKind}
          onChange={setActionKind}
          segments={[...ACTION_KINDS]}
        />
      </div>
      <fieldset disabled={actionKind !== "task"} className={FIELDSET_CLASSES}>
        {template.fields}
      </fieldset>
      <fieldset disabled={actionKind !== "plan"} className={FIELDSET_CLASSES}>
        {yaml && (
          <TextArea
            name="plan"
            label={t("Plan")}
            hint={t("YAML, in the same format as “belay plan apply”.")}
            required
            spellCheck={false}
            className="min-h-36! font-mono text-xs/5"
            placeholder={PLAN_EXAMPLE}
            defaultValue={schedule?.plan ? yaml.toYaml(schedule.plan) : ""}
          />
        )}
      </fieldset>
      <fieldset disabled={actionKind !== "message"} className={FIELDSET_CLASSES}>
        <div className="grid gap-3 md:grid-cols-2">
          <Select
            name="agent"
            label={t("Agent")}
            required
            options={toOptions([...(message ? [message.agent] : []), ...agents])}
            defaultValue={message?.agent}
          />
          <TextField
            name="where"
            label={t("Conversation (optional)")}
            placeholder="#channel, T12"
            defaultValue={message?.conversation ?? ""}
          />
        </div>
        <TextArea name="body" label={t("Message")} required defaultValue={message?.body} />
      </fieldset>
      <div className="grid gap-3 border-t pt-4 md:grid-cols-2">
        <Select
          name="overlap"
          label={t("If the previous run is unfinished")}
          options={OVERLAP_LABELS}
          defaultValue={schedule?.overlap}
        />
        <Select
          name="missed"
          label={t("If the server was down")}
          options={MISSED_LABELS}
          defaultValue={schedule?.missed}
        />
      </div>
    </FormDialog>
  );
}
