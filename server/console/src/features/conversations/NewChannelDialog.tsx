// The dialog that creates a channel.
import { useNavigate } from "@tanstack/react-router";
import { mutateAndRefresh } from "@/api/cache";
import { t } from "@/i18n";
import { conversationLink } from "@/lib/links";
import { FormDialog } from "@/ui/dialog";
import { Checkbox, NameField, TextField } from "@/ui/form";

export function NewChannelDialog() {
  const navigate = useNavigate();
  return (
    <FormDialog
      title={t("New channel")}
      submitLabel={t("Create channel")}
      onSubmit={async ({ text, optional, checked }) => {
        const { name } = await mutateAndRefresh("POST /channels", {
          name: text("name"),
          topic: optional("topic"),
          private: checked("private"),
        });
        await navigate(conversationLink(`#${name}`));
      }}
    >
      <NameField placeholder="releases" />
      <TextField name="topic" label={t("Topic")} />
      <Checkbox name="private" label={t("Private")} hint={t("Only members can see it.")} />
    </FormDialog>
  );
}
