// Cloudflare's plugin wraps objects and entrypoints, and so words some of their RPC errors itself. Snapshots hold those.
import { DurableObject } from "../objects/instance.ts";
import { rewordMissingMembers } from "../rpc/lookup.ts";
import { WorkerEntrypoint } from "../worker/entrypoint.ts";

function wording(name: string, object: object): string | undefined {
  const isWrapped = object instanceof DurableObject || object instanceof WorkerEntrypoint;
  if (!isWrapped || name in Object.getPrototypeOf(object)) return undefined;
  const quoted = JSON.stringify(name);
  if (!(name in object)) return `The RPC receiver does not implement ${quoted}.`;
  return (
    `The RPC receiver's prototype does not implement ${quoted}, but the receiver instance does.\n` +
    "Only properties and methods defined on the prototype can be accessed over RPC.\n" +
    `Ensure properties are declared like \`get ${name}() { ... }\` instead of \`${name} = ...\`,\n` +
    `and methods are declared like \`${name}() { ... }\` instead of \`${name} = () => { ... }\`.`
  );
}

export function wordRpcErrorsAsPlugin(): void {
  rewordMissingMembers(wording);
}
