// Sends a decision, and refreshes the conversation that shows its card.
import { mutateAndRefresh, refreshRoute } from "@/api/cache";
import type { Approval, Input } from "@/api/types";

export type Decision = Omit<Input<"POST /approvals/{approval}/decide">, "approval">;

export async function decideApproval({ id, conversation }: Approval, decision: Decision) {
  await mutateAndRefresh("POST /approvals/{approval}/decide", { approval: id, ...decision });
  refreshRoute("GET /conversations/{conversation}/messages", { conversation });
}
