// The user's theme. It is applied to the root element and saved across reloads.
import { preferences } from "./storage";
import { Store } from "./store";

type Theme = "system" | "light" | "dark";
export const theme = new Store(preferences.get<Theme>("theme") ?? "system");
document.documentElement.dataset.theme = theme.value;
theme.subscribe(() => {
  document.documentElement.dataset.theme = theme.value;
  preferences.set("theme", theme.value);
});
