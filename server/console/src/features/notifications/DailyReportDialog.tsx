// The dialog that sets when a destination gets the daily report.
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import type { Destination } from "@/api/types";
import { t } from "@/i18n";
import { LOCAL_TIME_ZONE } from "@/i18n/format";
import { FormDialog } from "@/ui/dialog";
import { Checkbox, Select, TextField, type FormValues } from "@/ui/form";

export function DailyReportDialog({ destination }: { destination: Destination }) {
  const { name, daily_report: report } = destination;
  const [enabled, setEnabled] = useState(true);
  const timezone = report?.timezone ?? LOCAL_TIME_ZONE;
  const zones = [timezone, "UTC", ...Intl.supportedValuesOf("timeZone")];
  const submit = ({ text }: FormValues) =>
    mutateAndRefresh("PUT /destinations/{destination}/daily-report", {
      destination: name,
      ...(enabled ? { at: text("at"), timezone: text("timezone") } : { at: "" }),
    });
  return (
    <FormDialog title={t("Daily report")} submitLabel={t("Save")} onSubmit={submit}>
      <Checkbox
        label={t("Send the report to {name} every day", { name })}
        checked={enabled}
        onChange={() => setEnabled(!enabled)}
      />
      {enabled && (
        <div className="grid gap-4 md:grid-cols-2">
          <TextField
            name="at"
            label={t("Time")}
            type="time"
            required
            defaultValue={report?.at ?? "08:00"}
          />
          <Select
            name="timezone"
            label={t("Time zone")}
            defaultValue={timezone}
            options={Object.fromEntries(zones.map((zone) => [zone, zone]))}
          />
        </div>
      )}
    </FormDialog>
  );
}
