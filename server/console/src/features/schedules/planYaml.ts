// Converts a plan to and from the YAML of a plan file. The parser is large, so this module is
// loaded only when a plan is edited.
import { parse, stringify } from "yaml";
import type { NewPlan } from "@/api/types";

const omitEmpty = (_: unknown, value: unknown) =>
  value === null || (Array.isArray(value) && value.length === 0) ? undefined : value;

export const toYaml = (plan: NewPlan) => stringify(plan, omitEmpty, { lineWidth: 0 });

/** Throws a syntax error that includes the line number. The server validates the content. */
export const fromYaml = (text: string) => parse(text) as NewPlan;
