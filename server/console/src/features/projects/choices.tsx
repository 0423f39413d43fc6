// Picker choices for projects.
import { Box } from "lucide-react";
import { useProjects } from "@/api/sharedQueries";
import type { Choice } from "@/ui/Picker";

export const useProjectChoices = (): Choice[] =>
  (useProjects().data ?? []).map(({ name }) => ({
    value: name,
    label: name,
    icon: <Box className="mx-0.5 text-muted" />,
  }));
