// Helpers for differences between browsers, and between secure contexts and plain HTTP.
import { Store, useStore } from "./store";

export const modifierKeyLabel = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl ";

/** Returns 16 random bytes as hex. `crypto.randomUUID` is unavailable on plain HTTP. */
export function randomHex() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");
}

/** Falls back to `execCommand`, because `navigator.clipboard` is unavailable on plain HTTP. */
export async function copyToClipboard(text: string) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const setClipboardData = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", setClipboardData, { once: true });
  document.execCommand("copy");
  document.removeEventListener("copy", setClipboardData);
}

/**
 * Hides key events from all handlers during IME composition, so that Enter does not send a message
 * and Escape does not close a dialog.
 */
export function ignoreImeKeyEvents() {
  const handleKeyDown = (event: KeyboardEvent) => {
    // Safari ends the composition before the key event, so key code 229 is the only sign of it.
    if (!event.isComposing && event.keyCode !== 229) return;
    event.stopImmediatePropagation();
    if (event.key === "Enter") event.preventDefault();
  };
  window.addEventListener("keydown", handleKeyDown, { capture: true });
}

/** Whether an unmodified key may act as a shortcut: focus is not in a field, dialog or menu. */
export function canBeShortcut(event: KeyboardEvent) {
  if (event.metaKey || event.ctrlKey || event.altKey || event.defaultPrevented) return false;
  return !(event.target as Element).closest("input, textarea, select, [role=dialog], [role=menu]");
}

function mediaQueryStore(query: string) {
  const list = matchMedia(query);
  const store = new Store(list.matches);
  list.addEventListener("change", () => store.set(list.matches));
  return store;
}

const phoneScreen = mediaQueryStore("(width < 768px)");
const wideScreen = mediaQueryStore("(width >= 1700px)");
export const isPhone = () => phoneScreen.value;
export const useIsPhone = () => useStore(phoneScreen);
export const useIsWideScreen = () => useStore(wideScreen);

export const pageVisible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => pageVisible.set(!document.hidden));
