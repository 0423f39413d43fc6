// Signing out and switching organizations. Both reload every open tab, so that nothing from the
// previous session stays in memory.
import { hasCode, mutateWithRetry } from "@/api/client";
import {
  announceSessionChange,
  claimPrivateData,
  clearPrivateData,
  isSessionChange,
  releasePrivateData,
  tabOwnsPrivateData,
} from "@/lib/storage";
import { discardPendingSignIn } from "./oidc";

function reloadAllTabs(path: string) {
  announceSessionChange();
  location.assign(path);
}

export async function signOut(userId: string) {
  // Delete first, because the page may be redirected or closed before the response arrives.
  clearPrivateData();
  discardPendingSignIn();
  try {
    await mutateWithRetry("POST /sign-out", {});
  } catch (error) {
    if (!hasCode(error, "unauthenticated")) {
      // The user is still signed in, and must be able to save new drafts.
      claimPrivateData(userId);
      throw error;
    }
  }
  reloadAllTabs("/sign-in");
}

export async function switchOrganization(organization: string) {
  await mutateWithRetry("POST /account/switch", { organization });
  releasePrivateData();
  reloadAllTabs("/");
}

export function reloadOnSessionChange() {
  addEventListener("storage", (event) => {
    if (isSessionChange(event)) location.assign("/");
  });
  // The Back button can restore a page with its memory intact, even after a sign-out.
  addEventListener("pageshow", (event) => {
    if (event.persisted && !tabOwnsPrivateData()) location.reload();
  });
}
