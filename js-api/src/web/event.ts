// `Event`, and the state that dispatching it changes.
import {
  constructorParameterError,
  defineInterface,
  defineReadonly,
  raise,
  toDictionary,
} from "../core/conversions.ts";
import { flags } from "../core/flags.ts";

export interface EventInit {
  bubbles?: boolean;
  cancelable?: boolean;
  composed?: boolean;
}

export interface EventState {
  readonly type: string;
  readonly bubbles: boolean;
  readonly cancelable: boolean;
  readonly composed: boolean;
  target: object | undefined;
  trusted: boolean;
  dispatching: boolean;
  prevented: boolean;
  /** The running listener has promised not to prevent the default. */
  passive: boolean;
  propagationStopped: boolean;
  listenersSkipped: boolean;
  /** The first error that a listener threw, if it was reported and not passed on. */
  reported: { readonly error: unknown } | undefined;
}

/** Undefined for anything that is not an event. */
export let eventState: (value: unknown) => EventState | undefined;

const PHASES = { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET: 2, BUBBLING_PHASE: 3 };

export class Event {
  readonly #state: EventState;

  static {
    eventState = (value) => (typeof value === "object" && value !== null && #state in value ? value.#state : undefined);
  }

  constructor(type: string, init?: EventInit) {
    if (arguments.length === 0) throw constructorParameterError("Event", 1, "string");
    type = `${type}`;
    const { bubbles, cancelable, composed } =
      toDictionary(init) ?? raise(constructorParameterError("Event", 2, "Init"));
    this.#state = {
      type,
      bubbles: !!bubbles,
      cancelable: !!cancelable,
      composed: !!composed,
      target: undefined,
      trusted: false,
      dispatching: false,
      prevented: false,
      passive: false,
      propagationStopped: false,
      listenersSkipped: false,
      reported: undefined,
    };
  }

  get type(): string {
    return this.#state.type;
  }

  get eventPhase(): number {
    return this.#state.dispatching ? PHASES.AT_TARGET : PHASES.NONE;
  }

  get composed(): boolean {
    return this.#state.composed;
  }

  get bubbles(): boolean {
    return this.#state.bubbles;
  }

  get cancelable(): boolean {
    return this.#state.cancelable;
  }

  get defaultPrevented(): boolean {
    return this.#state.cancelable && this.#state.prevented;
  }

  get returnValue(): boolean {
    return !(this.#state.cancelable && this.#state.prevented);
  }

  get currentTarget(): object | null | undefined {
    return flags.pedantic_wpt && !this.#state.dispatching ? null : this.#state.target;
  }

  get target(): object | undefined {
    return this.#state.target;
  }

  get srcElement(): object | undefined {
    return this.#state.target;
  }

  get timeStamp(): number {
    return 0;
  }

  get isTrusted(): boolean {
    return this.#state.trusted;
  }

  get cancelBubble(): boolean {
    return this.#state.propagationStopped;
  }

  set cancelBubble(stopped: boolean) {
    this.#state.propagationStopped = !!stopped;
  }

  stopImmediatePropagation(): void {
    this.#state.listenersSkipped = true;
  }

  preventDefault(): void {
    this.#state.prevented ||= !this.#state.passive;
  }

  stopPropagation(): void {
    this.#state.propagationStopped = true;
  }

  composedPath(): unknown[] {
    return this.#state.dispatching ? [this.#state.target] : [];
  }
}
defineInterface(Event, "Event");
defineReadonly(Event, PHASES);
defineReadonly(Event.prototype, PHASES);
