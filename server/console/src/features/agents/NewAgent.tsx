// The ways to a new agent that several pages offer.
import { Bot, Plus } from "lucide-react";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Empty } from "@/ui/states";
import { AgentDialog } from "./AgentDialog";

export function NewAgentButton({ worker }: { worker?: string }) {
  return (
    <Button icon={Plus} look="primary" onClick={() => openDialog(<AgentDialog worker={worker} />)}>
      {t("New agent")}
    </Button>
  );
}

export function NoAgents({ worker }: { worker?: string }) {
  return (
    <Empty icon={Bot} title={t("No agents yet")} action={<NewAgentButton worker={worker} />}>
      {t("An agent is a coding CLI on one of your workers, with a name and standing instructions.")}
    </Empty>
  );
}
