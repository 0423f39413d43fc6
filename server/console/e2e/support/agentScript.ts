// Scripts for the ACP test agent. Tests use this agent when they need tool calls, which the
// `command` runtime does not report.

export type ScriptStep =
  | { say: string }
  | { think: string }
  | { read: string }
  | { search: string }
  /**
   * Reports a command without running it. `ask` requests permission first, and `gate` blocks the
   * call until that gate opens.
   */
  | { shell: string; output?: string; failed?: boolean; ask?: boolean; gate?: string; ms?: number }
  /** Writes the file to disk. */
  | { write: string; text: string }
  /** Calls the operation on the server, through `belay api`. */
  | { belay: string; input: object }
  | { gate: string }
  | { tokens: number }
  /** Fails the turn with this provider error message until the gate named by `until` opens. */
  | { refuse: string; until: string };

export interface AgentScript {
  /** The agent runs the first script whose `promptIncludes` text appears in the prompt. */
  promptIncludes: string;
  steps: ScriptStep[];
}
