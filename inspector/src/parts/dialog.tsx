// Modal dialogs. The browser's own element keeps the focus inside, closes on Escape, and gives the focus back.
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Shared, useShared } from "../shared.ts";

interface DialogProps {
  title: string;
  /** Gets the `value` of the button that closed it, or an empty string. */
  onClose: (answer: string) => void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: DialogProps): VNode {
  const [dialog, titleId] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={({ currentTarget }) => onClose(currentTarget.returnValue)}>
      <form method="dialog">
        <h2 id={titleId}>{title}</h2>
        {children}
      </form>
    </dialog>
  );
}

export interface Question {
  readonly title: string;
  readonly text: ComponentChildren;
  /** The button that agrees. */
  readonly verb: string;
  readonly destroys?: boolean;
}

const asked = new Shared<(Question & { answer: (agrees: boolean) => void }) | undefined>(undefined);

export function confirm(question: Question): Promise<boolean> {
  return new Promise((answer) => (asked.value = { ...question, answer }));
}

/** Cancel comes first and has the focus, so a stray Enter destroys nothing. */
export function Confirmation(): VNode | null {
  const question = useShared(asked);
  if (question === undefined) return null;
  const close = (answer: string): void => {
    asked.value = undefined;
    question.answer(answer === "yes");
  };
  return (
    <Dialog title={question.title} onClose={close}>
      <p>{question.text}</p>
      <footer>
        <button>Cancel</button>
        <button value="yes" class={question.destroys ? "primary danger" : "primary"}>
          {question.verb}
        </button>
      </footer>
    </Dialog>
  );
}
