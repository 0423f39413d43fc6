// The parts that question cards and approval cards share.
import clsx from "clsx";
import { CircleCheck, CircleSlash, type LucideIcon } from "lucide-react";
import { useState, type ReactNode } from "react";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";

interface RequestCardProps {
  name: string;
  icon: LucideIcon;
  /** The heading while the card waits for a response, or false once it is resolved. */
  pendingLabel: string | false;
  footer: ReactNode;
  children: ReactNode;
}

export function RequestCard({
  name,
  icon: Icon,
  pendingLabel,
  footer,
  children,
}: RequestCardProps) {
  return (
    <section
      aria-label={name}
      className={clsx("card mt-1 max-w-xl", pendingLabel && "border-warn/40")}
    >
      <div className="flex flex-col gap-1.5 p-3">
        <p
          className={clsx(
            "flex items-center gap-1.5 text-xs font-medium",
            pendingLabel ? "text-warn" : "text-muted",
          )}
        >
          <Icon className="size-3.5!" />
          {pendingLabel || name}
        </p>
        {children}
      </div>
      <div className="flex flex-col gap-2 rounded-b-lg border-t bg-sunken p-3">{footer}</div>
    </section>
  );
}

export function RequestOutcome({
  positive,
  summary,
  comment,
}: {
  positive: boolean;
  summary: string;
  comment: string | null;
}) {
  return (
    <p className="flex gap-2 wrap-anywhere">
      {positive ? (
        <CircleCheck className="mt-0.5 text-good" />
      ) : (
        <CircleSlash className="mt-0.5 text-muted" />
      )}
      <span>
        <span className="text-muted">{summary}</span> {comment}
      </span>
    </p>
  );
}

export function AnswerForm({
  choices,
  onAnswer,
}: {
  choices: string[];
  onAnswer: (text: string) => Promise<unknown>;
}) {
  const [text, setText] = useState("");
  return (
    <>
      <div className="flex flex-wrap gap-2 empty:hidden">
        {choices.map((choice) => (
          <Button
            key={choice}
            className="h-auto! min-h-7 shrink! py-1 text-start whitespace-normal! max-md:min-h-9"
            onClick={() => onAnswer(choice)}
          >
            {choice}
          </Button>
        ))}
      </div>
      <form className="flex items-center gap-2" onSubmit={(event) => event.preventDefault()}>
        <input
          aria-label={t("Your answer")}
          placeholder={choices.length > 0 ? t("Another answer") : t("Your answer")}
          className="field"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <Button
          type="submit"
          variant="primary"
          className="h-8"
          disabled={!text.trim()}
          onClick={() => onAnswer(text.trim())}
        >
          {t("Answer")}
        </Button>
      </form>
    </>
  );
}
