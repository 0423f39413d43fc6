// Finds references to tasks, issues, channels and names, outside code and links.
import type { Root } from "mdast";
import { findAndReplace } from "mdast-util-find-and-replace";
import { literalAlternation } from "@/lib/text";

/**
 * `known` lists each `@name` and `#channel` that the server resolved. A reference becomes an
 * element with `data-reference`, which Markdown source cannot produce.
 */
export const remarkReferences = (known: string[]) => (tree: Root) => {
  const names = known.length > 0 ? [literalAlternation(known)] : [];
  const pattern = new RegExp(
    `(?<![\\w@#/.=&+-])(?:${["#?[TI][1-9]\\d*", ...names].join("|")})(?![\\w-])`,
    "gi",
  );
  const replace = (text: string) => {
    const reference =
      known.find((name) => name.toLowerCase() === text.toLowerCase()) ??
      /^#?([TI]\d+)$/.exec(text)?.[1];
    if (!reference) return false;
    const data = { hName: "span", hProperties: { dataReference: reference } };
    return { type: "emphasis" as const, data, children: [{ type: "text" as const, value: text }] };
  };
  findAndReplace(tree, [pattern, replace], { ignore: ["link", "linkReference"] });
};

/** Allows only HTTP, HTTPS and mailto URLs. */
export const sanitizeUrl = (url: string) => (/^(https?:\/\/|mailto:)/i.test(url) ? url : "");
