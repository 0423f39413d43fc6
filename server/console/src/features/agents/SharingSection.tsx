// The section that controls who may use an agent or a worker.
import { useState } from "react";
import { t } from "@/i18n";
import { MemberList } from "@/ui/actors";
import { Checkbox } from "@/ui/form";
import { Section } from "@/ui/layout";
import { toastOnError } from "@/ui/toast";

interface SharingSettings {
  shared: boolean;
  shared_with: string[];
}

interface SharingSectionProps {
  resource: SharingSettings;
  warning: string;
  editable: boolean;
  onSave: (changes: Partial<SharingSettings>) => Promise<unknown>;
}

export function SharingSection({ resource, warning, editable, onSave }: SharingSectionProps) {
  // The checkbox updates optimistically, and reverts if the server rejects the change.
  const [optimistic, setOptimistic] = useState<{ basedOn: SharingSettings; shared: boolean }>();
  const shared = optimistic?.basedOn === resource ? optimistic.shared : resource.shared;
  const toggle = () => {
    setOptimistic({ basedOn: resource, shared: !shared });
    const saving = onSave({ shared: !shared });
    saving.catch(() => setOptimistic(undefined));
    void toastOnError(saving);
  };
  return (
    <Section title={t("Sharing")} description={warning}>
      <Checkbox
        label={t("Everyone in the organization")}
        checked={shared}
        disabled={!editable}
        onChange={toggle}
      />
      {!shared && (
        <MemberList
          peopleOnly
          names={resource.shared_with}
          editable={editable}
          onAdd={(name) => onSave({ shared_with: [...resource.shared_with, name] })}
          onRemove={(name) =>
            onSave({ shared_with: resource.shared_with.filter((member) => member !== name) })
          }
        />
      )}
    </Section>
  );
}
