import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../loading.ts";
import { Switch } from "../parts/fields.tsx";
import { Notice } from "../parts/states.tsx";
import { signIn } from "../server.ts";

export function SignIn(): VNode {
  const field = useRef<HTMLInputElement>(null);
  const [remembers, setRemembers] = useState(false);
  const [problem, setProblem] = useState<string>();
  useLayoutEffect(() => {
    document.title = "Sign in · Inspector";
    field.current!.focus();
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    const token = field.current!.value.trim().replace(/^http.*#token=/, "");
    signIn(token, remembers).catch((error: unknown) => setProblem(messageOf(error)));
  };
  return (
    <main>
      <form class="card sign-in" onSubmit={submit}>
        <img src="icon.svg" alt="" width="36" height="36" />
        <h1>Sign in to the inspector</h1>
        <p class="muted">
          Under <code>dev</code>, open the address that it printed. Under <code>serve</code>, enter the token that the server was given.
        </p>
        <label>
          Token
          <input ref={field} type="password" required autocomplete="current-password" />
        </label>
        <Switch label="Remember it in this browser" isOn={remembers} onChange={setRemembers} />
        {problem && <Notice tone="danger">{problem}</Notice>}
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}
