// What every view may know of the server.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { About, Counted, Target } from "./wire.ts";

export const Project = createContext<About | undefined>(undefined);

export const useProject = (): About => useContext(Project)!;

/** Undefined if this node's code does not have the class. */
export function targetOf({ outline }: About, { namespace, id }: Counted): Target | undefined {
  const found = outline.namespaces.find((known) => known.namespace === namespace);
  return found && { worker: found.worker, class: found.class, id };
}
