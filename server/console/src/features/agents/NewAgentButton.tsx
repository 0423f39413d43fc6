// The "New agent" button and the empty state that several pages share.
import { Bot, Plus } from "lucide-react";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { EmptyState } from "@/ui/states";
import { AgentDialog } from "./AgentDialog";

export function NewAgentButton({ worker }: { worker?: string }) {
  return (
    <Button
      icon={Plus}
      variant="primary"
      onClick={() => openDialog(<AgentDialog worker={worker} />)}
    >
      {t("New agent")}
    </Button>
  );
}

export function NoAgentsState({ worker }: { worker?: string }) {
  return (
    <EmptyState icon={Bot} title={t("No agents yet")} action={<NewAgentButton worker={worker} />}>
      {t("An agent is a coding CLI on one of your workers, with its own name and instructions.")}
    </EmptyState>
  );
}
