// Finds the `@name`, `#reference` or `/command` that is being typed.

export interface Completion {
  prefix: "@" | "#" | "/";
  query: string;
  /** The index of the prefix character in the text. */
  start: number;
}

export function findCompletion(text: string, caret: number): Completion | undefined {
  const before = text.slice(0, caret);
  if (/^\/[a-z]*$/i.test(before)) return { prefix: "/", query: before.slice(1), start: 0 };
  const match = /(?<![\w@#/])([@＠﹫#＃﹟])([\p{L}\p{N}_.-]{0,64})$/u.exec(before.slice(-70));
  const inCode = before.split("`").length % 2 === 0;
  if (!match || inCode) return undefined;
  return {
    prefix: match[1]!.normalize("NFKC") as Completion["prefix"],
    query: match[2]!.normalize("NFKC"),
    start: caret - match[0].length,
  };
}
