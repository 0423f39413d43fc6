// The reader's theme, kept on the page's root and across reloads.
import { saved, Store } from "./store";

type Theme = "system" | "light" | "dark";
export const theme = new Store(saved.get<Theme>("theme") ?? "system");
document.documentElement.dataset.theme = theme.value;
theme.subscribe(() => {
  document.documentElement.dataset.theme = theme.value;
  saved.set("theme", theme.value);
});
