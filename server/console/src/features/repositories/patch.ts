// Parses a unified diff into files with numbered lines, and pairs lines for the split layout.
import { parsePatch, type StructuredPatch, type StructuredPatchHunk } from "diff";

export interface PatchLine {
  sign: " " | "+" | "-";
  text: string;
  old?: number;
  new?: number;
  /** The range that differs from the matching line on the other side. */
  edited?: [from: number, to: number];
}

export interface ChangedFile {
  path: string;
  renamedFrom?: string;
  change: "added" | "deleted" | "edited";
  binary: boolean;
  additions: number;
  deletions: number;
  hunks: { heading: string; lines: PatchLine[] }[];
}

function numberLines({ oldStart, oldLines, newStart, newLines, lines }: StructuredPatchHunk) {
  let oldNumber = oldStart;
  let newNumber = newStart;
  return {
    heading: `@@ −${oldStart},${oldLines} +${newStart},${newLines} @@`,
    lines: lines
      .filter((line) => !line.startsWith("\\"))
      .map((raw): PatchLine => {
        const sign = (raw[0] ?? " ") as PatchLine["sign"];
        return {
          sign,
          text: raw.slice(1),
          old: sign === "+" ? undefined : oldNumber++,
          new: sign === "-" ? undefined : newNumber++,
        };
      }),
  };
}

const tokenize = (line: PatchLine) => line.text.match(/\w+|./gsu) ?? [];

/**
 * Marks the text between the common prefix and suffix of two lines, unless the lines have little in
 * common.
 */
function markChangedRange(before: PatchLine, after: PatchLine) {
  if (before.text === after.text) return;
  const beforeTokens = tokenize(before);
  const afterTokens = tokenize(after);
  const maxCommon = Math.min(beforeTokens.length, afterTokens.length);
  let prefixLength = 0;
  let suffixLength = 0;
  while (prefixLength < maxCommon && beforeTokens[prefixLength] === afterTokens[prefixLength]) {
    prefixLength++;
  }
  while (
    prefixLength + suffixLength < maxCommon &&
    beforeTokens.at(-1 - suffixLength) === afterTokens.at(-1 - suffixLength)
  ) {
    suffixLength++;
  }
  const prefix = beforeTokens.slice(0, prefixLength).join("");
  const suffix = beforeTokens.slice(beforeTokens.length - suffixLength).join("");
  if ((prefix + suffix).trim().length < Math.min(before.text.length, after.text.length) / 6) return;
  for (const line of [before, after]) {
    line.edited = [prefix.length, line.text.length - suffix.length];
  }
}

function changeKind(patch: StructuredPatch): ChangedFile["change"] {
  if (patch.isCreate) return "added";
  return patch.isDelete ? "deleted" : "edited";
}

/** A truncated diff ends in the middle of a file, so that file is omitted. */
export function parseDiff(text: string, truncated: boolean): ChangedFile[] {
  const completeText = truncated
    ? text.slice(0, Math.max(0, text.lastIndexOf("\ndiff --git ") + 1))
    : text;
  if (completeText.trim() === "") return [];
  return parsePatch(completeText).map((patch) => {
    const [from, to] = [patch.oldFileName, patch.newFileName].map(
      (name) => name?.replace(/^[ab]\//, "") ?? "",
    );
    const hunks = patch.hunks.map(numberLines);
    for (const [before, after] of hunks.flatMap((hunk) => pairLines(hunk.lines))) {
      if (before && after) markChangedRange(before, after);
    }
    const countLines = (sign: string) =>
      hunks.reduce((sum, hunk) => sum + hunk.lines.filter((line) => line.sign === sign).length, 0);
    return {
      path: (patch.isDelete ? from : to)!,
      renamedFrom: patch.isRename ? from : undefined,
      change: changeKind(patch),
      binary: patch.isBinary ?? false,
      additions: countLines("+"),
      deletions: countLines("-"),
      hunks,
    };
  });
}

/** Pairs each run of removed lines with the added lines that follow it, for the split layout. */
export function pairLines(lines: PatchLine[]) {
  const pairs: [PatchLine | undefined, PatchLine | undefined][] = [];
  let unmatched = 0;
  for (const line of lines) {
    if (line.sign === "-") {
      pairs.push([line, undefined]);
      unmatched++;
    } else if (line.sign === "+" && unmatched > 0) {
      pairs[pairs.length - unmatched]![1] = line;
      unmatched--;
    } else {
      pairs.push([line.sign === " " ? line : undefined, line]);
      unmatched = 0;
    }
  }
  return pairs;
}
