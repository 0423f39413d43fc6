// An issue's page: its thread, properties and tasks.
import { Link, useParams } from "@tanstack/react-router";
import { Pencil, Plus } from "lucide-react";
import { mutateAndRefresh, useApiQuery, useFullList } from "@/api/cache";
import type { Issue } from "@/api/types";
import { ConversationView, FollowButton } from "@/features/conversations/ConversationView";
import { FilesSection } from "@/features/files/attachments";
import { TASK_STATE_STYLES } from "@/features/tasks/labels";
import { NewTaskDialog } from "@/features/tasks/NewTaskDialog";
import { EditDialog, SharedProperties, ThreadHeader } from "@/features/tasks/sharedFields";
import { StateIcon } from "@/features/tasks/StateIcon";
import { t } from "@/i18n";
import { taskLink } from "@/lib/links";
import { useSearchParams } from "@/lib/useSearchParams";
import { Markdown } from "@/markdown/Markdown";
import { Button, IconButton } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { DetailsPanel, DetailsSection, PageHeader, Property } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { QueryResult } from "@/ui/states";
import { TabsWithDetails } from "@/ui/TabsWithDetails";
import { ISSUE_STATE_STYLES } from "./labels";

function IssueDetails({ issue }: { issue: Issue }) {
  const issueKey = issue.key;
  const tasks = useFullList("GET /tasks", { issue: issueKey, order: "asc" }).data ?? [];
  const stateChoices = [issue.state, ...issue.next_states].map((value) => ({
    value,
    label: ISSUE_STATE_STYLES[value].label,
    icon: (
      <span className="mx-0.5">
        <StateIcon stateStyle={ISSUE_STATE_STYLES[value]} />
      </span>
    ),
  }));
  return (
    <DetailsPanel label={t("Details")}>
      <dl>
        <Property label={t("State")}>
          <Picker
            label={t("State")}
            choices={stateChoices}
            value={issue.state}
            onPick={(state) =>
              state !== issue.state &&
              mutateAndRefresh("PATCH /issues/{issue}", { issue: issueKey, state })
            }
          />
        </Property>
        <SharedProperties
          item={issue}
          onPriorityChange={(priority) =>
            mutateAndRefresh("PATCH /issues/{issue}", { issue: issueKey, priority })
          }
        />
      </dl>
      <DetailsSection title={t("Tasks")}>
        {tasks.length === 0 && <p className="py-1.5 text-muted">{t("No tasks yet")}</p>}
        {tasks.map(({ key, title, state }) => (
          <Link
            key={key}
            {...taskLink(key)}
            className="-mx-2 flex h-8 items-center gap-2 rounded-md px-2 hover:bg-active"
          >
            <StateIcon stateStyle={TASK_STATE_STYLES[state]} labeled />
            <span className="text-muted">{key}</span>
            <span className="truncate">{title}</span>
          </Link>
        ))}
      </DetailsSection>
      <FilesSection conversation={issue.conversation} />
    </DetailsPanel>
  );
}

export function IssuePage() {
  const { issue: issueKey } = useParams({ from: "/shell/issues/$issue" });
  const [{ message }] = useSearchParams<"message">();
  return (
    <QueryResult query={useApiQuery("GET /issues/{issue}", { issue: issueKey })}>
      {(issue) => {
        const { key, title, description, project, priority } = issue;
        const header = (
          <ThreadHeader item={issue}>{description && <Markdown text={description} />}</ThreadHeader>
        );
        return (
          <>
            <PageHeader
              parent={{ label: t("Issues"), to: "/issues" }}
              title={key}
              icon={<StateIcon stateStyle={ISSUE_STATE_STYLES[issue.state]} labeled />}
              detail={<span className="truncate max-md:hidden">{title}</span>}
            >
              <FollowButton id={issue.conversation} />
              <IconButton
                label={t("Edit")}
                icon={Pencil}
                onClick={() =>
                  openDialog(
                    <EditDialog
                      item={issue}
                      onSave={(changes) =>
                        mutateAndRefresh("PATCH /issues/{issue}", { issue: issueKey, ...changes })
                      }
                    />,
                  )
                }
              />
              <Button
                icon={Plus}
                onClick={() =>
                  openDialog(
                    <NewTaskDialog
                      initial={{ issue: key, title, description, project, priority }}
                    />,
                  )
                }
              >
                {t("Create task from issue")}
              </Button>
            </PageHeader>
            <TabsWithDetails
              label={key}
              details={<IssueDetails issue={issue} />}
              tabs={[
                {
                  id: "thread",
                  label: t("Thread"),
                  content: (
                    <ConversationView
                      id={issue.conversation}
                      header={header}
                      focus={message}
                      narrow
                    />
                  ),
                },
              ]}
            />
          </>
        );
      }}
    </QueryResult>
  );
}
