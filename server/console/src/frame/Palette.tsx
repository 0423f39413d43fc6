// The command menu: search, go anywhere, and start anything.
import { useNavigate, type LinkOptions } from "@tanstack/react-router";
import { Command } from "cmdk";
import { Box, CornerDownLeft, Hash, Moon, Plus, Search, Server, Sun } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useRead } from "@/api/cache";
import { useActors, useChannels, useMe, useProjects, useWorkers } from "@/api/directory";
import { AgentDialog } from "@/features/agents/AgentDialog";
import { NewChannel } from "@/features/conversation/ConversationList";
import { NewIssue } from "@/features/issues/IssuesPage";
import { NewProject } from "@/features/projects/ProjectsPage";
import { NewTask } from "@/features/tasks/NewTask";
import { addWorker } from "@/features/workers/AddWorker";
import { t } from "@/i18n";
import { agentPlace, placeOf, projectPlace, workerPlace } from "@/lib/places";
import { theme } from "@/lib/theme";
import { useDebounced } from "@/lib/useDebounced";
import { closeDialog, Dialog, openDialog } from "@/ui/dialog";
import { Key } from "@/ui/marks";
import { Avatar } from "@/ui/people";
import { attempt } from "@/ui/toast";
import { DESTINATIONS } from "./destinations";
import { describeHit } from "./hits";

interface Entry {
  label: string;
  icon: ReactNode;
  hint?: ReactNode;
  /** Shown in place of the label. */
  content?: ReactNode;
  run: () => unknown;
}

const COMMANDS: Entry[] = [
  { label: t("New task"), icon: <Plus />, hint: <Key>C</Key>, run: () => openDialog(<NewTask />) },
  { label: t("New issue"), icon: <Plus />, run: () => openDialog(<NewIssue />) },
  { label: t("New agent"), icon: <Plus />, run: () => openDialog(<AgentDialog />) },
  { label: t("New channel"), icon: <Plus />, run: () => openDialog(<NewChannel />) },
  { label: t("New project"), icon: <Plus />, run: () => openDialog(<NewProject />) },
  { label: t("Add worker"), icon: <Plus />, run: addWorker },
  { label: t("Switch to the light theme"), icon: <Sun />, run: () => theme.set("light") },
  { label: t("Switch to the dark theme"), icon: <Moon />, run: () => theme.set("dark") },
];

function Group({ heading, entries }: { heading: string; entries: Entry[] }) {
  if (entries.length === 0) return null;
  return (
    <Command.Group
      heading={heading}
      className="**:[[cmdk-group-heading]]:px-2.5 **:[[cmdk-group-heading]]:pt-2.5 **:[[cmdk-group-heading]]:pb-1 **:[[cmdk-group-heading]]:text-xs **:[[cmdk-group-heading]]:text-muted"
    >
      {entries.map(({ label, icon, hint, content, run }, index) => (
        <Command.Item
          key={index}
          value={`${heading} ${index}`}
          className="option min-h-9 gap-3 px-2.5"
          onSelect={() => {
            closeDialog();
            void attempt(run());
          }}
        >
          <span className="flex w-5 shrink-0 justify-center text-muted">{icon}</span>
          <span className="flex-1 truncate">{content ?? label}</span>
          <span className="flex gap-1 text-xs text-muted">{hint}</span>
        </Command.Item>
      ))}
    </Command.Group>
  );
}

export function Palette() {
  const navigate = useNavigate();
  const [typed, setTyped] = useState("");
  const query = typed.trim();
  const go = (place: LinkOptions) => () => navigate(place);
  const matching = (entries: Entry[]) =>
    entries.filter((it) => it.label.toLowerCase().includes(query.toLowerCase().replace(/^[@#]/, "")));

  const me = useMe().name;
  const actors = (useActors().data ?? []).filter((it) => it.status === "active" && it.name !== me);
  const named: Entry[] = [
    ...(useChannels().data ?? []).map(({ name }) => ({
      label: name,
      icon: <Hash />,
      hint: t("Channel"),
      run: go(placeOf(`#${name}`)),
    })),
    ...actors
      .filter((it) => it.kind === "agent")
      .map(({ name }) => ({ label: name, icon: <Avatar name={name} />, hint: t("Agent"), run: go(agentPlace(name)) })),
    ...actors.map(({ name }) => ({
      label: name,
      icon: <Avatar name={name} />,
      hint: t("Direct message"),
      run: go(placeOf(`@${name}`)),
    })),
    ...(useProjects().data ?? []).map(({ name }) => ({
      label: name,
      icon: <Box />,
      hint: t("Project"),
      run: go(projectPlace(name)),
    })),
    ...(useWorkers().data ?? []).map(({ name }) => ({
      label: name,
      icon: <Server />,
      hint: t("Worker"),
      run: go(workerPlace(name)),
    })),
  ];
  const pages = Object.values(DESTINATIONS).map(({ to, label, icon: Icon, key }) => ({
    label,
    icon: <Icon />,
    hint: [<Key key="g">G</Key>, <Key key="then">{key.toUpperCase()}</Key>],
    run: go({ to }),
  }));
  const key = /^[TI]\d+$/.exec(query.toUpperCase())?.[0];
  const byKey = key ? [{ label: key, icon: <CornerDownLeft />, run: go(placeOf(key)) }] : [];

  const q = useDebounced(query, 120);
  const search = useRead("GET /search", { q, limit: 20 }, { enabled: q !== "", keep: true, fleeting: true });
  const found = (query && q ? (search.data?.items ?? []) : [])
    .map(describeHit)
    .map((it) => ({ ...it, run: go(it.place) }));

  return (
    <Dialog bare wide title={t("Search")}>
      <Command label={t("Search")} shouldFilter={false} vimBindings={false} loop>
        <div className="flex items-center gap-3 border-b px-4.5">
          <Search className="text-muted" />
          <Command.Input
            value={typed}
            onValueChange={setTyped}
            placeholder={t("Search, or type a command")}
            className="h-12 min-w-0 flex-1 text-base outline-none"
          />
        </div>
        <Command.List label={t("Results")} className="max-h-[min(26rem,60vh)] scroll-py-2 overflow-y-auto p-1.5">
          <Group
            heading={t("Go to")}
            entries={[...byKey, ...matching(query ? [...pages, ...named] : pages).slice(0, 8)]}
          />
          <Group heading={t("Commands")} entries={matching(COMMANDS)} />
          <Group heading={t("Tasks, issues and messages")} entries={found} />
          <Command.Empty className="p-6 text-center text-muted">
            {search.error?.message ?? (search.isFetching || q !== query ? t("Searching…") : t("No matches"))}
          </Command.Empty>
        </Command.List>
      </Command>
    </Dialog>
  );
}
