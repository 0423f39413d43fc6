// Converts the server's search results to command palette entries.
import type { LinkOptions } from "@tanstack/react-router";
import { CircleCheckBig, CircleDot, MessageSquare } from "lucide-react";
import type { Hit } from "@/api/types";
import { conversationAddress, conversationLink } from "@/lib/links";
import { literalAlternation } from "@/lib/text";
import { RelativeTime } from "@/ui/time";

const ICONS = { task: CircleCheckBig, issue: CircleDot, message: MessageSquare };

function HighlightedMatches({ text, matches }: { text: string; matches: string[] }) {
  if (matches.length === 0) return text;
  return text.split(new RegExp(`(${literalAlternation(matches)})`, "i")).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} className="bg-transparent font-semibold text-accent">
        {part}
      </mark>
    ),
  );
}

export function toPaletteEntry({
  kind,
  name,
  title,
  snippet,
  matches,
  conversation,
  conversation_kind,
  message,
  author,
  at,
}: Hit) {
  const Icon = ICONS[kind];
  const address = conversationAddress({ kind: conversation_kind, name });
  return {
    label: address,
    icon: <Icon />,
    hint: <RelativeTime at={at} />,
    link: {
      ...conversationLink(conversation_kind === "reflection" ? conversation : address),
      search: message ? { message } : {},
    } as LinkOptions,
    content: (
      <span className="block py-1.5 *:block *:truncate">
        <span>
          <span className="me-2 text-muted">{address}</span>
          <HighlightedMatches text={kind === "message" ? author : title} matches={matches} />
        </span>
        {snippet !== title && (
          <span className="text-xs text-muted">
            <HighlightedMatches text={snippet.replace(/\*\*|`/g, "")} matches={matches} />
          </span>
        )}
      </span>
    ),
  };
}
