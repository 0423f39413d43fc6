// The layout around every signed-in page. It starts live updates and handles global shortcuts.
import { Outlet, useNavigate, useRouterState } from "@tanstack/react-router";
import { LoaderCircle } from "lucide-react";
import { useEffect, useLayoutEffect } from "react";
import { useApiQuery } from "@/api/cache";
import { hasCode } from "@/api/client";
import { connectionStatus } from "@/api/eventStream";
import { startLiveUpdates } from "@/api/liveUpdates";
import { useInboxItems, useMe } from "@/api/sharedQueries";
import { BrowserNotifier } from "@/features/notifications/browserNotifications";
import { PauseBanner } from "@/features/spending/pauses";
import { NewTaskDialog } from "@/features/tasks/NewTaskDialog";
import { t } from "@/i18n";
import { canBeShortcut, useIsPhone } from "@/lib/browser";
import { claimPrivateData } from "@/lib/storage";
import { useStore } from "@/lib/store";
import { useDebounced } from "@/lib/useDebounced";
import { markdownRenderer } from "@/markdown/Markdown";
import { DialogOutlet, openDialog } from "@/ui/dialog";
import { pageTitle } from "@/ui/layout";
import { ErrorState } from "@/ui/states";
import { Toasts } from "@/ui/toast";
import { BottomBar } from "./BottomBar";
import { CommandPalette } from "./CommandPalette";
import { MAIN_PAGES } from "./mainPages";
import { Sidebar } from "./navigation";

/** Uses a full page load, so that nothing from the previous session stays in memory. */
function redirectToSignIn() {
  const currentUrl = location.pathname + location.search;
  location.replace(
    currentUrl === "/" ? "/sign-in" : `/sign-in?${new URLSearchParams({ next: currentUrl })}`,
  );
}

const KEY_SEQUENCE_TIMEOUT_MS = 1500;

function useGlobalShortcuts() {
  const navigate = useNavigate();
  useEffect(() => {
    let lastGPressedAt = -Infinity;
    const handleKeyDown = (event: KeyboardEvent) => {
      const followsG = event.timeStamp - lastGPressedAt < KEY_SEQUENCE_TIMEOUT_MS;
      lastGPressedAt = -Infinity;
      if (event.key === "k" && (event.metaKey || event.ctrlKey)) {
        if (!document.querySelector("[role=dialog]")) openDialog(<CommandPalette />);
        event.preventDefault();
        return;
      }
      if (!canBeShortcut(event)) return;

      const targetPage = Object.values(MAIN_PAGES).find((page) => page.key === event.key);
      if (followsG && targetPage) void navigate({ to: targetPage.to });
      else if (event.key === "g") lastGPressedAt = event.timeStamp;
      else if (event.key === "c") openDialog(<NewTaskDialog />);
      else if (event.key === "/") openDialog(<CommandPalette />);
      else return;
      event.preventDefault();
    };
    addEventListener("keydown", handleKeyDown);
    return () => removeEventListener("keydown", handleKeyDown);
  }, [navigate]);
}

/**
 * Preloads the Markdown renderer after the first screen, so that the first conversation opens
 * formatted.
 */
function usePreloadMarkdown() {
  const { isSuccess: inboxLoaded } = useInboxItems();
  useEffect(() => {
    if (inboxLoaded) setTimeout(markdownRenderer.load, 1000);
  }, [inboxLoaded]);
}

function DocumentTitle() {
  const inboxCount = useInboxItems().data?.length;
  const title = useStore(pageTitle);
  useEffect(() => {
    document.title = `${inboxCount ? `(${inboxCount}) ` : ""}${title && `${title} · `}Belay`;
  }, [inboxCount, title]);
  return null;
}

function ConnectionBanner() {
  const lost = useStore(connectionStatus) === "lost";
  // Do not show the banner for a brief disconnection.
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

function MainContent() {
  const navigating = useRouterState({ select: (state) => state.status === "pending" });
  return (
    <main
      id="main"
      aria-busy={navigating}
      tabIndex={-1}
      className="flex min-h-0 min-w-0 flex-1 flex-col overflow-clip bg-panel outline-none md:my-2 md:me-2 md:rounded-xl md:border md:shadow-card"
    >
      <ConnectionBanner />
      <PauseBanner />
      <Outlet />
    </main>
  );
}

function SignedInLayout() {
  const isPhone = useIsPhone();
  const userId = useMe().id;
  // A layout effect runs before the first paint, so another user's data is never shown.
  useLayoutEffect(() => claimPrivateData(userId), [userId]);
  useGlobalShortcuts();
  usePreloadMarkdown();
  return (
    <div className="flex h-dvh max-md:flex-col">
      <a href="#main" className="floating fixed start-2 -top-20 p-2 focus:top-2">
        {t("Skip to content")}
      </a>
      {!isPhone && <Sidebar />}
      <MainContent />
      {isPhone && <BottomBar />}
      <DocumentTitle />
      <BrowserNotifier />
      <DialogOutlet />
      <Toasts />
    </div>
  );
}

export function Shell() {
  const { data: me, error, refetch } = useApiQuery("GET /me", {});
  const signedOut = hasCode(error, "unauthenticated");
  useEffect(
    () => (signedOut ? redirectToSignIn() : startLiveUpdates(redirectToSignIn)),
    [signedOut],
  );
  if (me) return <SignedInLayout />;
  return (
    <main className="flex h-dvh">
      {error && !signedOut && <ErrorState error={error} onRetry={refetch} />}
    </main>
  );
}
