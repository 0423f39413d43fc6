// What the server's search finds, as entries of the command menu.
import type { LinkOptions } from "@tanstack/react-router";
import { CircleCheckBig, CircleDot, MessageSquare } from "lucide-react";
import type { Hit } from "@/api/types";
import { addressOf, placeOf } from "@/lib/places";
import { anyOf } from "@/lib/text";
import { Ago } from "@/ui/marks";

const ICONS = { task: CircleCheckBig, issue: CircleDot, message: MessageSquare };

function Marked({ text, matches }: { text: string; matches: string[] }) {
  if (matches.length === 0) return text;
  return text.split(new RegExp(`(${anyOf(matches)})`, "i")).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} className="bg-transparent font-semibold text-accent">
        {part}
      </mark>
    ),
  );
}

export function describeHit({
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
  const address = addressOf({ kind: conversation_kind, name });
  return {
    label: address,
    icon: <Icon />,
    hint: <Ago at={at} />,
    place: {
      ...placeOf(conversation_kind === "reflection" ? conversation : address),
      search: message ? { message } : {},
    } as LinkOptions,
    content: (
      <span className="block py-1.5 *:block *:truncate">
        <span>
          <span className="me-2 text-muted">{address}</span>
          <Marked text={kind === "message" ? author : title} matches={matches} />
        </span>
        {snippet !== title && (
          <span className="text-xs text-muted">
            <Marked text={snippet.replace(/\*\*|`/g, "")} matches={matches} />
          </span>
        )}
      </span>
    ),
  };
}
