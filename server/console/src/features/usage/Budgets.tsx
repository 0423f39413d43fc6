// The budgets, each with how much of it is spent.
import clsx from "clsx";
import { Pencil } from "lucide-react";
import { useState } from "react";
import { change, useAll } from "@/api/cache";
import { useAgents, useIsAdmin } from "@/api/directory";
import type { Budget, BudgetLevel, BudgetPeriod, BudgetScope, BudgetUnit } from "@/api/types";
import { t } from "@/i18n";
import { compact, dollars, shortTime } from "@/i18n/format";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Select, TextField } from "@/ui/form";
import { Section } from "@/ui/layout";
import { Meter, TONES, type Tone } from "@/ui/marks";
import { AddButton, RemoveButton, Rows, Titled } from "@/ui/rows";
import { Loaded } from "@/ui/states";

const UNITS: Record<BudgetUnit, { label: string; amount: (n: number) => string }> = {
  usd: { label: t("US dollars"), amount: dollars },
  tokens: { label: t("Tokens"), amount: (n) => t("{amount} tokens", { amount: compact(n) }) },
  wakes: { label: t("Wakes"), amount: (n) => t("{n} wake|{n} wakes", { n }) },
};

const PERIODS: Record<BudgetPeriod, string> = {
  day: t("a day"),
  week: t("a week"),
  month: t("a month"),
  total: t("in total"),
};

const EVERY: Record<BudgetScope, string> = {
  organization: t("The organization"),
  agent: t("Each agent"),
  task: t("Each task"),
};

const LEVELS: Record<BudgetLevel, { tone: Tone; label?: string }> = {
  ok: { tone: "accent" },
  warning: { tone: "warn", label: t("Nearly spent") },
  spent: { tone: "bad", label: t("Spent") },
};

function LimitField({ unit, value }: { unit: BudgetUnit; value?: number }) {
  const step = unit === "usd" ? "any" : 1;
  return <TextField name="limit" label={t("Limit")} type="number" min={0} step={step} required defaultValue={value} />;
}

/** Whose a budget is: a scope, and after a colon a name, which may yet have to be typed. */
const ONE_TASK = "task:";

function NewBudget() {
  const admin = useIsAdmin();
  const agents = (useAgents().data ?? []).filter((it) => it.actions.includes("edit"));
  const owners = {
    ...(admin && EVERY),
    ...Object.fromEntries(agents.map(({ name }) => [`agent:${name}`, name])),
    [ONE_TASK]: t("One task"),
  };
  const [picked, pick] = useState<string>();
  const whose = picked ?? Object.keys(owners)[0] ?? ONE_TASK;
  const [scope, name] = whose.split(":") as [BudgetScope, string?];
  const [unit, setUnit] = useState<BudgetUnit>("usd");
  const [period, setPeriod] = useState<BudgetPeriod>();
  const shownPeriod = period ?? (scope === "task" ? "total" : unit === "wakes" ? "day" : "month");
  return (
    <FormDialog
      title={t("New budget")}
      description={t("It counts what was already spent in its period. Days begin at midnight UTC.")}
      action={t("Set budget")}
      onSubmit={({ text, optional }) =>
        change("PUT /budgets", {
          scope,
          name: optional("task") ?? name,
          unit,
          period: shownPeriod,
          limit: Number(text("limit")),
        })
      }
    >
      <Select label={t("For")} options={owners} value={whose} onChange={({ target }) => pick(target.value)} />
      {whose === ONE_TASK && <TextField name="task" label={t("Task")} placeholder="T12" required pattern=".*\S.*" />}
      <div className="grid grid-cols-3 gap-3">
        <LimitField unit={unit} />
        <Select
          label={t("Unit")}
          options={Object.fromEntries(Object.entries(UNITS).map(([value, { label }]) => [value, label]))}
          value={unit}
          onChange={({ target }) => setUnit(target.value as BudgetUnit)}
        />
        <Select
          label={t("Period")}
          options={PERIODS}
          value={shownPeriod}
          onChange={({ target }) => setPeriod(target.value as BudgetPeriod)}
        />
      </div>
    </FormDialog>
  );
}

function Spent({ budget: { spent, level, limit, unit } }: { budget: Budget }) {
  if (spent === null || level === null) return null;
  const { tone, label } = LEVELS[level];
  return (
    <div className="flex w-64 flex-col gap-1 text-xs max-md:order-last max-md:w-full max-md:pb-1.5">
      <span className="flex justify-between text-muted tabular-nums">
        {t("{amount} used", { amount: UNITS[unit].amount(spent) })}
        <span className={clsx(label && ["font-medium", TONES[tone]])}>
          {label ?? `${Math.floor((100 * spent) / limit)}%`}
        </span>
      </span>
      <Meter share={limit > 0 ? spent / limit : 1} tone={tone} />
    </div>
  );
}

function Row({ budget }: { budget: Budget }) {
  const { id, scope, name, unit, period, limit, renews_at } = budget;
  const whose = name ?? EVERY[scope];
  const terms = `${UNITS[unit].amount(limit)} ${PERIODS[period]}`;
  const title = t("the budget of {whose}, {terms}", { whose, terms });
  const edit = (
    <FormDialog
      title={t("Change {name}", { name: title })}
      action={t("Save")}
      onSubmit={({ text }) => change("PUT /budgets", { scope, name, unit, period, limit: Number(text("limit")) })}
    >
      <LimitField unit={unit} value={limit} />
    </FormDialog>
  );
  return (
    <li className="max-md:flex-wrap max-md:gap-y-1!">
      <Titled
        title={whose}
        detail={renews_at ? `${terms} · ${t("renews {time}", { time: shortTime(renews_at) })}` : terms}
      />
      <Spent budget={budget} />
      <div className="flex w-14 justify-end">
        {budget.editable && (
          <>
            <IconButton label={t("Change {name}", { name: title })} icon={Pencil} onClick={() => openDialog(edit)} />
            <RemoveButton
              name={title}
              effect={t("Work that it holds back goes on.")}
              remove={() => change("DELETE /budgets/{budget}", { budget: id })}
            />
          </>
        )}
      </div>
    </li>
  );
}

export function Budgets() {
  return (
    <Section
      title={t("Budgets")}
      description={t("A warning at 80%. At 100% the work stops, and goes on when there is room again.")}
      action={<AddButton label={t("New budget")} dialog={<NewBudget />} />}
    >
      <Loaded query={useAll("GET /budgets", {})}>
        {(budgets) => (
          <Rows none={t("No budget is set, so spending has no bound.")}>
            {budgets.map((budget) => (
              <Row key={budget.id} budget={budget} />
            ))}
          </Rows>
        )}
      </Loaded>
    </Section>
  );
}
