// Everything that the console keeps in local storage. Preferences belong to the browser. All other
// keys are private data, such as unsent messages, and belong to one signed-in user.

const PREFIX = "belay.";
const PREFERENCE_KEYS = ["diff", "language", "notify", "tasks.view", "theme"] as const;
type PreferenceKey = (typeof PREFERENCE_KEYS)[number];

/** Holds the ID of the user who owns the private data. */
const OWNER_KEY = "owner";
/** Written only to raise a `storage` event in the other tabs. */
const SESSION_CHANGED_KEY = "session-changed";

function read<T>(key: string): T | undefined {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

function write(key: string, value: unknown) {
  try {
    if (value === undefined) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    // Storage is full or disabled, so the value lasts only as long as the page.
  }
}

function storedKeys() {
  try {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX))
      .map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}

/** Settings that reveal nothing about a user, and survive a sign-out. */
export const preferences = {
  get: <T>(key: PreferenceKey) => read<T>(key),
  set: (key: PreferenceKey, value: unknown) => write(key, value),
};

/** The user that this tab shows. */
let tabUserId: string | undefined;
const clearListeners = new Set<() => void>();

/** False once the user that this tab shows has signed out or been replaced, in any tab. */
export const tabOwnsPrivateData = () => read(OWNER_KEY) === tabUserId;

/** Data that must not outlive a sign-out or reach another user. */
export const privateStorage = {
  get: read,
  /** Ignores late writes, such as that of a request that fails while the user signs out. */
  set(key: string, value: unknown) {
    if (tabOwnsPrivateData()) write(key, value);
  },
  /** Modules that keep private data in memory must drop it in this listener. */
  onClear(listener: () => void) {
    clearListeners.add(listener);
  },
};

/** Deletes every key that is not a preference, so that a new key is private by default. */
export function clearPrivateData() {
  const keptKeys = new Set<string>([...PREFERENCE_KEYS, SESSION_CHANGED_KEY]);
  for (const key of storedKeys()) {
    if (!keptKeys.has(key)) write(key, undefined);
  }
  for (const listener of clearListeners) listener();
}

/**
 * Makes this user the owner of the private data. If another user owned it, for example because
 * their session expired, their data is deleted first.
 */
export function claimPrivateData(userId: string) {
  const ownerId = read<string>(OWNER_KEY);
  if (ownerId !== undefined && ownerId !== userId) {
    clearPrivateData();
    announceSessionChange();
  }
  tabUserId = userId;
  write(OWNER_KEY, userId);
}

/**
 * Keeps the private data for the next claim. A person has a different user ID in each organization,
 * so switching organizations must call this.
 */
export function releasePrivateData() {
  write(OWNER_KEY, undefined);
}

/** Call this after a sign-in, because data with no recorded owner may be another person's. */
export function clearUnownedPrivateData() {
  if (read(OWNER_KEY) === undefined) clearPrivateData();
}

/** Tells the other tabs that the session, which all tabs share, has changed. */
export function announceSessionChange() {
  write(SESSION_CHANGED_KEY, Date.now());
}

export const isSessionChange = (event: StorageEvent) => event.key === PREFIX + SESSION_CHANGED_KEY;
