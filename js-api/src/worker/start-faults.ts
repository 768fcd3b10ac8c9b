// What a Worker's configuration needs of its exports, without which it does not start.
import { workflowFaults } from "../workflows/entrypoint.ts";
import { exportNamed, settings } from "./settings.ts";

export interface StartFault {
  /** The text in the configuration that it is about. */
  readonly subject: string;
  readonly message: string;
  readonly remedy: string;
}

export function startFaults(): StartFault[] {
  const faults: StartFault[] = [];
  for (const { name, kind } of settings.bindings) {
    if (kind.type === "durable_object" && kind.worker === null && typeof exportNamed(kind.class) !== "function") {
      const message =
        `Your Worker depends on the Durable Object class "${kind.class}" (env.${name}), which is not exported in ` +
        "your entrypoint file.";
      faults.push({ subject: kind.class, message, remedy: `Add export { ${kind.class} } to the entry point.` });
    }
  }
  return faults.concat(workflowFaults());
}
