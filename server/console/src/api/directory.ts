// The small lists that many pages need.
import { useAll, useRead } from "./cache";
import type { Me } from "./types";

/** Only for use inside the frame, which waits for it. */
export const useMe = () => useRead("GET /me", {}).data as Me;
export const useIsAdmin = () => useMe().role !== "member";

export const useActors = () => useAll("GET /actors", {});
export const useAgents = () => useAll("GET /agents", {});
export const useWorkers = () => useAll("GET /workers", {});
export const useProjects = () => useAll("GET /projects", {});
export const useChannels = () => useAll("GET /channels", {});
export const useConversations = () => useAll("GET /conversations", {});
export const useAttention = () => useAll("GET /attention", {});
export const useRoles = () => useAll("GET /roles", {});
export const useTeams = () => useAll("GET /teams", {});
export const useSecrets = () => useAll("GET /secrets", {}, { fleeting: true });
