// The ways in: a password, a one-time link, a provider, and an invitation.
import { useQuery } from "@tanstack/react-query";
import { useLocation } from "@tanstack/react-router";
import { useEffect, type ReactNode } from "react";
import { call, mutate } from "@/api/client";
import { language, LANGUAGES, setLanguage, t } from "@/i18n";
import { Button, buttonClass } from "@/ui/Button";
import { Failure, Form, NameField, NewPasswordField, TextField } from "@/ui/form";
import logo from "@/ui/logo.svg";
import { arrive, ProviderButton } from "./provider";

/** A code travels after the `#`, which no server or proxy logs. */
const useCode = () => new URLSearchParams(useLocation().hash).get("code");

/** Loads the console afresh, at the page that was asked for if that is one of its own. */
function enterAt(page: string | null) {
  const next = new URL(page ?? "/", location.origin);
  location.replace(next.origin === location.origin ? next : "/");
}

const enter = () => enterAt(new URLSearchParams(location.search).get("next"));

function Door({
  title,
  about,
  foot,
  children,
}: {
  title: string;
  about?: string;
  foot?: string;
  children?: ReactNode;
}) {
  const other = language === "en" ? "zh-CN" : "en";
  useEffect(() => {
    document.title = title;
  }, [title]);
  return (
    <main className="mx-auto flex min-h-dvh w-full max-w-sm flex-col items-center gap-5 px-4 pt-[16vh] pb-6">
      <img src={logo} alt="" className="size-11" />
      <div className="text-center">
        <h1 className="text-xl font-semibold tracking-tight wrap-anywhere">{title}</h1>
        {about && <p className="mt-1 text-base text-muted">{about}</p>}
      </div>
      {children && <div className="card flex w-full flex-col gap-4 rounded-xl p-6">{children}</div>}
      {foot && <p className="px-4 text-center text-balance text-muted">{foot}</p>}
      <Button look="ghost" lang={other} className="mt-auto" onClick={() => setLanguage(other)}>
        {LANGUAGES[other]}
      </Button>
    </main>
  );
}

export function SignInPage() {
  const code = useCode();
  const link = useQuery({
    queryKey: ["sign-in", code],
    queryFn: () =>
      mutate("POST /sign-in/link", { code: code! })
        .then(enter)
        .then(() => true),
    enabled: code !== null,
    retry: false,
  });
  if (code !== null && !link.error) return <Door title={t("Signing you in…")} />;
  return (
    <Door
      title={t("Sign in to Belay")}
      foot={t("No password? On the server's machine, run “belay sign-in” for a link.")}
    >
      {link.error && <Failure>{link.error.message}</Failure>}
      <ProviderButton />
      <Form
        block
        action={t("Sign in")}
        onSubmit={({ text, exact }) =>
          mutate("POST /sign-in", { name: text("name"), password: exact("password") }).then(enter)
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
        <TextField name="password" label={t("Password")} required type="password" autoComplete="current-password" />
      </Form>
    </Door>
  );
}

export function ProviderReturnPage() {
  const { error } = useQuery({
    queryKey: ["arrival"],
    queryFn: () =>
      arrive()
        .then(enterAt)
        .then(() => true),
    retry: false,
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
  });
  if (!error) return <Door title={t("Signing you in…")} />;
  return (
    <Door title={t("That sign-in did not work")}>
      <Failure>{error.message}</Failure>
      <a href="/" className={buttonClass()}>
        {t("Back to Belay")}
      </a>
    </Door>
  );
}

export function InvitationPage() {
  const code = useCode() ?? "";
  const { data, error } = useQuery({
    queryKey: ["invitation", code],
    queryFn: () => call("POST /invitations/preview", { code }),
  });
  if (error) return <Door title={t("This invitation does not work")} about={error.message} />;
  if (!data) return <Door title={t("Loading")} />;
  return (
    <Door
      title={t("Join {organization}", { organization: data.organization })}
      about={t("{name} has invited you to Belay.", { name: data.inviter })}
      foot={t("If you already have an account on this server, enter its name and password.")}
    >
      <ProviderButton invitation={code} />
      <Form
        block
        action={t("Join")}
        onSubmit={({ text, exact }) =>
          mutate("POST /invitations/accept", { code, name: text("name"), password: exact("password") }).then(enter)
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
    </Door>
  );
}
