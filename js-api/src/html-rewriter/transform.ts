// One document being rewritten. It goes only as far as its reader asks, and gives up its output before any long wait.
import { currentContext } from "../core/context.ts";
import { INTERNAL, isObject } from "../core/conversions.ts";
import { currentFrame, runInFrame } from "../core/frame.ts";
import type { BodySource } from "../transport/body-source.ts";
import type { Chunks } from "../transport/chunks.ts";
import type { Bytes } from "../web/bytes.ts";
import { asThrownByRuntime } from "../web/runtime-error.ts";
import { ignore } from "../web/streams/promises.ts";
import { Input } from "./input.ts";
import { ops, Pause, PAUSE_KINDS, Question } from "./ops.ts";
import { type Handler, type Lender, TOKEN_CLASSES } from "./tokens.ts";

/** One rule's handlers, by the kind of token. */
export type Rule = readonly (Handler | undefined)[];

/** The number of the input that is the document itself. */
const DOCUMENT = 0;

export class Transform implements Chunks, Lender {
  readonly lengthBytes = undefined;
  current: object | undefined;
  readonly #rules: readonly Rule[];
  readonly #frame = currentFrame();
  readonly #inputs = new Map<number, Input>();
  readonly #unopenedStreams = new Map<number, BodySource>();
  readonly #endTagHandlers = new Map<number, Handler>();
  #lastNumber = DOCUMENT;
  /** Where the last write paused, until that is dealt with. */
  #pause: number | undefined;
  #wantedInput: number | undefined;
  /** What an async handler returned. */
  #handling: Promise<unknown> | undefined;
  #ended = false;
  #failure: { error: unknown } | undefined;
  /** As in workerd, the work starts unasked and goes on until there is output. */
  #headStart: Promise<Bytes | undefined> | undefined;
  #isRead = false;
  #endRead: ((nothing: undefined) => void) | undefined;
  readonly #forgetCleanup: (() => void) | undefined;

  constructor(
    readonly document: object,
    rules: readonly Rule[],
    source: BodySource,
  ) {
    const context = currentContext();
    this.#rules = rules;
    this.#inputs.set(DOCUMENT, new Input(source));
    // An object may live for ever, so it leaves an abandoned transform to the garbage collector.
    if (!context.isObject) this.#forgetCleanup = context.onEnd(() => this.#end());
    this.#headStart = Promise.resolve().then(() => this.#produce());
    this.#headStart.catch(ignore);
  }

  read(): Promise<Bytes | undefined> {
    const piece = this.#headStart ?? runInFrame(this.#frame, () => this.#produce());
    this.#headStart = undefined;
    this.#isRead = true;
    return new Promise((resolve, reject) => {
      this.#endRead = resolve;
      piece.then(resolve, reject);
    });
  }

  cancel(reason?: unknown): void {
    for (const input of this.#inputs.values()) input.cancel(reason);
    this.#end();
    this.#endRead?.(undefined);
  }

  addStream(source: BodySource): number {
    this.#unopenedStreams.set(++this.#lastNumber, source);
    return this.#lastNumber;
  }

  addEndTagHandler(handler: Handler): number {
    ops.op_html_ask(this.document, Question.OnEndTag, "", "", ++this.#lastNumber);
    this.#endTagHandlers.set(this.#lastNumber, handler);
    return this.#lastNumber;
  }

  dropEndTagHandler(number: number): void {
    this.#endTagHandlers.delete(number);
  }

  async #produce(): Promise<Bytes | undefined> {
    try {
      while (!this.#ended) {
        if (this.#handling !== undefined) {
          await this.#handling;
          this.current = this.#handling = undefined;
        } else if (this.#wantedInput !== undefined) {
          await this.#feed(this.#wantedInput);
        }
        if (this.#ended) break;
        const isDone = this.#runHandlers();
        const output = ops.op_html_output(this.document);
        if (isDone) this.#end();
        if (output.length > 0) return output;
      }
    } catch (error) {
      if (this.#ended) return undefined;
      const output = ops.op_html_output(this.document);
      this.#failure = { error: asThrownByRuntime(error) };
      for (const input of this.#inputs.values()) input.cancel(error);
      this.#end();
      if (output.length > 0) return output;
    }
    if (this.#failure) throw this.#failure.error;
    return undefined;
  }

  /** Runs until the end (true), or until there is something to wait for or output to hand over. */
  #runHandlers(): boolean {
    for (;;) {
      const pause = this.#pause ?? ops.op_html_proceed(this.document);
      const kind = pause % PAUSE_KINDS;
      const number = (pause - kind) / PAUSE_KINDS;
      this.#pause = undefined;
      this.#wantedInput = kind === Pause.Input ? number : undefined;
      if (kind >= Pause.Input) return kind === Pause.Done;

      const handler = kind === Pause.EndTag ? this.#endTagHandlers.get(number) : this.#rules[number][kind];
      if (kind === Pause.EndTag) this.dropEndTagHandler(number);
      const token = (this.current = new TOKEN_CLASSES[kind](INTERNAL, this));
      const result = handler!(token);
      if (result !== token && isObject(result)) {
        this.#handling = Promise.resolve(result);
        this.#handling.catch(ignore);
        return false;
      }
      this.current = undefined;
      if (!this.#isRead || this.#ended) return false;
    }
  }

  async #feed(number: number): Promise<void> {
    let input = this.#inputs.get(number);
    if (input === undefined) {
      input = new Input(this.#unopenedStreams.get(number)!);
      this.#unopenedStreams.delete(number);
      this.#inputs.set(number, input);
    }
    const bytes = await input.read();
    if (bytes === undefined) this.#inputs.delete(number);
    this.#pause = bytes === undefined ? undefined : ops.op_html_write(this.document, bytes);
  }

  #end(): void {
    this.#ended = true;
    this.current = undefined;
    ops.op_html_stop(this.document);
    this.#forgetCleanup?.();
    this.#inputs.clear();
    this.#unopenedStreams.clear();
    this.#endTagHandlers.clear();
  }
}
