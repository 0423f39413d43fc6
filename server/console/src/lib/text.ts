/** Returns a regular expression source that matches any of these strings, longest first. */
export const literalAlternation = (texts: string[]) =>
  texts
    .toSorted((a, b) => b.length - a.length)
    .map((text) => text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"))
    .join("|");

/** Splits a comma-separated list and drops empty entries. */
export const splitCommaList = (text: string) =>
  text
    .split(/[,，]/)
    .map((entry) => entry.trim())
    .filter(Boolean);

/** Splits text into trimmed lines and drops empty ones. */
export const splitLines = (text: string) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
