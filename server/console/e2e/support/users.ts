// Invites additional users and signs browsers in as them.
import type { Page } from "@playwright/test";
import type { Role } from "@/api/types";
import { ApiClient } from "./api";
import type { Belay } from "./belay";

export const PASSWORD = "correct horse battery";

/** Session cookies, keyed by the user's API token. */
const sessions = new Map<string, string>();

async function post(belay: Belay, path: string, body: object, cookie = "") {
  const headers = { "content-type": "application/json", cookie, origin: belay.url };
  const response = await fetch(`${belay.url}/api/v1${path}`, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  return {
    cookie: response.headers.getSetCookie()[0]?.split(";")[0] ?? "",
    body: await response.json(),
  };
}

export async function invite(belay: Belay, name: string, role: Role = "member") {
  const { code } = await belay.owner.call("POST /invitations", { role });
  const { cookie } = await post(belay, "/invitations/accept", { code, name, password: PASSWORD });
  const { token } = (await post(belay, "/tokens", { name: "tests" }, cookie)).body;
  sessions.set(token, cookie);
  return new ApiClient(belay.url, token);
}

export async function signIn(page: Page, belay: Belay, user: ApiClient, origin = belay.origin) {
  let cookie = sessions.get(user.token);
  if (!cookie) {
    const { link } = JSON.parse(
      await belay.run("belay", "sign-in", "--data-dir", belay.path("server"), "--json"),
    );
    cookie = (await post(belay, "/sign-in/link", { code: link.split("#code=")[1] })).cookie;
  }
  const [name, value] = cookie.split("=") as [string, string];
  await page.context().addCookies([{ name, value, url: origin }]);
}
