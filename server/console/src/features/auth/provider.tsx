// Signing in through an OpenID Connect provider. This tab keeps the trip's ticket while the browser is away.
import { useQuery } from "@tanstack/react-query";
import { change } from "@/api/cache";
import { call } from "@/api/client";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Form } from "@/ui/form";
import { Section } from "@/ui/layout";

const TRIP = "oidc-trip";

const useProvider = () =>
  useQuery({ queryKey: ["provider"], queryFn: () => call("GET /sign-in/options", {}) }).data?.provider;

function depart({ url, ticket }: { url: string; ticket: string }, next: string | null) {
  sessionStorage.setItem(TRIP, JSON.stringify({ ticket, next }));
  location.assign(url);
}

/** Finishes the trip that the provider has sent the browser back from, and returns the page to go on to. */
export async function arrive() {
  const answer = new URLSearchParams(location.search);
  const trip = JSON.parse(sessionStorage.getItem(TRIP) ?? "null") as { ticket: string; next: string | null } | null;
  sessionStorage.removeItem(TRIP);
  if (!trip) throw new Error(t("This tab did not begin that sign-in. Begin again."));
  const [code, state] = [answer.get("code"), answer.get("state")];
  if (!code || !state) throw new Error(answer.get("error_description") ?? answer.get("error") ?? t("Nothing here"));
  await call("POST /sign-in/oidc/finish", { ticket: trip.ticket, code, state });
  return trip.next;
}

export function ProviderButton({ invitation }: { invitation?: string }) {
  const provider = useProvider();
  if (!provider) return null;
  const next = new URLSearchParams(location.search).get("next");
  return (
    <>
      <Form
        block
        action={t("Continue with {provider}", { provider })}
        onSubmit={async () => depart(await call("POST /sign-in/oidc", { invitation }), next)}
      />
      <p className="flex items-center gap-3 text-muted before:grow before:border-t after:grow after:border-t">
        {t("or with a password")}
      </p>
    </>
  );
}

export function ProviderSection({ identity }: { identity: string | null }) {
  const provider = useProvider();
  if (!provider) return null;
  const link = async () => depart(await call("POST /account/oidc", {}), location.pathname + location.search);
  return identity === null ? (
    <Section
      title={provider}
      description={t("Link your account, to sign in without a password.")}
      action={<Button onClick={link}>{t("Link account")}</Button>}
    />
  ) : (
    <Section
      title={provider}
      description={t("You can sign in as {identity}.", { identity })}
      action={<Button onClick={() => change("DELETE /account/oidc", {})}>{t("Unlink")}</Button>}
    />
  );
}
