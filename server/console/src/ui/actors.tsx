// Avatars, names and member lists. People and agents are displayed the same way.
import clsx from "clsx";
import { CircleUserRound, Plus, X } from "lucide-react";
import { useActors } from "@/api/sharedQueries";
import type { Actor } from "@/api/types";
import { t } from "@/i18n";
import { Button, IconButton } from "./Button";
import { Chip } from "./indicators";
import logo from "./logo.svg";
import { Picker, type Choice } from "./Picker";

const SIZES = { small: "size-5 text-[10px]", medium: "size-8 text-sm", large: "size-12 text-lg" };

/** Returns one of twelve hues, spaced far enough apart to be distinguishable. */
function hueForName(name: string) {
  const hash = [...name].reduce(
    (sum, letter) => Math.imul(sum ^ letter.codePointAt(0)!, 16_777_619),
    2_166_136_261,
  );
  return ((hash >>> 16) % 12) * 30;
}

export function Avatar({ name, size = "small" }: { name: string; size?: keyof typeof SIZES }) {
  if (name === "belay") return <img src={logo} alt="" className={clsx("shrink-0", SIZES[size])} />;
  const hue = hueForName(name);
  return (
    <span
      aria-hidden
      data-initial={[...name][0]?.toUpperCase()}
      className={clsx(
        "grid shrink-0 place-items-center rounded-[30%] leading-none font-semibold select-none before:content-[attr(data-initial)]",
        SIZES[size],
      )}
      style={{
        background: `light-dark(oklch(0.92 0.04 ${hue}), oklch(0.35 0.05 ${hue}))`,
        color: `light-dark(oklch(0.38 0.08 ${hue}), oklch(0.9 0.05 ${hue}))`,
      }}
    />
  );
}

export const useActor = (name: string) => useActors().data?.find((actor) => actor.name === name);

export function ActorName({ name, className }: { name: string; className?: string }) {
  return (
    <>
      <span className={clsx("truncate", className)}>{name}</span>
      {useActor(name)?.status === "archived" && <Chip>{t("(archived)")}</Chip>}
    </>
  );
}

export function ActorLabel({ name, className }: { name: string; className?: string }) {
  return (
    <span className={clsx("inline-flex max-w-full min-w-0 items-center gap-2", className)}>
      <Avatar name={name} />
      <ActorName name={name} />
    </span>
  );
}

export const noActorChoice = (label: string): Choice => ({
  value: "",
  label,
  icon: <CircleUserRound className="mx-0.5 text-muted" />,
});

export function useActorChoices(predicate: (actor: Actor) => boolean = () => true): Choice[] {
  return (useActors().data ?? [])
    .filter((actor) => actor.status === "active" && predicate(actor))
    .map(({ name, kind }) => ({
      value: name,
      label: name,
      icon: <Avatar name={name} />,
      hint: kind === "agent" ? t("Agent") : undefined,
    }));
}

interface MemberListProps {
  names: string[];
  editable: boolean;
  peopleOnly?: boolean;
  onAdd: (name: string) => Promise<unknown>;
  onRemove: (name: string) => Promise<unknown>;
}

export function MemberList({ names, editable, peopleOnly, onAdd, onRemove }: MemberListProps) {
  const candidates = useActorChoices(
    (actor) => !names.includes(actor.name) && !(peopleOnly && actor.kind === "agent"),
  );
  return (
    <div className="flex flex-col items-start gap-2">
      {names.length > 0 && (
        <ul className="card w-full divide-y">
          {names.map((name) => (
            <li key={name} className="flex h-10 items-center justify-between ps-3 pe-1.5">
              <ActorLabel name={name} />
              {editable && (
                <IconButton
                  label={t("Remove {name}", { name })}
                  icon={X}
                  onClick={() => onRemove(name)}
                />
              )}
            </li>
          ))}
        </ul>
      )}
      {editable && (
        <Picker
          label={t("Add someone")}
          choices={candidates}
          onPick={onAdd}
          trigger={<Button icon={Plus}>{t("Add someone")}</Button>}
        />
      )}
    </div>
  );
}
