// The organization's audit trail, filtered by actor, category and date.
import { t } from "@/i18n";
import { useSearchParams } from "@/lib/useSearchParams";
import { useActorChoices } from "@/ui/actors";
import { Filters } from "@/ui/Filters";
import { AuditTrail } from "./AuditTrail";

/** Each category is a prefix of event names. */
const CATEGORIES = Object.entries({
  identity: t("Accounts"),
  secret: t("Secrets"),
  "pm.project": t("Projects"),
  "pm.task": t("Tasks"),
  agent: t("Agents"),
  workforce: t("Workers"),
  spending: t("Spending"),
  notifications: t("Notifications"),
}).map(([value, label]) => ({ value, label }));

/** Returns local midnight of this day, plus an offset in days. */
function localMidnight(day: string | undefined, offsetDays = 0) {
  const at = new Date(`${day}T00:00`);
  at.setDate(at.getDate() + offsetDays);
  return Number.isNaN(+at) ? undefined : at.toISOString();
}

export function AuditTab() {
  const [params, setParams] = useSearchParams<"actor" | "type" | "from" | "to">();
  const renderDateInput = (name: "from" | "to", label: string) => (
    <input
      type="date"
      aria-label={label}
      max="9999-12-30"
      className="field h-7 w-auto! shrink-0 py-0! max-md:h-8"
      defaultValue={params[name]}
      onChange={({ target }) => setParams({ [name]: target.value || undefined })}
    />
  );
  return (
    <>
      <Filters
        filters={[
          { name: "actor", label: t("Actor"), choices: useActorChoices() },
          { name: "type", label: t("Category"), choices: CATEGORIES },
        ]}
      >
        {renderDateInput("from", t("Start date"))}
        <span aria-hidden className="text-muted">
          –
        </span>
        {renderDateInput("to", t("End date"))}
      </Filters>
      <AuditTrail
        filter={{
          actor: params.actor,
          type: params.type,
          since: localMidnight(params.from),
          until: localMidnight(params.to, 1),
        }}
      />
    </>
  );
}
