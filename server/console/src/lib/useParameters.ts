import { useLocation, useNavigate } from "@tanstack/react-router";

/** The page's query string, as text values. An undefined value is taken out. */
export function useParameters<Name extends string>() {
  const search = useLocation({ select: (it) => it.search as Record<string, string> });
  const values = search as Partial<Record<Name, string>>;
  const navigate = useNavigate();
  const set = (changes: Partial<Record<Name, string>>, replace = true) =>
    void navigate({ to: ".", search: { ...values, ...changes } as never, replace });
  return [values, set] as const;
}
