import { useLocation, useNavigate } from "@tanstack/react-router";

/** Reads and updates the page's query string. Setting a value to undefined removes it. */
export function useSearchParams<Name extends string>() {
  const search = useLocation({ select: (location) => location.search as Record<string, string> });
  const values = search as Partial<Record<Name, string>>;
  const navigate = useNavigate();
  const setParams = (changes: Partial<Record<Name, string>>, replace = true) =>
    void navigate({ to: ".", search: { ...values, ...changes } as never, replace });
  return [values, setParams] as const;
}
