// The message composer, with its saved draft, suggestions, and a preview of the agents it will
// wake.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import clsx from "clsx";
import { ArrowUp, AtSign, Zap } from "lucide-react";
import { useId, useLayoutEffect, useRef, useState, type KeyboardEvent } from "react";
import { flushSync } from "react-dom";
import { callApi } from "@/api/client";
import { useMe } from "@/api/sharedQueries";
import type { Conversation } from "@/api/types";
import { AttachButton, UploadList, useUploads } from "@/features/files/uploads";
import { describeWaitReason } from "@/features/runs/waitReasons";
import { t } from "@/i18n";
import { isPhone } from "@/lib/browser";
import { conversationAddress } from "@/lib/links";
import { privateStorage } from "@/lib/storage";
import { useDebounced } from "@/lib/useDebounced";
import { IconButton } from "@/ui/Button";
import { findCompletion } from "./completion";
import { Warning } from "./MessageRow";
import { sendMessage } from "./outbox";
import { useSuggestions } from "./suggestions";

const WAKE_EFFECT_LABELS = {
  joins_turn: "Joins the running turn of {agent}",
  resumes: "Resumes {agent}",
  queues: "Wakes {agent}",
} as const;

function WakePreview({ conversation, text }: { conversation: string; text: string }) {
  const body = useDebounced(text.trim(), 200);
  const { data } = useQuery({
    queryKey: ["preview", conversation, body],
    queryFn: () => callApi("POST /conversations/{conversation}/preview", { conversation, body }),
    enabled: body !== "",
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const preview = text.trim() && body ? data : undefined;
  return (
    <div
      role="status"
      className="flex min-h-6 flex-wrap items-center gap-x-3 px-1 py-1 text-xs text-muted"
    >
      {preview?.wakes.map(({ agent, effect, waiting }) => (
        <span key={agent} className="flex items-center gap-1">
          <Zap className="size-3! text-accent" />
          {t(WAKE_EFFECT_LABELS[effect], { agent })}
          {waiting && ` · ${describeWaitReason(waiting)}`}
        </span>
      ))}
      {preview?.warnings.map((warning) => (
        <Warning key={warning}>{warning}</Warning>
      ))}
    </div>
  );
}

export function Composer({
  conversation,
  onSent,
}: {
  conversation: Conversation;
  onSent: () => void;
}) {
  const me = useMe();
  const draftKey = `draft.${me.id}.${conversation.id}`;
  const [text, setText] = useState(() => privateStorage.get<string>(draftKey) ?? "");
  const updateText = (next: string) => {
    setText(next);
    privateStorage.set(draftKey, next || undefined);
  };

  const textarea = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    textarea.current!.style.height = "0";
    textarea.current!.style.height = `${textarea.current!.scrollHeight}px`;
  }, [text]);

  const listId = useId();
  /** Undefined while the suggestions should be hidden. */
  const [caret, setCaret] = useState<number>();
  const [highlightedIndex, setHighlightedIndex] = useState(0);
  const completion = caret === undefined ? undefined : findCompletion(text, caret);
  const suggestions = useSuggestions(conversation.id, completion);
  const activeIndex = Math.min(highlightedIndex, suggestions.length - 1);

  const insert = (insertion: string, from: number, to: number) => {
    flushSync(() => updateText(text.slice(0, from) + insertion + text.slice(to)));
    textarea.current!.focus();
    textarea.current!.setSelectionRange(from + insertion.length, from + insertion.length);
    setCaret(from + insertion.length);
  };
  const acceptSuggestion = (index: number) =>
    insert(`${suggestions[index]!.value} `, completion!.start, caret!);
  const startMention = () => {
    const at = textarea.current!.selectionStart;
    insert(/\S/.test(text[at - 1] ?? "") ? " @" : "@", at, at);
  };

  const uploads = useUploads();
  const canSend = uploads.complete && (text.trim() !== "" || uploads.all.length > 0);
  const submit = () => {
    if (!canSend) return;
    sendMessage(conversation, me.name, text.trim(), uploads.stored);
    updateText("");
    uploads.clear();
    onSent();
  };

  const handleKeyDown = (event: KeyboardEvent) => {
    const { key, shiftKey } = event;
    const count = suggestions.length;
    const isCompleteCommand =
      completion?.prefix === "/" && suggestions[activeIndex]?.value === text;
    if (count > 0 && key === "ArrowDown") setHighlightedIndex((activeIndex + 1) % count);
    else if (count > 0 && key === "ArrowUp") setHighlightedIndex((activeIndex + count - 1) % count);
    else if (count > 0 && key === "Escape") setCaret(undefined);
    else if (count > 0 && !shiftKey && ((key === "Enter" && !isCompleteCommand) || key === "Tab")) {
      acceptSuggestion(activeIndex);
    }
    // On a phone, Enter is the only way to insert a line break.
    else if (key === "Enter" && !shiftKey && !isPhone()) submit();
    else return;
    event.preventDefault();
  };

  const isThread = conversation.kind === "task" || conversation.kind === "issue";
  return (
    <div className="relative" {...uploads.dropTargetProps}>
      {suggestions.length > 0 && (
        <ul
          id={listId}
          role="listbox"
          aria-label={t("Suggestions")}
          className="floating absolute bottom-full mb-2 w-120 max-w-full p-1"
        >
          {suggestions.map(({ value, label, hint, icon }, index) => (
            <li
              key={value}
              id={`${listId}-${index}`}
              role="option"
              aria-selected={index === activeIndex}
              className="option"
              onPointerMove={() => setHighlightedIndex(index)}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => acceptSuggestion(index)}
            >
              {icon}
              <span className="shrink-0 font-medium">{label}</span>
              <span className="truncate text-muted">{hint}</span>
            </li>
          ))}
        </ul>
      )}
      <div
        className={clsx(
          "flex flex-wrap items-end gap-x-0.5 rounded-xl border border-edge bg-raised pe-2 shadow-card focus-within:border-accent/70",
          uploads.dragging && "ring-2 ring-accent",
        )}
      >
        <UploadList uploads={uploads} className="w-full ps-2.5 pt-2.5" />
        <textarea
          ref={textarea}
          rows={1}
          role="combobox"
          aria-label={t("Message")}
          aria-autocomplete="list"
          aria-expanded={suggestions.length > 0}
          aria-controls={suggestions.length > 0 ? listId : undefined}
          aria-activedescendant={suggestions.length > 0 ? `${listId}-${activeIndex}` : undefined}
          autoFocus={!isThread && !isPhone() && !location.pathname.startsWith("/inbox")}
          placeholder={
            isThread
              ? t("Write in the thread")
              : t("Message {name}", { name: conversationAddress(conversation) })
          }
          className="max-h-[40vh] min-w-0 flex-1 resize-none py-2.75 ps-3.5 text-base outline-none"
          value={text}
          onChange={({ target }) => {
            updateText(target.value);
            setCaret(target.selectionStart);
            setHighlightedIndex(0);
          }}
          onSelect={({ currentTarget }) => {
            if (caret !== undefined) setCaret(currentTarget.selectionStart);
          }}
          onBlur={() => setCaret(undefined)}
          onKeyDown={handleKeyDown}
        />
        <div className="flex gap-0.5 py-2 max-md:-me-1 max-md:py-1">
          <AttachButton uploads={uploads} />
          <IconButton label={t("Mention someone")} icon={AtSign} onClick={startMention} />
          <IconButton
            label={t("Send")}
            icon={ArrowUp}
            variant={canSend ? "primary" : "ghost"}
            disabled={!canSend}
            onClick={submit}
          />
        </div>
      </div>
      <WakePreview conversation={conversation.id} text={text} />
    </div>
  );
}
