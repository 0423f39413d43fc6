// The command palette: search, navigation and commands.
import { useNavigate, type LinkOptions } from "@tanstack/react-router";
import { Command } from "cmdk";
import { Box, CornerDownLeft, Hash, Moon, Plus, Search, Server, Sun } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useApiQuery } from "@/api/cache";
import { useActors, useChannels, useMe, useProjects, useWorkers } from "@/api/sharedQueries";
import { AgentDialog } from "@/features/agents/AgentDialog";
import { NewChannelDialog } from "@/features/conversations/NewChannelDialog";
import { NewIssueDialog } from "@/features/issues/NewIssueDialog";
import { NewProjectDialog } from "@/features/projects/ProjectsPage";
import { toPaletteEntry } from "@/features/search/searchResults";
import { NewTaskDialog } from "@/features/tasks/NewTaskDialog";
import { openAddWorkerDialog } from "@/features/workers/AddWorkerDialog";
import { t } from "@/i18n";
import { agentLink, conversationLink, projectLink, workerLink } from "@/lib/links";
import { theme } from "@/lib/theme";
import { useDebounced } from "@/lib/useDebounced";
import { Avatar } from "@/ui/actors";
import { closeDialog, Dialog, openDialog } from "@/ui/dialog";
import { ShortcutKey } from "@/ui/indicators";
import { toastOnError } from "@/ui/toast";
import { MAIN_PAGES } from "./mainPages";

interface PaletteEntry {
  label: string;
  icon: ReactNode;
  hint?: ReactNode;
  /** Rendered instead of the label. */
  content?: ReactNode;
  run: () => unknown;
}

const COMMANDS: PaletteEntry[] = [
  {
    label: t("New task"),
    icon: <Plus />,
    hint: <ShortcutKey>C</ShortcutKey>,
    run: () => openDialog(<NewTaskDialog />),
  },
  { label: t("New issue"), icon: <Plus />, run: () => openDialog(<NewIssueDialog />) },
  { label: t("New agent"), icon: <Plus />, run: () => openDialog(<AgentDialog />) },
  { label: t("New channel"), icon: <Plus />, run: () => openDialog(<NewChannelDialog />) },
  { label: t("New project"), icon: <Plus />, run: () => openDialog(<NewProjectDialog />) },
  { label: t("Add worker"), icon: <Plus />, run: openAddWorkerDialog },
  { label: t("Switch to the light theme"), icon: <Sun />, run: () => theme.set("light") },
  { label: t("Switch to the dark theme"), icon: <Moon />, run: () => theme.set("dark") },
];

function EntryGroup({ heading, entries }: { heading: string; entries: PaletteEntry[] }) {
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
            void toastOnError(run());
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

export function CommandPalette() {
  const navigate = useNavigate();
  const [input, setInput] = useState("");
  const query = input.trim();
  const goTo = (link: LinkOptions) => () => navigate(link);
  const filterByQuery = (entries: PaletteEntry[]) =>
    entries.filter((entry) =>
      entry.label.toLowerCase().includes(query.toLowerCase().replace(/^[@#]/, "")),
    );

  const me = useMe().name;
  const actors = (useActors().data ?? []).filter(
    (actor) => actor.status === "active" && actor.name !== me,
  );
  const resourceEntries: PaletteEntry[] = [
    ...(useChannels().data ?? []).map(({ name }) => ({
      label: name,
      icon: <Hash />,
      hint: t("Channel"),
      run: goTo(conversationLink(`#${name}`)),
    })),
    ...actors
      .filter((actor) => actor.kind === "agent")
      .map(({ name }) => ({
        label: name,
        icon: <Avatar name={name} />,
        hint: t("Agent"),
        run: goTo(agentLink(name)),
      })),
    ...actors.map(({ name }) => ({
      label: name,
      icon: <Avatar name={name} />,
      hint: t("Direct message"),
      run: goTo(conversationLink(`@${name}`)),
    })),
    ...(useProjects().data ?? []).map(({ name }) => ({
      label: name,
      icon: <Box />,
      hint: t("Project"),
      run: goTo(projectLink(name)),
    })),
    ...(useWorkers().data ?? []).map(({ name }) => ({
      label: name,
      icon: <Server />,
      hint: t("Worker"),
      run: goTo(workerLink(name)),
    })),
  ];
  const pageEntries = Object.values(MAIN_PAGES).map(({ to, label, icon: Icon, key }) => ({
    label,
    icon: <Icon />,
    hint: [
      <ShortcutKey key="g">G</ShortcutKey>,
      <ShortcutKey key="then">{key.toUpperCase()}</ShortcutKey>,
    ],
    run: goTo({ to }),
  }));
  const key = /^[TI]\d+$/.exec(query.toUpperCase())?.[0];
  const keyEntries = key
    ? [{ label: key, icon: <CornerDownLeft />, run: goTo(conversationLink(key)) }]
    : [];

  const debouncedQuery = useDebounced(query, 120);
  const search = useApiQuery(
    "GET /search",
    { q: debouncedQuery, limit: 20 },
    { enabled: debouncedQuery !== "", keepPrevious: true, discardWhenUnused: true },
  );
  const searchEntries = (query && debouncedQuery ? (search.data?.items ?? []) : [])
    .map(toPaletteEntry)
    .map((entry) => ({ ...entry, run: goTo(entry.link) }));

  return (
    <Dialog bare wide title={t("Search")}>
      <Command label={t("Search")} shouldFilter={false} vimBindings={false} loop>
        <div className="flex items-center gap-3 border-b px-4.5">
          <Search className="text-muted" />
          <Command.Input
            value={input}
            onValueChange={setInput}
            placeholder={t("Search, or type a command")}
            className="h-12 min-w-0 flex-1 text-base outline-none"
          />
        </div>
        <Command.List
          label={t("Results")}
          className="max-h-[min(26rem,60vh)] scroll-py-2 overflow-y-auto p-1.5"
        >
          <EntryGroup
            heading={t("Go to")}
            entries={[
              ...keyEntries,
              ...filterByQuery(query ? [...pageEntries, ...resourceEntries] : pageEntries).slice(
                0,
                8,
              ),
            ]}
          />
          <EntryGroup heading={t("Commands")} entries={filterByQuery(COMMANDS)} />
          <EntryGroup heading={t("Tasks, issues and messages")} entries={searchEntries} />
          <Command.Empty className="p-6 text-center text-muted">
            {search.error?.message ??
              (search.isFetching || debouncedQuery !== query ? t("Searching…") : t("No matches"))}
          </Command.Empty>
        </Command.List>
      </Command>
    </Dialog>
  );
}
