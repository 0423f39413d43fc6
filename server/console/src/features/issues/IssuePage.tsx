import { Link, useParams } from "@tanstack/react-router";
import { Pencil, Plus } from "lucide-react";
import { change, useAll, useRead } from "@/api/cache";
import type { Issue } from "@/api/types";
import { ConversationView, FollowButton } from "@/features/conversation/ConversationView";
import { FilesSection } from "@/features/files/files";
import { NewTask } from "@/features/tasks/NewTask";
import { EditDialog, Head, SharedProperties, WithRail } from "@/features/tasks/parts";
import { StateIcon, TASK_STATES } from "@/features/tasks/words";
import { t } from "@/i18n";
import { taskPlace } from "@/lib/places";
import { useParameters } from "@/lib/useParameters";
import { Markdown } from "@/markdown/Markdown";
import { Button, IconButton } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Header, Property, Rail, RailSection } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { Loaded } from "@/ui/states";
import { ISSUE_STATES } from "./words";

function IssueRail({ item }: { item: Issue }) {
  const issue = item.key;
  const tasks = useAll("GET /tasks", { issue, order: "asc" }).data ?? [];
  const states = [item.state, ...item.next_states].map((value) => ({
    value,
    label: ISSUE_STATES[value].label,
    icon: (
      <span className="mx-0.5">
        <StateIcon look={ISSUE_STATES[value]} />
      </span>
    ),
  }));
  return (
    <Rail label={t("Details")}>
      <dl>
        <Property label={t("State")}>
          <Picker
            label={t("State")}
            choices={states}
            value={item.state}
            onPick={(state) => state !== item.state && change("PATCH /issues/{issue}", { issue, state })}
          />
        </Property>
        <SharedProperties
          item={item}
          setPriority={(priority) => change("PATCH /issues/{issue}", { issue, priority })}
        />
      </dl>
      <RailSection title={t("Tasks")}>
        {tasks.length === 0 && <p className="py-1.5 text-muted">{t("No tasks yet")}</p>}
        {tasks.map(({ key, title, state }) => (
          <Link
            key={key}
            {...taskPlace(key)}
            className="-mx-2 flex h-8 items-center gap-2 rounded-md px-2 hover:bg-active"
          >
            <StateIcon look={TASK_STATES[state]} labelled />
            <span className="text-muted">{key}</span>
            <span className="truncate">{title}</span>
          </Link>
        ))}
      </RailSection>
      <FilesSection conversation={item.conversation} />
    </Rail>
  );
}

export function IssuePage() {
  const { issue } = useParams({ from: "/frame/issues/$issue" });
  const [{ message }] = useParameters<"message">();
  return (
    <Loaded query={useRead("GET /issues/{issue}", { issue })}>
      {(item) => {
        const { key, title, description, project, priority } = item;
        const head = <Head item={item}>{description && <Markdown text={description} />}</Head>;
        return (
          <>
            <Header
              parent={{ label: t("Issues"), to: "/issues" }}
              title={key}
              icon={<StateIcon look={ISSUE_STATES[item.state]} labelled />}
              detail={<span className="truncate max-md:hidden">{title}</span>}
            >
              <FollowButton id={item.conversation} />
              <IconButton
                label={t("Edit")}
                icon={Pencil}
                onClick={() =>
                  openDialog(
                    <EditDialog
                      item={item}
                      save={(changes) => change("PATCH /issues/{issue}", { issue, ...changes })}
                    />,
                  )
                }
              />
              <Button
                icon={Plus}
                onClick={() => openDialog(<NewTask initial={{ issue: key, title, description, project, priority }} />)}
              >
                {t("Make a task")}
              </Button>
            </Header>
            <WithRail
              label={key}
              rail={<IssueRail item={item} />}
              tabs={[
                {
                  id: "thread",
                  label: t("Thread"),
                  content: <ConversationView id={item.conversation} head={head} focus={message} narrow />,
                },
              ]}
            />
          </>
        );
      }}
    </Loaded>
  );
}
