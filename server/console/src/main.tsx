import { QueryClientProvider } from "@tanstack/react-query";
import { RouterProvider } from "@tanstack/react-router";
import { createRoot } from "react-dom/client";
import { cache } from "./api/cache";
import { language } from "./i18n";
import { shieldInputMethods } from "./lib/browser";
import "./lib/theme";
import { router } from "./router";

document.documentElement.lang = language;
shieldInputMethods();

createRoot(document.getElementById("root")!).render(
  <QueryClientProvider client={cache}>
    <RouterProvider router={router} />
  </QueryClientProvider>,
);
