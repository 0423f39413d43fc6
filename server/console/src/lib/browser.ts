// What differs between browsers, and between secure pages and plain HTTP.
import { Store, useStore } from "./store";

export const modifier = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl ";

/** `crypto.randomUUID` is missing on plain HTTP. */
export function randomKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (it) => it.toString(16).padStart(2, "0")).join("");
}

/** `navigator.clipboard` is missing on plain HTTP. */
export async function copy(text: string) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
  document.removeEventListener("copy", fill);
}

/** Keys that an input method is using reach no handler, so its Enter sends nothing and its Escape closes nothing. */
export function shieldInputMethods() {
  const shield = (event: KeyboardEvent) => {
    // Safari ends the composition before the key event, and leaves only this code as a sign.
    if (!event.isComposing && event.keyCode !== 229) return;
    event.stopImmediatePropagation();
    if (event.key === "Enter") event.preventDefault();
  };
  window.addEventListener("keydown", shield, { capture: true });
}

/** Whether a plain key is free to be a shortcut: nothing is being typed, and nothing is open on top. */
export function isShortcut(event: KeyboardEvent) {
  if (event.metaKey || event.ctrlKey || event.altKey || event.defaultPrevented) return false;
  return !(event.target as Element).closest("input, textarea, select, [role=dialog], [role=menu]");
}

function media(query: string) {
  const list = matchMedia(query);
  const store = new Store(list.matches);
  list.addEventListener("change", () => store.set(list.matches));
  return store;
}

const [narrow, roomy] = [media("(width < 768px)"), media("(width >= 1700px)")];
export const isPhone = () => narrow.value;
export const usePhone = () => useStore(narrow);
export const useRoomy = () => useStore(roomy);

export const visible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));
