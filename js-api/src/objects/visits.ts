// Under `solid-workerd test`, a request to an object may be for `runInDurableObject` and not for its `fetch`.
import { settings } from "../worker/settings.ts";

/** Undefined for any other request. */
type Visitor = (request: unknown, object: object, state: object) => Promise<unknown> | undefined;

export let visitObject: Visitor | undefined;

export function setVisitor(visitor: Visitor): void {
  if (settings.isTesting) visitObject = visitor;
}
