// The icon for the state of a task or an issue.
import clsx from "clsx";
import type { ReactNode } from "react";
import { TONE_CLASSES, type Tone } from "@/ui/indicators";

export const KNOCKOUT_PROPS = { stroke: "var(--color-panel)", fill: "none" };
const filledCircle = <circle cx="8" cy="8" r="6" fill="currentColor" />;

const ICON_SHAPES = {
  empty: null,
  half: <path d="M8 4.500a3.500 3.500 0 0 1 0 7z" fill="currentColor" stroke="none" />,
  threeQuarters: (
    <path d="M8 4.500A3.500 3.500 0 1 1 4.500 8H8z" fill="currentColor" stroke="none" />
  ),
  check: <path d="m5.500 8.200 1.800 1.800 3.200-3.800" />,
  filledCheck: (
    <>
      {filledCircle}
      <path d="m5.300 8.200 1.900 1.900 3.500-4" {...KNOCKOUT_PROPS} />
    </>
  ),
  barred: (
    <>
      {filledCircle}
      <path d="M5.200 8h5.600" {...KNOCKOUT_PROPS} />
    </>
  ),
  crossed: (
    <>
      {filledCircle}
      <path d="m5.800 5.800 4.400 4.400m0-4.400-4.400 4.400" {...KNOCKOUT_PROPS} />
    </>
  ),
} satisfies Record<string, ReactNode>;

export interface StateStyle {
  label: string;
  tone: Tone;
  shape: keyof typeof ICON_SHAPES;
}

export function StateIcon({ stateStyle, labeled }: { stateStyle: StateStyle; labeled?: boolean }) {
  return (
    <svg
      {...(labeled ? { role: "img", "aria-label": stateStyle.label } : { "aria-hidden": true })}
      viewBox="0 0 16 16"
      fill="none"
      stroke="currentColor"
      strokeWidth="1.5"
      strokeLinecap="round"
      strokeLinejoin="round"
      className={clsx("size-4 shrink-0", TONE_CLASSES[stateStyle.tone])}
    >
      <circle cx="8" cy="8" r="6" />
      {ICON_SHAPES[stateStyle.shape]}
    </svg>
  );
}
