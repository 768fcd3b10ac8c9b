// Callbacks that run as a later turn: after a delay, after writes are durable, or on entering a critical section.
import { Context, currentContext, type Waiter } from "./context.ts";
import { currentFrame, type Frame } from "./frame.ts";
import { conceal } from "./guard.ts";
import { declareOps } from "./ops.ts";

const ops = declareOps<{
  op_wake_after(context: number, delayMs: number): number;
  op_wake_when_durable(context: number): number;
  op_wake_cancel(handle: number): void;
  op_section_request(context: number): number;
  op_section_leave(context: number, section: number): void;
}>();

export class Wakeup implements Waiter {
  readonly #handle: number;

  constructor(
    readonly context: Context,
    handle: number,
    readonly frame: Frame,
    readonly callback: () => void,
  ) {
    this.#handle = handle;
    Context.addWaiter(context, handle, this);
  }

  cancel(): void {
    ops.op_wake_cancel(this.#handle);
    Context.removeWaiter(this.context, this.#handle);
  }
}
conceal(Wakeup);

/** An object stays in memory until the wakeup has run. A request does not wait for it. */
export function wakeAfter(delayMs: number, callback: () => void): Wakeup {
  const context = currentContext();
  const frame = currentFrame();
  return new Wakeup(context, ops.op_wake_after(context.id, delayMs), frame, callback);
}

/** Calls back once all of the running object's writes so far are durable. If they fail, the object is reset instead. */
export function wakeWhenDurable(callback: () => void): Wakeup {
  const context = currentContext();
  const frame = currentFrame();
  return new Wakeup(context, ops.op_wake_when_durable(context.id), frame, callback);
}

/**
 * Runs `callback` in a later turn, and until `leave` is called lets the running object hear only of what was started
 * inside it.
 */
export function enterSection(callback: (leave: () => void) => void): void {
  const context = currentContext();
  const section = ops.op_section_request(context.id);
  const leave = (): void => ops.op_section_leave(context.id, section);
  void new Wakeup(context, section, currentFrame(), () => callback(leave));
}
