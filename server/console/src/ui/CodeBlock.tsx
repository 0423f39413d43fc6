// A code block with syntax highlighting and a copy button. Long blocks are collapsed.
import clsx from "clsx";
import { useState } from "react";
import { t } from "@/i18n";
import { lazyModule } from "@/lib/lazyModule";
import { CopyButton } from "./Button";

export const syntaxHighlighter = lazyModule(() => import("./HighlightedCode"));

const MAX_COLLAPSED_LINES = 20;
/** Highlighting more text than this would block the page. */
const MAX_HIGHLIGHT_CHARS = 50_000;

export function CodeBlock({
  text,
  language,
  wrap,
}: {
  text: string;
  language?: string | null;
  wrap?: boolean;
}) {
  const [expanded, setExpanded] = useState(false);
  const HighlightedCode = syntaxHighlighter.use(Boolean(language))?.HighlightedCode;
  const lines = text.replace(/\n$/, "").split("\n");
  const isLong = lines.length > MAX_COLLAPSED_LINES;
  const visibleText = (isLong && !expanded ? lines.slice(0, MAX_COLLAPSED_LINES) : lines).join(
    "\n",
  );
  return (
    <div className="group/code relative min-w-0 rounded-lg border bg-sunken">
      <pre
        tabIndex={0}
        className={clsx(
          "overflow-x-auto rounded-lg py-2.5 ps-3 pe-10 font-mono text-xs/5 text-ink",
          wrap && "break-all whitespace-pre-wrap",
        )}
      >
        <code>
          {HighlightedCode && language && visibleText.length < MAX_HIGHLIGHT_CHARS ? (
            <HighlightedCode text={visibleText} language={language} />
          ) : (
            visibleText
          )}
        </code>
      </pre>
      <div
        className={clsx(
          "absolute end-1.5 top-1.5 rounded-md bg-sunken max-md:end-0.5 max-md:top-0.5",
          !wrap && "group-hover/code:opacity-100 focus-within:opacity-100 pointer-fine:opacity-0",
        )}
      >
        <CopyButton text={text} />
      </div>
      {isLong && (
        <button
          type="button"
          aria-expanded={expanded}
          onClick={() => setExpanded(!expanded)}
          className="h-7 w-full rounded-b-lg border-t text-xs font-medium text-muted hover:bg-hover"
        >
          {expanded ? t("Show less") : t("Show all {n} lines", { n: lines.length })}
        </button>
      )}
    </div>
  );
}
