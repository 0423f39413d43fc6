// Reads a skill from a folder that was chosen in the browser.
import type { SkillFile } from "@/api/types";
import { t } from "@/i18n";
import { formatBytes } from "@/i18n/format";

export const MANIFEST_PATH = "SKILL.md";

/** The server's limit. It is also checked here, so that a wrong folder is not read into memory. */
const MAX_SKILL_BYTES = 8 * 1024 * 1024;

function decodeText(content: Uint8Array) {
  try {
    return content.includes(0)
      ? undefined
      : new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(content);
  } catch {
    return undefined;
  }
}

async function readSkillFile(path: string, file: File): Promise<SkillFile> {
  const content = new Uint8Array(await file.arrayBuffer());
  const text = decodeText(content);
  // Browsers do not expose file modes, so a shebang line marks a file as executable.
  if (text !== undefined) return { path, content: text, executable: text.startsWith("#!") };
  return {
    path,
    content: btoa(Array.from(content, (byte) => String.fromCharCode(byte)).join("")),
    base64: true,
  };
}

/** Turns a folder's name, such as `PDF_Tools`, into a skill's name. */
const nameForFolder = (folder: string) =>
  (folder.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join("-");

/** Skips hidden files, because a skill cannot contain them. */
export async function readSkillFolder(files: File[]) {
  const entries = files
    .map((file) => ({ file, parts: file.webkitRelativePath.split("/").slice(1) }))
    .filter(({ parts }) => !parts.some((part) => part.startsWith(".")));
  if (!entries.some(({ parts }) => parts.join("/") === MANIFEST_PATH)) {
    throw new Error(t("This folder has no SKILL.md."));
  }
  if (entries.reduce((sum, { file }) => sum + file.size, 0) > MAX_SKILL_BYTES) {
    throw new Error(t("A skill can be at most {size}.", { size: formatBytes(MAX_SKILL_BYTES) }));
  }
  return {
    name: nameForFolder(files[0]?.webkitRelativePath.split("/")[0] ?? ""),
    files: await Promise.all(
      entries.map(({ file, parts }) => readSkillFile(parts.join("/"), file)),
    ),
  };
}
