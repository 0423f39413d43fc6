// The sign-in pages: password, one-time link, OpenID Connect, and invitation.
import { useQuery } from "@tanstack/react-query";
import { useLocation } from "@tanstack/react-router";
import { useEffect, type ReactNode } from "react";
import { callApi, mutateWithRetry } from "@/api/client";
import { language, LANGUAGES, setLanguage, t } from "@/i18n";
import { clearUnownedPrivateData } from "@/lib/storage";
import { Button, buttonClass } from "@/ui/Button";
import { ErrorMessage, Form, NameField, NewPasswordField, TextField } from "@/ui/form";
import logo from "@/ui/logo.svg";
import { finishOidcSignIn, OidcSignInButton } from "./oidc";

/** The code is in the URL fragment, so that no server or proxy logs it. */
const useCodeFromFragment = () => new URLSearchParams(useLocation().hash).get("code");

/**
 * Reloads the console at the requested page, or at the home page if that URL has another origin.
 */
function openConsoleAt(page: string | null) {
  clearUnownedPrivateData();
  const next = new URL(page ?? "/", location.origin);
  location.replace(next.origin === location.origin ? next : "/");
}

const openRequestedPage = () => openConsoleAt(new URLSearchParams(location.search).get("next"));

function SignInLayout({
  title,
  description,
  footer,
  children,
}: {
  title: string;
  description?: string;
  footer?: string;
  children?: ReactNode;
}) {
  const otherLanguage = language === "en" ? "zh-CN" : "en";
  useEffect(() => {
    document.title = title;
  }, [title]);
  return (
    <main className="mx-auto flex min-h-dvh w-full max-w-sm flex-col items-center gap-5 px-4 pt-[16vh] pb-6">
      <img src={logo} alt="" className="size-11" />
      <div className="text-center">
        <h1 className="text-xl font-semibold tracking-tight wrap-anywhere">{title}</h1>
        {description && <p className="mt-1 text-base text-muted">{description}</p>}
      </div>
      {children && <div className="card flex w-full flex-col gap-4 rounded-xl p-6">{children}</div>}
      {footer && <p className="px-4 text-center text-balance text-muted">{footer}</p>}
      <Button
        variant="ghost"
        lang={otherLanguage}
        className="mt-auto"
        onClick={() => setLanguage(otherLanguage)}
      >
        {LANGUAGES[otherLanguage]}
      </Button>
    </main>
  );
}

export function SignInPage() {
  const code = useCodeFromFragment();
  const link = useQuery({
    queryKey: ["sign-in", code],
    queryFn: () =>
      mutateWithRetry("POST /sign-in/link", { code: code! })
        .then(openRequestedPage)
        .then(() => true),
    enabled: code !== null,
    retry: false,
  });
  if (code !== null && !link.error) return <SignInLayout title={t("Signing you in…")} />;
  return (
    <SignInLayout
      title={t("Sign in to Belay")}
      footer={t("No password? On the server's machine, run “belay sign-in” for a link.")}
    >
      {link.error && <ErrorMessage>{link.error.message}</ErrorMessage>}
      <OidcSignInButton />
      <Form
        fullWidth
        submitLabel={t("Sign in")}
        onSubmit={({ text, raw }) =>
          mutateWithRetry("POST /sign-in", { name: text("name"), password: raw("password") }).then(
            openRequestedPage,
          )
        }
      >
        <TextField
          name="name"
          label={t("User name")}
          required
          autoFocus
          autoComplete="username"
          autoCapitalize="none"
        />
        <TextField
          name="password"
          label={t("Password")}
          required
          type="password"
          autoComplete="current-password"
        />
      </Form>
    </SignInLayout>
  );
}

export function OidcCallbackPage() {
  const { error } = useQuery({
    queryKey: ["oidc-callback"],
    queryFn: () =>
      finishOidcSignIn()
        .then(openConsoleAt)
        .then(() => true),
    retry: false,
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
  });
  if (!error) return <SignInLayout title={t("Signing you in…")} />;
  return (
    <SignInLayout title={t("Sign-in failed")}>
      <ErrorMessage>{error.message}</ErrorMessage>
      <a href="/" className={buttonClass()}>
        {t("Back to Belay")}
      </a>
    </SignInLayout>
  );
}

export function InvitationPage() {
  const code = useCodeFromFragment() ?? "";
  const { data, error } = useQuery({
    queryKey: ["invitation", code],
    queryFn: () => callApi("POST /invitations/preview", { code }),
  });
  if (error) {
    return <SignInLayout title={t("This invitation is not valid")} description={error.message} />;
  }
  if (!data) return <SignInLayout title={t("Loading")} />;
  return (
    <SignInLayout
      title={t("Join {organization}", { organization: data.organization })}
      description={t("{name} has invited you to Belay.", { name: data.inviter })}
      footer={t("If you already have an account on this server, enter its name and password.")}
    >
      <OidcSignInButton invitation={code} />
      <Form
        fullWidth
        submitLabel={t("Join")}
        onSubmit={({ text, raw }) =>
          mutateWithRetry("POST /invitations/accept", {
            code,
            name: text("name"),
            password: raw("password"),
          }).then(openRequestedPage)
        }
      >
        <NameField
          label={t("User name")}
          hint={t("Others mention you by this name.")}
          autoFocus
          autoComplete="username"
          autoCapitalize="none"
        />
        <NewPasswordField label={t("Password")} />
      </Form>
    </SignInLayout>
  );
}
