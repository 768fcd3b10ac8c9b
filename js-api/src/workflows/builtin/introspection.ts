// Only under `solid-workerd test`: the class of Workflow instances, with what testing/cloudflare-test/workflows.ts calls.
import type { Creation, Outcome, Refusal, Status, StepName } from "../wire.ts";
import { WorkflowInstance as PlainInstance } from "./instance.ts";
import type { Log } from "./log.ts";
import { MockedHost, Mocks, type Modification } from "./mocks.ts";
import type { HostTarget, Session } from "./session.ts";
import { storageOf } from "./storage.ts";

/** A refusal is no exception here, which would be logged. */
export type Answer<Value = undefined> = { readonly value: Value } | { readonly refusal: string };

interface Watch {
  readonly modifications: Modification[];
  readonly instanceIds: string[];
}

const FINAL: readonly string[] = ["complete", "errored", "terminated"];
const DONE = { value: undefined };

/** By Workflow, those whose new instances are all introspected. A test host has one thread, so every instance sees it. */
const watches = new Map<string, Watch>();

export class WorkflowInstance extends PlainInstance {
  readonly #storage = storageOf(this.ctx);
  #mocks = new Mocks(this.#storage);
  #created = Promise.withResolvers<void>();
  #disposals = 0;

  startWatch(workflow: string): Answer {
    if (watches.has(workflow)) return { refusal: `Workflow ${JSON.stringify(workflow)} already has an active introspection session.` };
    watches.set(workflow, { modifications: [], instanceIds: [] });
    return DONE;
  }

  /** Gives the ids of the instances that have been created since the watch began. */
  updateWatch(workflow: string, modifications: readonly Modification[], isOver: boolean): Answer<string[]> {
    const watch = watches.get(workflow)!;
    watch.modifications.push(...modifications);
    if (isOver) watches.delete(workflow);
    return { value: watch.instanceIds };
  }

  override create(creation: Creation): Refusal | undefined {
    if (this.log) return "exists";
    const watch = watches.get(creation.workflow);
    watch?.instanceIds.push(creation.id);
    for (const mock of watch?.modifications ?? []) {
      const refusal = this.#mocks.add(mock);
      if (refusal !== undefined) throw new Error(refusal);
    }
    super.create(creation);
    this.#sendMockEvents();
    this.#announce();
    return undefined;
  }

  override restart(from: StepName | undefined): Refusal | undefined {
    return super.restart(from) ?? void this.#sendMockEvents();
  }

  override erase(): Refusal | undefined {
    return super.erase() ?? void (this.#mocks = new Mocks(this.#storage));
  }

  modify(mock: Modification): Answer {
    const refusal = this.#mocks.add(mock);
    if (refusal !== undefined) return { refusal };
    if (mock.type === "event") this.sendEvent(mock.eventType, mock.payload);
    return DONE;
  }

  waitForStatus(wanted: Status): Promise<Answer> {
    return this.#waitFor(({ record: { id, status } }) => {
      // It may have come and gone before the test could ask.
      if (status === wanted || (wanted === "running" && FINAL.includes(status))) return DONE;
      if (!FINAL.includes(status) || !FINAL.includes(wanted)) return undefined;
      const why = `This is a finite status that prevents it from ever reaching the expected status of '${wanted}'.`;
      return { refusal: `[WorkflowIntrospector] The Workflow instance ${id} has reached status '${status}'. ${why}` };
    });
  }

  /** Undefined for a step whose output is sensitive. */
  waitForStep(name: StepName): Promise<Answer<Outcome | undefined>> {
    return this.#waitFor((log) => {
      const step = log.step(name);
      if (step?.order === undefined) return undefined;
      return { value: step.config!.sensitive && !step.error ? undefined : log.outcomeOf(step) };
    });
  }

  /** Deletes the instance and its mocks, so that its id can be used again. */
  forget(): Answer {
    if (this.erase() === "missing") this.#storage.deleteAll();
    this.#mocks = new Mocks(this.#storage);
    this.#disposals++;
    this.#announce();
    return DONE;
  }

  protected override hostFor(session: Session, log: Log): HostTarget {
    log.skipsWait = (step) => this.#mocks.skipsWait(step);
    return new MockedHost(session, this.#mocks);
  }

  #sendMockEvents(): void {
    for (const { eventType, payload } of this.#mocks.events) this.sendEvent(eventType, payload);
  }

  #announce(): void {
    this.#created.resolve();
    this.#created = Promise.withResolvers();
  }

  async #waitFor<Value>(look: (log: Log) => Answer<Value> | undefined): Promise<Answer<Value>> {
    for (const disposals = this.#disposals; disposals === this.#disposals; await (this.log?.changed() ?? this.#created.promise)) {
      const answer = this.log && look(this.log);
      if (answer) return answer;
    }
    return { refusal: "Instance dispose" };
  }
}
