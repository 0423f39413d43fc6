// A schedule's timing, as text and as form fields that preview the next five times.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { callApi } from "@/api/client";
import type { Schedule } from "@/api/types";
import { language, t } from "@/i18n";
import { formatShortDateTime, LOCAL_TIME_ZONE } from "@/i18n/format";
import { useDebounced } from "@/lib/useDebounced";
import { Select, TextField } from "@/ui/form";
import { DEFAULT_RECURRENCE, fromCron, toCron, type Recurrence, type Repeat } from "./recurrence";

/** January 1, 2023 was a Sunday. */
const weekdayName = (weekday: number) =>
  new Date(2023, 0, 1 + weekday).toLocaleDateString(language, { weekday: "long" });

const REPEAT_LABELS = {
  once: t("Once"),
  hourly: t("Every hour"),
  daily: t("Every day"),
  weekdays: t("Monday to Friday"),
  weekly: t("Every week"),
  monthly: t("Every month"),
  cron: t("Cron expression"),
};

function describeRecurrence({ repeat, time, weekday, day }: Recurrence) {
  if (repeat === "hourly") {
    return t("Every hour at minute {minute}", { minute: Number(time.slice(3)) });
  }
  if (repeat === "weekly") {
    return t("Every {weekday} at {time}", { weekday: weekdayName(weekday), time });
  }
  if (repeat === "monthly") return t("Day {day} of each month at {time}", { day, time });
  return t("{days} at {time}", { days: REPEAT_LABELS[repeat], time });
}

export function describeTiming({ cron, at, timezone }: Schedule) {
  if (cron === null) return t("Once, on {time}", { time: at ? formatShortDateTime(at) : "" });
  const recurrence = fromCron(cron);
  return `${recurrence ? describeRecurrence(recurrence) : cron}${timezone === LOCAL_TIME_ZONE ? "" : ` (${timezone})`}`;
}

/** Formats a date as the value of a `datetime-local` input. */
const toDateTimeLocal = (at: Date) =>
  new Date(+at - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

export function useTimingFields(schedule?: Schedule) {
  const [fields, setFields] = useState(() => {
    const recurrence = schedule ? fromCron(schedule.cron ?? "") : DEFAULT_RECURRENCE;
    return {
      ...(recurrence ?? DEFAULT_RECURRENCE),
      repeat: (recurrence?.repeat ??
        (schedule?.cron ? "cron" : "once")) as keyof typeof REPEAT_LABELS,
      cron: schedule?.cron ?? "",
      at: toDateTimeLocal(new Date(schedule?.at ?? Date.now() + 3_600_000)),
      timezone: schedule?.timezone ?? LOCAL_TIME_ZONE,
    };
  });
  const { repeat, timezone } = fields;
  const cron =
    repeat === "cron" || repeat === "once"
      ? fields.cron
      : toCron({ ...fields, repeat: repeat as Repeat });
  // The input has no seconds, so keep the original time if the user did not change it.
  const unchangedTime =
    schedule?.at && toDateTimeLocal(new Date(schedule.at)) === fields.at ? schedule.at : undefined;
  const at = unchangedTime ?? (new Date(fields.at).toJSON() as string | null);
  return {
    fields,
    set: (changes: Partial<typeof fields>) => setFields({ ...fields, cron, ...changes }),
    value:
      repeat === "once"
        ? { at, timezone: unchangedTime ? timezone : LOCAL_TIME_ZONE }
        : { cron: cron.trim(), timezone },
  };
}

type TimingState = ReturnType<typeof useTimingFields>;

function UpcomingTimes({ value }: Pick<TimingState, "value">) {
  const requestJson = useDebounced(JSON.stringify(value), 200);
  const { data, error } = useQuery({
    queryKey: ["schedule-times", requestJson],
    queryFn: () => callApi("POST /schedule-times", JSON.parse(requestJson) as typeof value),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return (
    <div
      role="status"
      aria-label={t("Upcoming times")}
      className="flex min-h-30 gap-x-6 max-md:flex-col rounded-lg border bg-sunken px-3 py-2 text-xs/5"
    >
      <p className="shrink-0 font-medium">{t("Upcoming times")}</p>
      {error ? (
        <p className="wrap-anywhere text-bad">{error.message}</p>
      ) : data?.times.length === 0 ? (
        <p className="text-warn">{t("No upcoming times.")}</p>
      ) : (
        <ol className="flex-1 text-soft tabular-nums">
          {data?.times.map((at, index) => (
            <li key={at} className="flex flex-wrap justify-between gap-x-4">
              {data.local[index]}
              {value.timezone !== LOCAL_TIME_ZONE && (
                <span className="text-muted max-md:hidden">
                  {t("{time} your time", { time: formatShortDateTime(at) })}
                </span>
              )}
            </li>
          ))}
        </ol>
      )}
    </div>
  );
}

const labeledOptions = (values: (string | number)[], getLabel: (value: never) => string = String) =>
  Object.fromEntries(values.map((value) => [value, getLabel(value as never)]));

export function TimingFields({ fields, set, value }: TimingState) {
  const { repeat } = fields;
  const bind = (name: keyof typeof fields, parse: (text: string) => unknown = String) => ({
    value: fields[name],
    required: true,
    onChange: ({ target }: { target: { value: string } }) => set({ [name]: parse(target.value) }),
  });
  return (
    <>
      <div className="grid grid-cols-2 gap-3 md:auto-cols-fr md:grid-flow-col md:grid-cols-none">
        <Select label={t("Repeats")} options={REPEAT_LABELS} {...bind("repeat")} />
        {repeat === "weekly" && (
          <Select
            label={t("Day")}
            options={labeledOptions([0, 1, 2, 3, 4, 5, 6], weekdayName)}
            {...bind("weekday", Number)}
          />
        )}
        {repeat === "monthly" && (
          <Select
            label={t("Day")}
            options={labeledOptions(Array.from({ length: 28 }, (_, n) => n + 1))}
            {...bind("day", Number)}
          />
        )}
        {repeat === "once" && <TextField label={t("Time")} type="datetime-local" {...bind("at")} />}
        {repeat === "cron" && (
          <TextField
            label={t("Expression")}
            className="font-mono text-xs/5"
            spellCheck={false}
            {...bind("cron")}
          />
        )}
        {repeat === "hourly" && (
          <Select
            label={t("Minute")}
            options={labeledOptions(Array.from({ length: 60 }, (_, n) => n))}
            value={Number(fields.time.slice(3))}
            onChange={({ target }) =>
              set({ time: `${fields.time.slice(0, 2) || "00"}:${target.value.padStart(2, "0")}` })
            }
          />
        )}
        {["daily", "weekdays", "weekly", "monthly"].includes(repeat) && (
          <TextField label={t("Time")} type="time" {...bind("time")} />
        )}
        {repeat !== "once" && (
          <Select
            label={t("Time zone")}
            options={labeledOptions([
              LOCAL_TIME_ZONE,
              "UTC",
              ...Intl.supportedValuesOf("timeZone"),
              fields.timezone,
            ])}
            {...bind("timezone")}
          />
        )}
      </div>
      <UpcomingTimes value={value} />
    </>
  );
}
