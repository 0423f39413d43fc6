// Creates xterm.js within the console's content security policy. That forbids `<style>` elements
// and `style` attributes, but allows the same styles through the CSS object model.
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

/** xterm.js creates all its `<style>` elements as it opens, some despite its `documentOverride`. */
function openWithoutStyleElements(terminal: Terminal, container: HTMLElement) {
  const createElement = (tag: string): HTMLElement =>
    tag === "style" ? createStyleElement() : Document.prototype.createElement.call(document, tag);
  Object.assign(document, { createElement });
  try {
    terminal.open(container);
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}

// xterm.js gives a 24-bit color to a span in its `style` attribute.
HTMLSpanElement.prototype.setAttribute = function (this: HTMLElement, name: string, value: string) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

/** Opens a terminal that fills `container` and follows its size. */
export function openEmulator(container: HTMLElement) {
  const { fontFamily, color, backgroundColor } = getComputedStyle(container);
  const terminal = new Terminal({
    fontFamily,
    fontSize: 13,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
    theme: {
      foreground: color,
      background: backgroundColor,
      cursor: color,
      cursorAccent: backgroundColor,
      selectionBackground: "#8888",
    },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  openWithoutStyleElements(terminal, container);
  fit.fit();
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(container);
  const dispose = () => {
    observer.disconnect();
    terminal.dispose();
  };
  return { terminal, dispose };
}
