// Sign-in through an OpenID Connect provider. The tab keeps the sign-in ticket in session storage
// while the browser is at the provider.
import { useQuery } from "@tanstack/react-query";
import { mutateAndRefresh } from "@/api/cache";
import { callApi } from "@/api/client";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Form } from "@/ui/form";
import { Section } from "@/ui/layout";

const PENDING_SIGN_IN_KEY = "oidc-trip";

const useOidcProviderName = () =>
  useQuery({ queryKey: ["provider"], queryFn: () => callApi("GET /sign-in/options", {}) }).data
    ?.provider;

function redirectToProvider({ url, ticket }: { url: string; ticket: string }, next: string | null) {
  sessionStorage.setItem(PENDING_SIGN_IN_KEY, JSON.stringify({ ticket, next }));
  location.assign(url);
}

export function discardPendingSignIn() {
  try {
    sessionStorage.removeItem(PENDING_SIGN_IN_KEY);
  } catch {
    // Storage is disabled, so no ticket was stored.
  }
}

/** Completes the sign-in after the provider redirects back, and returns the page to open next. */
export async function finishOidcSignIn() {
  const params = new URLSearchParams(location.search);
  const pending = JSON.parse(sessionStorage.getItem(PENDING_SIGN_IN_KEY) ?? "null") as {
    ticket: string;
    next: string | null;
  } | null;
  discardPendingSignIn();
  if (!pending) throw new Error(t("This sign-in was not started in this tab. Sign in again."));
  const code = params.get("code");
  const state = params.get("state");
  if (!code || !state) {
    throw new Error(params.get("error_description") ?? params.get("error") ?? t("Not found"));
  }
  await callApi("POST /sign-in/oidc/finish", { ticket: pending.ticket, code, state });
  return pending.next;
}

export function OidcSignInButton({ invitation }: { invitation?: string }) {
  const provider = useOidcProviderName();
  if (!provider) return null;
  const next = new URLSearchParams(location.search).get("next");
  return (
    <>
      <Form
        fullWidth
        submitLabel={t("Continue with {provider}", { provider })}
        onSubmit={async () =>
          redirectToProvider(await callApi("POST /sign-in/oidc", { invitation }), next)
        }
      />
      <p className="flex items-center gap-3 text-muted before:grow before:border-t after:grow after:border-t">
        {t("or with a password")}
      </p>
    </>
  );
}

export function OidcAccountSection({ identity }: { identity: string | null }) {
  const provider = useOidcProviderName();
  if (!provider) return null;
  const linkAccount = async () =>
    redirectToProvider(
      await callApi("POST /account/oidc", {}),
      location.pathname + location.search,
    );
  return identity === null ? (
    <Section
      title={provider}
      description={t("Link your account, to sign in without a password.")}
      action={<Button onClick={linkAccount}>{t("Link account")}</Button>}
    />
  ) : (
    <Section
      title={provider}
      description={t("You can sign in as {identity}.", { identity })}
      action={
        <Button onClick={() => mutateAndRefresh("DELETE /account/oidc", {})}>{t("Unlink")}</Button>
      }
    />
  );
}
