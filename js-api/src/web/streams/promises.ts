// Promise plumbing that the streams share.

export function ignore(): void {}

/** Calls Workers code whose throw counts as a rejection. */
export function attempt<Argument>(
  callback: ((argument: Argument) => unknown) | undefined,
  argument: Argument,
): Promise<unknown> {
  try {
    return Promise.resolve(callback?.(argument));
  } catch (error) {
    return Promise.reject(error);
  }
}

/** A promise such as `reader.closed`: made only if it is asked for, and never reported as an unhandled rejection. */
export class LazyPromise {
  #outcome: "pending" | "fulfilled" | "rejected" = "pending";
  #reason: unknown;
  #made: PromiseWithResolvers<void> | undefined;

  get pending(): boolean {
    return this.#outcome === "pending";
  }

  get promise(): Promise<void> {
    if (this.#made === undefined) {
      this.#made = Promise.withResolvers();
      this.#made.promise.catch(ignore);
      this.#deliver();
    }
    return this.#made.promise;
  }

  resolve(): void {
    if (!this.pending) return;
    this.#outcome = "fulfilled";
    this.#deliver();
  }

  /** Replaces the promise if it has settled already. */
  reject(reason: unknown): void {
    this.reset();
    this.#outcome = "rejected";
    this.#reason = reason;
    this.#deliver();
  }

  reset(): void {
    if (!this.pending) this.#made = undefined;
    this.#outcome = "pending";
  }

  #deliver(): void {
    if (this.#outcome === "fulfilled") this.#made?.resolve();
    else if (this.#outcome === "rejected") this.#made?.reject(this.#reason);
  }
}
