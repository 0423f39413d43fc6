// An API client that authenticates with one user's token.
import { expect } from "@playwright/test";
import type { Input, Output, Route, Task, TaskState } from "@/api/types";

export class ApiClient {
  constructor(
    readonly url: string,
    readonly token: string,
  ) {}

  async call<R extends Route>(route: R, input: Input<R>, upload?: string): Promise<Output<R>> {
    const [method, template] = route.split(" ") as [string, string];
    const rest: Record<string, unknown> = { ...(input as object) };
    const path = template.replace(/\{(\w+)\}/g, (_, name: string) => {
      const value = encodeURIComponent(String(rest[name]));
      delete rest[name];
      return value;
    });
    const json = upload === undefined && method !== "GET" && method !== "DELETE";
    const response = await fetch(
      `${this.url}/api/v1${path}${json ? "" : `?${new URLSearchParams(rest as never)}`}`,
      {
        method,
        headers: {
          authorization: `Bearer ${this.token}`,
          ...(json && { "content-type": "application/json" }),
        },
        body: json ? JSON.stringify(rest) : upload,
      },
    );
    if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
    return response.json();
  }

  postMessage(conversation: string, body: string) {
    return this.call("POST /conversations/{conversation}/messages", { conversation, body });
  }

  async waitForTaskState({ key }: Pick<Task, "key">, state: TaskState, timeout?: number) {
    await expect
      .poll(async () => (await this.call("GET /tasks/{task}", { task: key })).state, {
        timeout,
        intervals: [100, 250],
      })
      .toBe(state);
  }
}
