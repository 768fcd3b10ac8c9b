// Calls to the server. The token goes in a header and never in a cookie, which pages on other ports would get too.
import { Shared } from "./shared.ts";
import type { Calls } from "./wire.ts";

const TOKEN_KEY = "token";

export type Connection = "live" | "offline" | "signed-out";
export const connection = new Shared<Connection>("live");

/** The server could not be reached, as opposed to its refusing. */
export class Unreachable extends Error {}

const storedToken = (): string => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY) ?? "";

async function post(name: string, parameters: object, token: string, signal?: AbortSignal): Promise<Response> {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(parameters), signal }).catch(() => undefined);
  signal?.throwIfAborted();
  // A proxy answers for a server that is away.
  if (response === undefined || [502, 503, 504].includes(response.status)) throw new Unreachable("The server does not answer.");
  return response;
}

export async function request(name: string, parameters: object, signal?: AbortSignal): Promise<Response> {
  const response = await post(name, parameters, storedToken(), signal).catch((error: unknown) => {
    if (error instanceof Unreachable && connection.value === "live") connection.value = "offline";
    throw error;
  });
  if (response.status === 401) connection.value = "signed-out";
  else if (connection.value === "offline") connection.value = "live";
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function call<Name extends keyof Calls>(name: Name, parameters: Calls[Name][0], signal?: AbortSignal): Promise<Calls[Name][1]> {
  return (await request(name, parameters, signal)).json();
}

/** Keeps only a token that the server takes, so that a link cannot replace a good one. */
export async function signIn(token: string, remembers: boolean): Promise<void> {
  const response = /^[!-~]+$/.test(token) ? await post("about", {}, token) : undefined;
  if (response === undefined || response.status === 401) throw new Error("That is not this server's token.");
  if (!response.ok) throw new Error(await response.text());
  forgetToken();
  (remembers ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
  connection.value = "live";
}

export function signOut(): void {
  forgetToken();
  connection.value = "signed-out";
}

function forgetToken(): void {
  for (const storage of [localStorage, sessionStorage]) storage.removeItem(TOKEN_KEY);
}

/** Takes the token out of the address that `dev` prints. */
export async function signInFromAddress(): Promise<void> {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token !== undefined) {
    history.replaceState(null, "", "#/");
    // A wrong one leads to the form.
    await signIn(token, true).catch(() => {});
  }
  if (storedToken() === "") connection.value = "signed-out";
}
