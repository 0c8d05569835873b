// Signing in and out.
import type { Session } from "../model/types";
import { get, send, session } from "./client";
import { forgetAll } from "./load";

export const may = (ability: Session["may"][number]): boolean =>
  session.value?.may.includes(ability) ?? false;

export async function findSession(): Promise<void> {
  session.value = await get("/api/v1/session", {});
}

export async function signIn(proof: { token: string } | { invitation: string }): Promise<void> {
  await send("post", "/api/v1/session", {}, proof);
  forgetAll();
  await findSession();
  if (!may("read")) throw new Error("the browser did not keep the cookie; allow cookies here");
}

/** Loading the page again leaves nothing in memory for whoever comes next. */
export async function signOut(): Promise<void> {
  await send("delete", "/api/v1/session", {});
  location.reload();
}
