// Queries for the small lists that many pages share.
import { useApiQuery, useFullList } from "./cache";
import type { Me } from "./types";

/** Use only inside the shell, which waits for this query before it renders. */
export const useMe = () => useApiQuery("GET /me", {}).data as Me;
export const useIsAdmin = () => useMe().role !== "member";

export const useActors = () => useFullList("GET /actors", {});
export const useAgents = () => useFullList("GET /agents", {});
export const useWorkers = () => useFullList("GET /workers", {});
export const useProjects = () => useFullList("GET /projects", {});
export const useChannels = () => useFullList("GET /channels", {});
export const useConversations = () => useFullList("GET /conversations", {});
export const useInboxItems = () => useFullList("GET /attention", {});
export const useRoles = () => useFullList("GET /roles", {});
export const useTeams = () => useFullList("GET /teams", {});
export const useSecrets = () => useFullList("GET /secrets", {}, { discardWhenUnused: true });
