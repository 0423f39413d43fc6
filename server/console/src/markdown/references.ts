// Finds references to tasks, issues, channels and names, outside code and links.
import type { Root } from "mdast";
import { findAndReplace } from "mdast-util-find-and-replace";
import { literalAlternation } from "@/lib/text";

/** The distance from an ASCII character to its full-width form. */
const FULL_WIDTH_OFFSET = 0xfee0;

/** Makes the signs, letters and digits of a pattern match their full-width forms too. */
const inEitherWidth = (pattern: string) =>
  pattern.replace(
    /[@#a-z\d]/gi,
    (ascii) => `[${ascii}${String.fromCharCode(ascii.charCodeAt(0) + FULL_WIDTH_OFFSET)}]`,
  );

/**
 * `known` lists each `@name` and `#channel` that the server resolved. A reference becomes an
 * element with `data-reference`, which Markdown source cannot produce.
 */
export const remarkReferences = (known: string[]) => (tree: Root) => {
  const names = known.length > 0 ? [inEitherWidth(literalAlternation(known))] : [];
  const key = "[#＃﹟]?[TIＴＩ][1-9１-９][0-9０-９]*";
  // A name may be followed by a hyphen and Chinese text, but not by more of an ASCII name.
  const pattern = new RegExp(`(?<![\\w@#/.=&+-])(?:${[key, ...names].join("|")})(?!-*\\w)`, "gi");
  const replace = (text: string) => {
    const narrow = text.normalize("NFKC");
    const reference =
      known.find((name) => name.normalize("NFKC").toLowerCase() === narrow.toLowerCase()) ??
      /^#?([TI]\d+)$/.exec(narrow)?.[1];
    if (!reference) return false;
    const data = { hName: "span", hProperties: { dataReference: reference } };
    return { type: "emphasis" as const, data, children: [{ type: "text" as const, value: text }] };
  };
  findAndReplace(tree, [pattern, replace], { ignore: ["link", "linkReference"] });
};

/** Allows only HTTP, HTTPS and mailto URLs. */
export const sanitizeUrl = (url: string) => (/^(https?:\/\/|mailto:)/i.test(url) ? url : "");
