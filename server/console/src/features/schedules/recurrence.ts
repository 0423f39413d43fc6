// Converts between cron expressions and simple recurrences, such as "every weekday at 9:00". Other
// expressions are kept as typed.

export type Repeat = "hourly" | "daily" | "weekdays" | "weekly" | "monthly";

export interface Recurrence {
  repeat: Repeat;
  /** `HH:MM`. An hourly recurrence uses only the minutes. */
  time: string;
  /** 0 is Sunday. */
  weekday: number;
  /** The day of the month. */
  day: number;
}

export const DEFAULT_RECURRENCE: Recurrence = {
  repeat: "daily",
  time: "09:00",
  weekday: 1,
  day: 1,
};

export function toCron({ repeat, time, weekday, day }: Recurrence) {
  const [hour = 0, minute = 0] = time.split(":").map(Number);
  if (repeat === "hourly") return `${minute} * * * *`;
  const days = {
    daily: "* * *",
    weekdays: "* * 1-5",
    weekly: `* * ${weekday}`,
    monthly: `${day} * *`,
  };
  return `${minute} ${hour} ${days[repeat]}`;
}

/**
 * Returns a recurrence only if it converts back to the same expression, so that opening and saving
 * a schedule changes nothing.
 */
export function fromCron(cron: string): Recurrence | undefined {
  const [minute = 0, hour = 0, day = 0, , weekday = 0] = cron
    .split(" ")
    .map((field) => (/^\d+$/.test(field) ? +field : 0));
  if (minute > 59 || hour > 23 || day > 28 || weekday > 6) return undefined;
  const time = [hour, minute].map((part) => String(part).padStart(2, "0")).join(":");
  return (["hourly", "daily", "weekdays", "weekly", "monthly"] as const)
    .map((repeat) => ({
      repeat,
      time,
      weekday: repeat === "weekly" ? weekday : DEFAULT_RECURRENCE.weekday,
      day: day || DEFAULT_RECURRENCE.day,
    }))
    .find((recurrence) => toCron(recurrence) === cron);
}
