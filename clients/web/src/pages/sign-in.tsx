import type { VNode } from "preact";
import { messageOf } from "../api/client";
import { signIn, wasTurnedOut } from "../api/session";
import { Field, Form } from "../ui/forms";
import { useTitle } from "../ui/router";
import { Caution } from "../ui/states";

let refusal: string | null = null;

/** Signs in by the link that a new server offers, if that is how the page was opened. */
export async function takeInvitation(): Promise<void> {
  const invitation = /^#sign-in=(\w+)/.exec(location.hash)?.[1];
  if (!invitation) return;
  history.replaceState(null, "", location.href.replace(location.hash, ""));
  await signIn({ invitation }).catch((error: unknown) => (refusal = messageOf(error)));
}

// Pasted over the same address, the link does not load the page again.
addEventListener("hashchange", () => {
  if (location.hash.startsWith("#sign-in=")) location.reload();
});

export function SignInPage(): VNode {
  useTitle("Sign in");
  return (
    <main class="sign-in">
      <h1 class="brand">
        <img src="assets/icon.svg" alt="" width="32" height="32" />
        Unspool
      </h1>
      <div class="panel padded">
        <Caution
          text={wasTurnedOut() ? "the session has ended, or its token was revoked" : refusal}
        />
        <Form submit="Sign in" onSubmit={(fields) => signIn({ token: fields("token") })}>
          <Field label="Token" name="token" isSecret isRequired hasFocus />
        </Form>
      </div>
      <p class="faint">
        An admin can make you a token under Settings. The first one is in the file{" "}
        <code>admin-token</code>, in the server's data folder.
      </p>
    </main>
  );
}
