// Settings for the deadlines that the server uses to detect stalled work.
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import { useIsAdmin } from "@/api/sharedQueries";
import type { Deadlines } from "@/api/types";
import { t } from "@/i18n";
import { DurationField, Form } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { QueryResult } from "@/ui/states";
import { showToast } from "@/ui/toast";

const FIELDS: { name: keyof Deadlines; label: string; hint: string }[] = [
  {
    name: "start_seconds",
    label: t("Agent start"),
    hint: t("The agent fails if its start is not acknowledged in time."),
  },
  {
    name: "silence_seconds",
    label: t("Run or job without output"),
    hint: t("It is reported in the Inbox and keeps running."),
  },
  {
    name: "task_seconds",
    label: t("Total run time of a task"),
    hint: t("The task is stopped and blocked. Other work, such as a review, is stopped too."),
  },
  {
    name: "offline_seconds",
    label: t("Worker offline with work"),
    hint: t("The work is reported in the Inbox."),
  },
];

export function DeadlinesTab() {
  const isAdmin = useIsAdmin();
  return (
    <Column>
      <Section
        title={t("Deadlines")}
        description={t(
          "The first three count only while the worker is connected and the work is not waiting for a person.",
        )}
      >
        <QueryResult query={useApiQuery("GET /deadlines", {})}>
          {(deadlines) => (
            <fieldset disabled={!isAdmin} className="min-w-0 pt-2">
              <Form
                key={JSON.stringify(deadlines)}
                submitLabel={t("Save")}
                onSubmit={async ({ seconds }) => {
                  await mutateAndRefresh(
                    "PATCH /deadlines",
                    Object.fromEntries(FIELDS.map(({ name }) => [name, seconds(name)])),
                  );
                  showToast(t("Saved"));
                }}
              >
                <div className="grid gap-x-4 gap-y-5 md:grid-cols-2">
                  {FIELDS.map((field) => (
                    <DurationField key={field.name} {...field} seconds={deadlines[field.name]} />
                  ))}
                </div>
              </Form>
            </fieldset>
          )}
        </QueryResult>
      </Section>
    </Column>
  );
}
