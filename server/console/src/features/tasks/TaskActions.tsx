// Buttons and menu items for the actions that the server allows on a task.
import {
  Ban,
  Check,
  CheckCheck,
  CircleX,
  GitMerge,
  History,
  Pencil,
  Play,
  RotateCcw,
  Undo2,
} from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import type { Task, TaskAction } from "@/api/types";
import { TaskModelFields } from "@/features/agents/modelFields";
import { TaskBaseField } from "@/features/repositories/branchFields";
import { sendDrafts } from "@/features/repositories/commentDrafts";
import { MergeDialog } from "@/features/repositories/MergeDialog";
import { RevertDialog } from "@/features/repositories/RevertDialog";
import { sendForCommit, useShownCommit } from "@/features/repositories/revisions";
import { t } from "@/i18n";
import { useIsPhone } from "@/lib/browser";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { TextArea, TextField } from "@/ui/form";
import { Menu, type MenuAction } from "@/ui/Menu";
import { EditDialog } from "./sharedFields";

interface TextPrompt {
  title: string;
  fieldLabel: string;
  required?: boolean;
  danger?: boolean;
  send: (text: string) => Promise<unknown>;
}

/** Creates an action that first asks for text in a dialog. */
function actionWithPrompt(
  label: string,
  icon: MenuAction["icon"],
  { title, fieldLabel, required, danger, send }: TextPrompt,
): MenuAction {
  const dialog = (
    <FormDialog
      title={title}
      submitLabel={label}
      danger={danger}
      onSubmit={({ text }) => send(text("text"))}
    >
      <TextArea name="text" label={fieldLabel} required={required} />
    </FormDialog>
  );
  return { label, icon, danger, run: () => openDialog(dialog) };
}

/** `commit` is the one that the page shows, which is the only one to verify or merge. */
function buildActions(
  task: Task,
  commit: string | undefined,
): Record<Exclude<TaskAction, "assign">, MenuAction> {
  const taskKey = task.key;
  const editDialog = (
    <EditDialog
      item={task}
      onSave={(changes, getField) =>
        mutateAndRefresh("PATCH /tasks/{task}", {
          task: taskKey,
          ...changes,
          model: getField("model"),
          effort: getField("effort"),
          max_attempts: Number(getField("attempts")),
          // The task shows an inherited base too, which saving must not turn into its own.
          base: getField("base") === (task.base ?? "") ? undefined : getField("base"),
        })
      }
    >
      <TaskBaseField task={task} />
      <TaskModelFields initial={task} />
      <TextField
        name="attempts"
        label={t("Attempts before the task is blocked")}
        type="number"
        min={1}
        max={100}
        required
        defaultValue={task.max_attempts}
        className="max-w-24"
      />
    </EditDialog>
  );
  return {
    reject: actionWithPrompt(t("Send back"), Undo2, {
      title: t("Send {task} back", { task: taskKey }),
      fieldLabel: t("What must change?"),
      required: true,
      send: (reason) =>
        sendDrafts(task, (comments) =>
          mutateAndRefresh("POST /tasks/{task}/reject", { task: taskKey, reason, comments }),
        ),
    }),
    verify: {
      label: t("Verify"),
      icon: CheckCheck,
      run: () =>
        sendForCommit(task, commit, () =>
          mutateAndRefresh("POST /tasks/{task}/verify", { task: taskKey, commit }),
        ),
    },
    merge: {
      label: t("Merge"),
      icon: GitMerge,
      run: () => openDialog(<MergeDialog task={task} commit={commit} />),
    },
    unblock: actionWithPrompt(t("Unblock"), Play, {
      title: t("Unblock {task}", { task: taskKey }),
      fieldLabel: t("What has changed? (optional)"),
      send: (reason) =>
        mutateAndRefresh("POST /tasks/{task}/unblock", {
          task: taskKey,
          reason: reason || undefined,
        }),
    }),
    edit: { label: t("Edit"), icon: Pencil, run: () => openDialog(editDialog) },
    complete: actionWithPrompt(t("Complete"), Check, {
      title: t("Complete {task}", { task: taskKey }),
      fieldLabel: t("What was done? (optional)"),
      send: (summary) =>
        mutateAndRefresh("POST /tasks/{task}/complete", {
          task: taskKey,
          summary: summary || undefined,
        }),
    }),
    block: actionWithPrompt(t("Block"), Ban, {
      title: t("Block {task}", { task: taskKey }),
      fieldLabel: t("What is blocking the task?"),
      required: true,
      send: (reason) => mutateAndRefresh("POST /tasks/{task}/block", { task: taskKey, reason }),
    }),
    reopen: {
      label: t("Reopen"),
      icon: RotateCcw,
      run: () => mutateAndRefresh("POST /tasks/{task}/reopen", { task: taskKey }),
    },
    revert: {
      label: t("Revert"),
      icon: History,
      run: () => openDialog(<RevertDialog task={task} />),
    },
    cancel: actionWithPrompt(t("Cancel task"), CircleX, {
      title: t("Cancel {task} and stop its work?", { task: taskKey }),
      fieldLabel: t("Reason (optional)"),
      danger: true,
      send: (reason) =>
        mutateAndRefresh("POST /tasks/{task}/cancel", {
          task: taskKey,
          reason: reason || undefined,
        }),
    }),
  };
}

/**
 * A task waits for these actions, so they are buttons where there is room. The rest go in the menu.
 */
const BUTTON_ACTIONS: TaskAction[] = ["reject", "verify", "merge", "unblock"];

export function TaskActions({ task }: { task: Task }) {
  const actions = buildActions(task, useShownCommit(task));
  const allowed = (Object.entries(actions) as [TaskAction, MenuAction][]).filter(([name]) =>
    task.actions.includes(name),
  );
  const buttons = allowed
    .filter(([name]) => BUTTON_ACTIONS.includes(name))
    .slice(useIsPhone() ? -1 : 0);
  return (
    <>
      {buttons.map(([name, { label, icon, run }], index) => (
        <Button
          key={name}
          variant={name !== "reject" && index === buttons.length - 1 ? "primary" : "plain"}
          icon={icon}
          onClick={run}
        >
          {label}
        </Button>
      ))}
      <Menu
        actions={allowed.filter((entry) => !buttons.includes(entry)).map(([, action]) => action)}
      />
    </>
  );
}
