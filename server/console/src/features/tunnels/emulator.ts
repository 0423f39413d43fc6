// Creates xterm.js within the console's content security policy.
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";

/** Stands in for a `<style>` element, and puts its text in a constructed style sheet. */
function createStyleElement() {
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  const element = document.createElement("template");
  Object.defineProperty(element, "textContent", { set: (css: string) => sheet.replaceSync(css) });
  element.remove = () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((other) => other !== sheet);
  };
  return element;
}

function setAttribute(this: HTMLElement, name: string, value: string) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

const createElement = (tag: string) =>
  tag === "style"
    ? createStyleElement()
    : Object.assign(document.createElement(tag), { setAttribute });

/**
 * The policy forbids `<style>` elements and `style` attributes, and xterm.js uses both. It allows
 * the same styles through the CSS object model.
 */
const documentOverride = new Proxy(document, {
  get(target, key) {
    if (key === "createElement") return createElement;
    const value: unknown = Reflect.get(target, key);
    return typeof value === "function" ? value.bind(target) : value;
  },
});

/** Opens a terminal that fills `container` and follows its size. */
export function openEmulator(container: HTMLElement) {
  const { fontFamily, color, backgroundColor } = getComputedStyle(container);
  const terminal = new Terminal({
    documentOverride,
    fontFamily,
    fontSize: 13,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
    theme: { foreground: color, background: backgroundColor },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(container);
  fit.fit();
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(container);
  const dispose = () => {
    observer.disconnect();
    terminal.dispose();
  };
  return { terminal, dispose };
}
