// Signing in and out. Between two users the page is loaded again, which leaves nothing of the first
// in its memory.
import type { Session } from "../model/types";
import { get, send, session } from "./client";

let lastUser: string | undefined;

export const may = (ability: Session["may"][number]): boolean =>
  session.value?.may.includes(ability) ?? false;

/** Whether the user was signed in on this page, until the server said otherwise. */
export const wasTurnedOut = (): boolean => lastUser !== undefined && !may("read");

function adopt(found: Session): void {
  const user = found.name ? JSON.stringify(found) : lastUser;
  if (lastUser && user !== lastUser) location.reload();
  else [session.value, lastUser] = [found, user];
}

export async function findSession(): Promise<void> {
  adopt(await get("/api/v1/session", {}));
}

export async function signIn(proof: { token: string } | { invitation: string }): Promise<void> {
  await send("post", "/api/v1/session", {}, proof);
  const found = await get("/api/v1/session", {});
  if (!found.name) throw new Error("the browser did not keep the cookie; allow cookies here");
  adopt(found);
}

export async function signOut(): Promise<void> {
  await send("delete", "/api/v1/session", {});
  location.reload();
}
