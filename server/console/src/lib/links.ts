// Router links to the console's pages.
import { linkOptions } from "@tanstack/react-router";
import type { Conversation } from "@/api/types";

export const taskLink = (task: string) => linkOptions({ to: "/tasks/$task", params: { task } });
export const agentLink = (agent: string) =>
  linkOptions({ to: "/agents/$agent", params: { agent } });
export const roleLink = (role: string) => linkOptions({ to: "/roles/$role", params: { role } });
export const workerLink = (worker: string) =>
  linkOptions({ to: "/workers/$worker", params: { worker } });
export const projectLink = (project: string) =>
  linkOptions({ to: "/projects/$project", params: { project } });
export const mergeQueueLink = (project: string) =>
  linkOptions({ ...projectLink(project), search: { tab: "merge-queue" } as never });
export const scheduleLink = (schedule: string) =>
  linkOptions({ to: "/schedules/$schedule", params: { schedule } });
export const triggerLink = (trigger: string) =>
  linkOptions({ to: "/triggers/$trigger", params: { trigger } });

/** Returns the link for `T12`, `I3`, `#channel`, `@name` or a conversation ID. */
export function conversationLink(name: string) {
  if (name.startsWith("#")) {
    return linkOptions({ to: "/channels/$name", params: { name: name.slice(1) } });
  }
  if (name.startsWith("@")) {
    return linkOptions({ to: "/dm/$name", params: { name: name.slice(1) } });
  }
  if (name.startsWith("I")) return linkOptions({ to: "/issues/$issue", params: { issue: name } });
  return name.startsWith("T")
    ? taskLink(name)
    : linkOptions({ to: "/conversations/$id", params: { id: name } });
}

export function conversationAddress({ kind, name }: Pick<Conversation, "kind" | "name">) {
  if (kind === "channel") return `#${name}`;
  if (kind === "dm") return `@${name}`;
  return name;
}
