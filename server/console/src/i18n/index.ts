// Translation. The English text is the key, and the type checker requires a Chinese text for each
// key.
import { preferences } from "@/lib/storage";
import type { zh } from "./zh";

export const LANGUAGES = { en: "English", "zh-CN": "简体中文" } as const;
export type Language = keyof typeof LANGUAGES;

export const language: Language =
  preferences.get<Language>("language") ??
  (globalThis.navigator?.language.startsWith("zh") ? "zh-CN" : "en");

// Top-level await loads the dictionary before any importing module runs, so `t` works in constants.
const dictionary = language === "zh-CN" ? (await import("./zh")).zh : undefined;

/**
 * `{name}` is a placeholder. `one|many` selects a plural form by the value `n`. A leading `[hint]`
 * distinguishes two meanings of one English word, and is not displayed.
 */
export function t(text: keyof typeof zh, values: Record<string, string | number> = {}): string {
  const [singular = "", plural = singular] = (
    dictionary?.[text] ?? text.replace(/^\[\w+\]/, "")
  ).split("|");
  return (values.n === 1 ? singular : plural).replace(/\{(\w+)\}/g, (_, name: string) =>
    (values[name] ?? "").toLocaleString(language),
  );
}

export function setLanguage(next: Language) {
  preferences.set("language", next);
  location.reload();
}
