// A copy in memory of the messages that a queue will hand out next, so that one that keeps up never reads its tables.
//
// All the queues of a thread share one limit. So any of them may find its front empty at the start of an event.
import type { Stored } from "./rows.ts";

const MAX_BYTES = 16_000_000;
/** About what a message takes apart from its body. */
const OVERHEAD_BYTES = 1000;

const inUse = new Set<Front>();
let totalBytes = 0;

const costOf = ({ body }: Stored): number => body.length + OVERHEAD_BYTES;

export class Front {
  readonly #messages: Stored[] = [];
  #bytes = 0;

  get length(): number {
    return this.#messages.length;
  }

  get first(): Stored | undefined {
    return this.#messages[0];
  }

  get hasRoom(): boolean {
    return this.#bytes < MAX_BYTES;
  }

  /** Other queues make way. */
  append(messages: readonly Stored[]): void {
    if (totalBytes >= MAX_BYTES) for (const other of inUse) if (other !== this) other.take(Infinity, Infinity);
    this.#messages.push(...messages);
    this.#account(messages, 1);
  }

  take(limit: number, dueByMs: number): Stored[] {
    const end = this.#messages.findIndex(({ dueMs }, place) => place >= limit || dueMs > dueByMs);
    const taken = this.#messages.splice(0, end < 0 ? this.length : end);
    this.#account(taken, -1);
    return taken;
  }

  #account(messages: readonly Stored[], sign: 1 | -1): void {
    const bytes = sign * messages.reduce((sum, message) => sum + costOf(message), 0);
    this.#bytes += bytes;
    totalBytes += bytes;
    if (this.length > 0) inUse.add(this);
    else inUse.delete(this);
  }
}
