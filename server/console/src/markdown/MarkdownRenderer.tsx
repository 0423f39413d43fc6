// Renders Markdown. HTML is shown as text, and no remote content is loaded.
import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { Image, Square, SquareCheck } from "lucide-react";
import type { ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkBreaks from "remark-breaks";
import remarkGfm from "remark-gfm";
import { useMe } from "@/api/sharedQueries";
import type { Message } from "@/api/types";
import { t } from "@/i18n";
import { conversationLink } from "@/lib/links";
import { CodeBlock } from "@/ui/CodeBlock";
import { remarkReferences, sanitizeUrl } from "./references";

function Reference({ to, children }: { to: string; children: ReactNode }) {
  const mentionsMe = to === `@${useMe().name}`;
  const classes = clsx(
    "rounded px-0.5 font-medium",
    mentionsMe ? "bg-warn/12 text-warn" : "bg-accent/10 text-accent",
  );
  if (to.startsWith("@")) return <span className={classes}>{children}</span>;
  return (
    <Link {...conversationLink(to)} className={clsx(classes, "hover:underline")}>
      {children}
    </Link>
  );
}

function ExternalLink({ href, children }: { href?: string; children?: ReactNode }) {
  if (!href) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer" className="link">
      {children}
    </a>
  );
}

const components: Components = {
  a: ExternalLink,
  img: ({ src, alt }) => (
    <ExternalLink href={src as string}>
      <Image className="me-1 inline size-3.5! align-[-2px]" />
      {alt || t("Image")}
    </ExternalLink>
  ),
  span: ({ node, children }) => (
    <Reference to={String(node?.properties.dataReference)}>{children}</Reference>
  ),
  pre: ({ node }) => {
    const code = node?.children[0];
    if (code?.type !== "element") return null;
    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
    return (
      <CodeBlock
        text={text}
        language={/language-(\S+)/.exec(String(code.properties.className))?.[1]}
      />
    );
  },
  table: ({ children }) => (
    <div tabIndex={0} className="overflow-x-auto">
      <table>{children}</table>
    </div>
  ),
  input: ({ checked }) => {
    const Icon = checked ? SquareCheck : Square;
    return (
      <Icon
        role="img"
        aria-label={checked ? t("Done") : t("Not done")}
        className="inline align-[-3px] text-muted"
      />
    );
  },
};

export function MarkdownRenderer({ text, message }: { text: string; message?: Message }) {
  const knownReferences = [
    ...(message?.mentions.map((name) => `@${name}`) ?? []),
    ...(message?.references
      .filter((reference) => reference.kind === "channel")
      .map((reference) => `#${reference.name}`) ?? []),
  ];
  return (
    <ReactMarkdown
      remarkPlugins={[remarkGfm, remarkBreaks, [remarkReferences, knownReferences]]}
      components={components}
      urlTransform={sanitizeUrl}
    >
      {text}
    </ReactMarkdown>
  );
}
