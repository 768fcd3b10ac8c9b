// A button that changes something, and the message that says how it went.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf, reloadAll } from "../loading.ts";
import { Shared, useShared } from "../shared.ts";
import { confirm, type Question } from "./dialog.tsx";
import { Icon, type IconName } from "./icon.tsx";

const SHOWN_MS = 5000;

const outcome = new Shared<{ text: string; failed: boolean } | undefined>(undefined);

interface ActionProps {
  /** Gives what to tell the user. */
  run: () => Promise<string>;
  question?: Question;
  icon?: IconName;
  look?: string;
  /** The accessible name, where the text alone does not say enough. */
  label?: string;
  /** Why it cannot be done now. */
  obstacle?: string;
  isRow?: boolean;
  children?: ComponentChildren;
}

/** It is never `disabled`, which would drop the focus. */
export function Action({ run, question, icon, look, label, obstacle, isRow, children }: ActionProps): VNode {
  const [isBusy, setBusy] = useState(false);
  const act = async (): Promise<void> => {
    if (isBusy || obstacle !== undefined || (question && !(await confirm(question)))) return;
    setBusy(true);
    outcome.value = await run().then(
      (text) => ({ text, failed: false }),
      (error: unknown) => ({ text: messageOf(error), failed: true }),
    );
    setBusy(false);
    reloadAll();
  };
  return (
    <button type="button" class={look} aria-label={label} title={obstacle ?? label} aria-disabled={isBusy || obstacle !== undefined} data-row={isRow} onClick={act}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

/** A failure stays until it is dismissed. */
export function Outcome(): VNode {
  const shown = useShared(outcome);
  const dismiss = (): void => void (outcome.value = undefined);
  useEffect(() => {
    if (shown === undefined || shown.failed) return;
    const timer = setTimeout(dismiss, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div role="status" aria-label="Outcome">
      {shown && (
        <div class={shown.failed ? "toast failed" : "toast"}>
          <Icon name={shown.failed ? "warning" : "check"} />
          <span>{shown.text}</span>
          <button class="quiet" aria-label="Dismiss" onClick={dismiss}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}
