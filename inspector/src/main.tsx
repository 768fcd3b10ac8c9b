// The inspector's page. All text from the server reaches the document as text nodes: nothing here writes HTML.
import { render } from "preact";
import { App } from "./app.tsx";
import { onKeyDown } from "./keys.ts";
import { followAddress } from "./route.ts";
import { signInFromAddress } from "./server.ts";

async function arrive(): Promise<void> {
  await signInFromAddress();
  followAddress();
}

addEventListener("hashchange", arrive);
addEventListener("keydown", onKeyDown);
await arrive();
render(<App />, document.body.appendChild(document.createElement("div")));
