// The console's entry point.
import { QueryClientProvider } from "@tanstack/react-query";
import { RouterProvider } from "@tanstack/react-router";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/cache";
import { reloadOnSessionChange } from "./features/identity/session";
import { language } from "./i18n";
import { ignoreImeKeyEvents } from "./lib/browser";
import "./lib/theme";
import { router } from "./router";

document.documentElement.lang = language;
ignoreImeKeyEvents();
reloadOnSessionChange();

createRoot(document.getElementById("root")!).render(
  <QueryClientProvider client={queryClient}>
    <RouterProvider router={router} />
  </QueryClientProvider>,
);
