// The list of budgets and how much of each has been used.
import clsx from "clsx";
import { Pencil } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh, useFullList } from "@/api/cache";
import { useAgents, useIsAdmin } from "@/api/sharedQueries";
import type { Budget, BudgetLevel, BudgetPeriod, BudgetScope, BudgetUnit } from "@/api/types";
import { t } from "@/i18n";
import { formatCompactNumber, formatDollars, formatShortDateTime } from "@/i18n/format";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Select, TextField } from "@/ui/form";
import { Meter, TONE_CLASSES, type Tone } from "@/ui/indicators";
import { Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";

const UNITS: Record<BudgetUnit, { label: string; format: (n: number) => string }> = {
  usd: { label: t("US dollars"), format: formatDollars },
  tokens: {
    label: t("Tokens"),
    format: (n) => t("{amount} tokens", { amount: formatCompactNumber(n) }),
  },
  wakes: { label: t("Wakes"), format: (n) => t("{n} wake|{n} wakes", { n }) },
};

const PERIOD_LABELS: Record<BudgetPeriod, string> = {
  day: t("per day"),
  week: t("per week"),
  month: t("per month"),
  total: t("in total"),
};

const SCOPE_LABELS: Record<BudgetScope, string> = {
  organization: t("The organization"),
  agent: t("Each agent"),
  task: t("Each task"),
};

const LEVEL_STYLES: Record<BudgetLevel, { tone: Tone; label?: string }> = {
  ok: { tone: "accent" },
  warning: { tone: "warn", label: t("Almost exhausted") },
  spent: { tone: "bad", label: t("Exhausted") },
};

function LimitField({ unit, value }: { unit: BudgetUnit; value?: number }) {
  const step = unit === "usd" ? "any" : 1;
  return (
    <TextField
      name="limit"
      label={t("Limit")}
      type="number"
      min={0}
      step={step}
      required
      defaultValue={value}
    />
  );
}

/**
 * A budget target is a scope, optionally followed by a colon and a name. This target has no name
 * yet, because the user types the task key in a separate field.
 */
const SINGLE_TASK_TARGET = "task:";

function defaultPeriod(scope: BudgetScope, unit: BudgetUnit): BudgetPeriod {
  if (scope === "task") return "total";
  return unit === "wakes" ? "day" : "month";
}

function NewBudgetDialog() {
  const isAdmin = useIsAdmin();
  const agents = (useAgents().data ?? []).filter((agent) => agent.actions.includes("edit"));
  const targetOptions = {
    ...(isAdmin && SCOPE_LABELS),
    ...Object.fromEntries(agents.map(({ name }) => [`agent:${name}`, name])),
    [SINGLE_TASK_TARGET]: t("One task"),
  };
  const [selectedTarget, setSelectedTarget] = useState<string>();
  const budgetTarget = selectedTarget ?? Object.keys(targetOptions)[0] ?? SINGLE_TASK_TARGET;
  const [scope, name] = budgetTarget.split(":") as [BudgetScope, string?];
  const [unit, setUnit] = useState<BudgetUnit>("usd");
  const [period, setPeriod] = useState<BudgetPeriod>();
  const effectivePeriod = period ?? defaultPeriod(scope, unit);
  return (
    <FormDialog
      title={t("New budget")}
      description={t("Usage earlier in the current period counts. Days begin at midnight UTC.")}
      submitLabel={t("Set budget")}
      onSubmit={({ text, optional }) =>
        mutateAndRefresh("PUT /budgets", {
          scope,
          name: optional("task") ?? name,
          unit,
          period: effectivePeriod,
          limit: Number(text("limit")),
        })
      }
    >
      <Select
        label={t("Applies to")}
        options={targetOptions}
        value={budgetTarget}
        onChange={({ target }) => setSelectedTarget(target.value)}
      />
      {budgetTarget === SINGLE_TASK_TARGET && (
        <TextField name="task" label={t("Task")} placeholder="T12" required pattern=".*\S.*" />
      )}
      <div className="grid grid-cols-3 gap-3">
        <LimitField unit={unit} />
        <Select
          label={t("Unit")}
          options={Object.fromEntries(
            Object.entries(UNITS).map(([value, { label }]) => [value, label]),
          )}
          value={unit}
          onChange={({ target }) => setUnit(target.value as BudgetUnit)}
        />
        <Select
          label={t("Period")}
          options={PERIOD_LABELS}
          value={effectivePeriod}
          onChange={({ target }) => setPeriod(target.value as BudgetPeriod)}
        />
      </div>
    </FormDialog>
  );
}

function BudgetMeter({ budget: { spent, level, limit, unit } }: { budget: Budget }) {
  if (spent === null || level === null) return null;
  const { tone, label } = LEVEL_STYLES[level];
  return (
    <div className="flex w-64 flex-col gap-1 text-xs max-md:order-last max-md:w-full max-md:pb-1.5">
      <span className="flex justify-between text-muted tabular-nums">
        {t("{amount} used", { amount: UNITS[unit].format(spent) })}
        <span className={clsx(label && ["font-medium", TONE_CLASSES[tone]])}>
          {label ?? `${Math.floor((100 * spent) / limit)}%`}
        </span>
      </span>
      <Meter fraction={limit > 0 ? spent / limit : 1} tone={tone} />
    </div>
  );
}

function BudgetRow({ budget }: { budget: Budget }) {
  const { id, scope, name, unit, period, limit, renews_at } = budget;
  const target = name ?? SCOPE_LABELS[scope];
  const limitText = `${UNITS[unit].format(limit)} ${PERIOD_LABELS[period]}`;
  const title = t("the budget for {target}, {limit}", { target, limit: limitText });
  const editDialog = (
    <FormDialog
      title={t("Change {name}", { name: title })}
      submitLabel={t("Save")}
      onSubmit={({ text }) =>
        mutateAndRefresh("PUT /budgets", {
          scope,
          name,
          unit,
          period,
          limit: Number(text("limit")),
        })
      }
    >
      <LimitField unit={unit} value={limit} />
    </FormDialog>
  );
  return (
    <li
      className={
        budget.unpriced_agents.length > 0
          ? "flex-wrap gap-y-1!"
          : "max-md:flex-wrap max-md:gap-y-1!"
      }
    >
      <RowSummary
        title={target}
        detail={
          renews_at
            ? `${limitText} · ${t("renews {time}", { time: formatShortDateTime(renews_at) })}`
            : limitText
        }
      />
      <BudgetMeter budget={budget} />
      <div className="flex w-14 justify-end">
        {budget.editable && (
          <>
            <IconButton
              label={t("Change {name}", { name: title })}
              icon={Pencil}
              onClick={() => openDialog(editDialog)}
            />
            <RemoveButton
              name={title}
              consequence={t("Work that this budget blocks will continue.")}
              onRemove={() => mutateAndRefresh("DELETE /budgets/{budget}", { budget: id })}
            />
          </>
        )}
      </div>
      {budget.unpriced_agents.length > 0 && (
        <p className={clsx("order-last w-full pb-1.5 text-xs", TONE_CLASSES.warn)}>
          {t("No cost is reported for {agents}, so only a budget in tokens can limit them.", {
            agents: budget.unpriced_agents.join(", "),
          })}
        </p>
      )}
    </li>
  );
}

export function BudgetsSection() {
  return (
    <Section
      title={t("Budgets")}
      description={t(
        "You get a warning at 80%. At 100%, work stops until the budget allows it again.",
      )}
      action={<AddButton label={t("New budget")} dialog={<NewBudgetDialog />} />}
    >
      <QueryResult query={useFullList("GET /budgets", {})}>
        {(budgets) => (
          <RowList emptyText={t("No budgets are set, so spending is unlimited.")}>
            {budgets.map((budget) => (
              <BudgetRow key={budget.id} budget={budget} />
            ))}
          </RowList>
        )}
      </QueryResult>
    </Section>
  );
}
