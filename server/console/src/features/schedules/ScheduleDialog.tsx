// Creating a schedule, and editing one.
import { useNavigate } from "@tanstack/react-router";
import { CircleCheckBig, MessageSquare, Workflow } from "lucide-react";
import { useState } from "react";
import { change } from "@/api/cache";
import { useAgents } from "@/api/directory";
import type { Missed, Overlap, Schedule } from "@/api/types";
import { t } from "@/i18n";
import { later } from "@/lib/later";
import { schedulePlace } from "@/lib/places";
import { FormDialog } from "@/ui/dialog";
import { NameField, optionsOf, Select, TextArea, TextField, type Values } from "@/ui/form";
import { Segments } from "@/ui/layout";
import { useTemplate } from "./parts";
import { TimetableFields, useTimetable } from "./Timetable";

const planText = later(() => import("./planText"));

export const OVERLAPS: Record<Overlap, string> = { skip: t("Skip this time"), allow: t("Run anyway") };
export const MISSES: Record<Missed, string> = { run_once: t("Run once when it is back"), skip: t("Skip those times") };

const DEEDS = [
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

const PART = "flex min-w-0 flex-col gap-4 disabled:hidden";

export function ScheduleDialog({ schedule }: { schedule?: Schedule }) {
  const navigate = useNavigate();
  const timetable = useTimetable(schedule);
  const template = useTemplate(schedule?.task);
  const [deed, setDeed] = useState(DEEDS.find((it) => schedule?.[it.value])?.value ?? "task");
  const yaml = planText.use(deed === "plan");
  const agents = (useAgents().data ?? []).filter((it) => it.actions.includes("direct")).map((it) => it.name);

  const submit = async (values: Values) => {
    const { text, optional, exact } = values;
    const fields = {
      ...timetable.value,
      task: deed === "task" ? template.read(values) : undefined,
      plan: deed === "plan" ? yaml?.fromText(exact("plan")) : undefined,
      message:
        deed === "message" ? { agent: text("agent"), body: text("body"), conversation: optional("where") } : undefined,
      overlap: text("overlap") as Overlap,
      missed: text("missed") as Missed,
    };
    if (schedule) return change("PATCH /schedules/{schedule}", { schedule: schedule.name, ...fields });
    const { name } = await change("POST /schedules", { name: text("name"), ...fields });
    return navigate(schedulePlace(name));
  };

  const message = schedule?.message;
  return (
    <FormDialog
      wide
      title={schedule ? t("Edit {name}", { name: schedule.name }) : t("New schedule")}
      action={schedule ? t("Save") : t("Create schedule")}
      onSubmit={submit}
    >
      {!schedule && <NameField placeholder="nightly-audit" />}
      <TimetableFields {...timetable} />
      <div className="max-md:[&_svg]:hidden">
        <Segments label={t("What it does")} value={deed} onChange={setDeed} segments={[...DEEDS]} />
      </div>
      <fieldset disabled={deed !== "task"} className={PART}>
        {template.fields}
      </fieldset>
      <fieldset disabled={deed !== "plan"} className={PART}>
        {yaml && (
          <TextArea
            name="plan"
            label={t("Plan")}
            hint={t("In YAML, as for “belay plan apply”.")}
            required
            spellCheck={false}
            className="min-h-36! font-mono text-xs/5"
            placeholder={PLAN_EXAMPLE}
            defaultValue={schedule?.plan ? yaml.toText(schedule.plan) : ""}
          />
        )}
      </fieldset>
      <fieldset disabled={deed !== "message"} className={PART}>
        <div className="grid gap-3 md:grid-cols-2">
          <Select
            name="agent"
            label={t("Agent")}
            required
            options={optionsOf([...(message ? [message.agent] : []), ...agents])}
            defaultValue={message?.agent}
          />
          <TextField
            name="where"
            label={t("Where (optional)")}
            placeholder="#channel, T12"
            defaultValue={message?.conversation ?? ""}
          />
        </div>
        <TextArea name="body" label={t("Message")} required defaultValue={message?.body} />
      </fieldset>
      <div className="grid gap-3 border-t pt-4 md:grid-cols-2">
        <Select
          name="overlap"
          label={t("If the last is unfinished")}
          options={OVERLAPS}
          defaultValue={schedule?.overlap}
        />
        <Select name="missed" label={t("If the server was down")} options={MISSES} defaultValue={schedule?.missed} />
      </div>
    </FormDialog>
  );
}
