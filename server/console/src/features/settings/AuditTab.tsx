// The organization's audit trail, narrowed by who, what and when.
import { t } from "@/i18n";
import { useParameters } from "@/lib/useParameters";
import { Filters } from "@/ui/Filters";
import { useActorChoices } from "@/ui/people";
import { AuditTrail } from "./AuditTrail";

/** By how their events' names begin. */
const SUBJECTS = Object.entries({
  identity: t("Accounts"),
  secret: t("Secrets"),
  "pm.project": t("Projects"),
  "pm.task": t("Tasks"),
  agent: t("Agents"),
  workforce: t("Workers"),
  spending: t("Spending"),
  notifications: t("Notifications"),
}).map(([value, label]) => ({ value, label }));

/** Midnight on the reader's clock, so many days after this one. */
function midnight(day: string | undefined, later = 0) {
  const at = new Date(`${day}T00:00`);
  at.setDate(at.getDate() + later);
  return Number.isNaN(+at) ? undefined : at.toISOString();
}

export function AuditTab() {
  const [asked, set] = useParameters<"actor" | "type" | "from" | "to">();
  const day = (name: "from" | "to", label: string) => (
    <input
      type="date"
      aria-label={label}
      max="9999-12-30"
      className="field h-7 w-auto! shrink-0 py-0! max-md:h-8"
      defaultValue={asked[name]}
      onChange={({ target }) => set({ [name]: target.value || undefined })}
    />
  );
  return (
    <>
      <Filters
        filters={[
          { name: "actor", label: t("Who"), choices: useActorChoices() },
          { name: "type", label: t("About"), choices: SUBJECTS },
        ]}
      >
        {day("from", t("From day"))}
        <span aria-hidden className="text-muted">
          –
        </span>
        {day("to", t("To day"))}
      </Filters>
      <AuditTrail
        filter={{ actor: asked.actor, type: asked.type, since: midnight(asked.from), until: midnight(asked.to, 1) }}
      />
    </>
  );
}
