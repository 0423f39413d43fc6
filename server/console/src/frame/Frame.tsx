// What surrounds every page once someone is signed in. It keeps the page live, and owns the global keys.
import { Outlet, useNavigate, useRouterState } from "@tanstack/react-router";
import { LoaderCircle } from "lucide-react";
import { useEffect } from "react";
import { useRead } from "@/api/cache";
import { hasCode } from "@/api/client";
import { useAttention } from "@/api/directory";
import { goLive } from "@/api/live";
import { connection } from "@/api/stream";
import { Notifier } from "@/features/notifications/browser";
import { NewTask } from "@/features/tasks/NewTask";
import { PauseBanner } from "@/features/usage/pauses";
import { t } from "@/i18n";
import { isShortcut, usePhone } from "@/lib/browser";
import { useStore } from "@/lib/store";
import { useDebounced } from "@/lib/useDebounced";
import { renderer } from "@/markdown/Markdown";
import { Dialogs, openDialog } from "@/ui/dialog";
import { pageTitle } from "@/ui/layout";
import { Broken } from "@/ui/states";
import { Toasts } from "@/ui/toast";
import { DESTINATIONS } from "./destinations";
import { BottomBar, Sidebar } from "./navigation";
import { Palette } from "./Palette";

/** A whole page load, so that nothing of the last session stays in memory. */
function askToSignIn() {
  const here = location.pathname + location.search;
  location.replace(here === "/" ? "/sign-in" : `/sign-in?${new URLSearchParams({ next: here })}`);
}

function useGlobalKeys() {
  const navigate = useNavigate();
  useEffect(() => {
    let lastG = -Infinity;
    const press = (event: KeyboardEvent) => {
      const going = event.timeStamp - lastG < 1500 && Object.values(DESTINATIONS).find((it) => it.key === event.key);
      lastG = -Infinity;
      if (event.key === "k" && (event.metaKey || event.ctrlKey)) {
        if (!document.querySelector("[role=dialog]")) openDialog(<Palette />);
      } else if (!isShortcut(event)) return;
      else if (going) void navigate({ to: going.to });
      else if (event.key === "g") lastG = event.timeStamp;
      else if (event.key === "c") openDialog(<NewTask />);
      else if (event.key === "/") openDialog(<Palette />);
      else return;
      event.preventDefault();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [navigate]);
}

/** Fetched once the first screen is up, so that the first conversation opens fully drawn. */
function useMarkdownAhead() {
  const { isSuccess: shown } = useAttention();
  useEffect(() => {
    if (shown) setTimeout(renderer.load, 1000);
  }, [shown]);
}

function Title() {
  const waiting = useAttention().data?.length;
  const title = useStore(pageTitle);
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${title && `${title} · `}Belay`;
  }, [waiting, title]);
  return null;
}

function ConnectionBanner() {
  const lost = useStore(connection) === "lost";
  // A blip that heals at once is not worth a banner.
  if (!useDebounced(lost, 800) || !lost) return null;
  return (
    <p
      role="status"
      className="flex shrink-0 items-center justify-center gap-2 border-b bg-warn/10 px-4 py-1.5 text-warn"
    >
      <LoaderCircle className="size-3.5! animate-spin" />
      {t("Reconnecting to the server. Your agents keep working.")}
    </p>
  );
}

function Main() {
  const leaving = useRouterState({ select: (it) => it.status === "pending" });
  return (
    <main
      id="main"
      aria-busy={leaving}
      tabIndex={-1}
      className="flex min-h-0 min-w-0 flex-1 flex-col overflow-clip bg-panel outline-none md:my-2 md:me-2 md:rounded-xl md:border md:shadow-card"
    >
      <ConnectionBanner />
      <PauseBanner />
      <Outlet />
    </main>
  );
}

function SignedIn() {
  const phone = usePhone();
  useGlobalKeys();
  useMarkdownAhead();
  return (
    <div className="flex h-dvh max-md:flex-col">
      <a href="#main" className="floating fixed start-2 -top-20 p-2 focus:top-2">
        {t("Skip to content")}
      </a>
      {!phone && <Sidebar />}
      <Main />
      {phone && <BottomBar />}
      <Title />
      <Notifier />
      <Dialogs />
      <Toasts />
    </div>
  );
}

export function Frame() {
  const { data: me, error, refetch } = useRead("GET /me", {});
  const signedOut = hasCode(error, "unauthenticated");
  useEffect(() => (signedOut ? askToSignIn() : goLive(askToSignIn)), [signedOut]);
  if (me) return <SignedIn />;
  return <main className="flex h-dvh">{error && !signedOut && <Broken error={error} retry={refetch} />}</main>;
}
