// `env.MY_WORKFLOW`, and its instances.
import { builtinObject } from "../builtin-classes/object.ts";
import { isObject, raise } from "../core/conversions.ts";
import { assertGranted, GRANT } from "../core/guard.ts";
import { randomUuid } from "../crypto/random.ts";
import type { Bytes } from "../web/bytes.ts";
import { settings } from "../worker/settings.ts";
import { bodyError, checkBatch, checkOptions, type CreateOptions, hasUsableId, isAddressable, MAX_BATCH } from "./options.ts";
import { type InstanceCall, subscribe } from "./subscription.ts";
import { encode, errorOf } from "./values.ts";
import { type Creation, MAX_VALUE_BYTES, type Refusal, type Report } from "./wire.ts";

const serviceError = (code: string, message: string): Error => errorOf({ name: "WorkflowError", message: `(${code}) ${message}` });
const notFound = (): Error => new Error("instance.not_found");
const invalidId = (): Error => serviceError("instance.invalid_id", "Instance ID is invalid");
const apiError = (code: number, name: string): object => ({ code, message: `workflows.api.error.${name}` });

function callInstance<Result>(workflow: string, id: string, method: string, ...parameters: unknown[]): Promise<Result | Refusal> {
  return builtinObject("WorkflowInstance", `${workflow}/${id}`).call(method, ...parameters);
}

function withinLimit(bytes: Bytes, what: string): Bytes {
  if (bytes.length <= MAX_VALUE_BYTES) return bytes;
  throw bodyError(`${what} must not exceed ${MAX_VALUE_BYTES} bytes when serialized, but there are ${bytes.length}`);
}

class WorkflowInstance {
  id: string;
  readonly #workflow: string;

  constructor(key: unknown, workflow: string, id: string) {
    assertGranted(key);
    this.#workflow = workflow;
    this.id = id;
  }

  readonly #call: InstanceCall = async <Result>(method: string, ...parameters: unknown[]) => {
    const result = isAddressable(this.id) ? await callInstance<Result>(this.#workflow, this.id, method, ...parameters) : "missing";
    if (result === "missing") throw notFound();
    return result as Result;
  };

  async status(): Promise<object> {
    const { status, outputJson = "null", error } = await this.#call<Report>("status");
    return { status, output: JSON.parse(outputJson) as unknown, error: error && { name: error.name, message: error.message } };
  }

  async pause(): Promise<void> {
    await this.#call("pause");
  }

  async resume(): Promise<void> {
    await this.#call("resume");
  }

  async terminate(options?: { rollback?: unknown }): Promise<void> {
    if ((await this.#call("terminate", options?.rollback === true)) !== "ended") return;
    throw serviceError("instance.cannot_terminate", "Cannot terminate instance since its on a finite state");
  }

  async restart(options?: { from?: { name: string; count?: number; type?: string } }): Promise<void> {
    const from = options?.from;
    const step = from ? { kind: `${from.type ?? "do"}`, name: `${from.name}`, count: Number(from.count ?? 1) } : undefined;
    if ((await this.#call("restart", step)) !== "noSuchStep") return;
    throw serviceError("instance.cannot_restart", `Step "${step!.name}" not found in execution history`);
  }

  async delete(): Promise<void> {
    if (!isAddressable(this.id)) throw invalidId();
    if (await callInstance(this.#workflow, this.id, "erase")) throw serviceError("instance.not_found", "Instance does not exist");
  }

  async sendEvent(event: { type: string; payload: unknown }): Promise<void> {
    const payload = encode(event.payload) ?? raise(bodyError("Provided event payload is not serializable"));
    await this.#call("sendEvent", `${event.type}`, withinLimit(payload, "An event's payload"));
  }

  subscribe(options?: unknown): Promise<object> {
    return subscribe(this.id, this.#call, options);
  }
}

export let nameOfWorkflow: (binding: unknown) => string | undefined;

class Workflow {
  readonly #name: string;

  static {
    nameOfWorkflow = (binding) => (isObject(binding) && #name in binding ? binding.#name : undefined);
  }

  constructor(key: unknown, name: string) {
    assertGranted(key);
    this.#name = name;
  }

  async get(id: unknown): Promise<WorkflowInstance> {
    if (!isAddressable(id) || !(await callInstance(this.#name, id, "exists"))) throw notFound();
    return this.#instance(id);
  }

  async create(given?: unknown): Promise<WorkflowInstance> {
    const options = checkOptions(given ?? {});
    if (!hasUsableId(options)) throw new Error("(instance.invalid_id) Instance has invalid id");
    const params = encode(options.params ?? {}) ?? raise(bodyError("Provided instance parameters are not serializable"));
    const { id = randomUuid() } = options;
    if (await this.#create(id, withinLimit(params, "An instance's parameters"), options)) return this.#instance(id);
    throw new Error(`(instance.already_exists) Workflow instance with id "${id}" already exists`);
  }

  async createBatch(batch: unknown): Promise<object> {
    const items = checkBatch(batch).map((options) => {
      const { id = randomUuid(), params = {} } = options;
      return { id, options, params: encode(params) };
    });
    const failures = await Promise.all(
      items.map(async ({ id, options, params }, index) => {
        if (items.findIndex((item) => item.id === id) < index) return apiError(10415, "instance.duplicate_in_batch");
        if (params === undefined || params.length > MAX_VALUE_BYTES) return apiError(10002, "body");
        return (await this.#create(id, params, options)) ? undefined : apiError(10405, "instance.already_exists");
      }),
    );
    const created = items.filter((_, index) => !failures[index]).map(({ id }) => this.#instance(id));
    const errors = failures.flatMap((failure, index) => (failure ? [{ index, id: items[index].id, ...failure }] : []));
    return Array.isArray(batch) ? created : { created, errors };
  }

  async deleteBatch(ids: unknown): Promise<object> {
    if (!Array.isArray(ids)) throw serviceError("body", "Provided argument is invalid");
    if (ids.length > MAX_BATCH) throw serviceError("body", `batchDeleteInstances only supports ${MAX_BATCH} instances at a time`);
    if (ids.length === 0) throw serviceError("body", "batchDeleteInstances should have at least 1 instance");
    if (!ids.every(isAddressable)) throw invalidId();
    const erase = async (id: string): Promise<[string, object | undefined]> => {
      try {
        return [id, (await callInstance(this.#name, id, "erase")) ? apiError(10400, "instance.not_found") : undefined];
      } catch {
        return [id, apiError(10001, "internal_server")];
      }
    };
    const failures = new Map(await Promise.all(Array.from(new Set(ids), erase)));
    return {
      deleted: ids.filter((id) => !failures.get(id)).map((id) => ({ id })),
      errors: ids.filter((id) => failures.get(id)).map((id) => ({ id, ...failures.get(id) })),
    };
  }

  #instance(id: string): WorkflowInstance {
    return new WorkflowInstance(GRANT, this.#name, id);
  }

  /** False if the id is taken. */
  async #create(id: string, params: Bytes, { retention }: CreateOptions): Promise<boolean> {
    const workflow = this.#name;
    const { worker } = settings.triggers.workflows.find(({ name }) => name === workflow)!;
    if (!settings.workers.some(({ name }) => name === worker)) {
      throw new Error(`This server has no Worker named "${worker}", which defines the Workflow "${workflow}".`);
    }
    const { successRetention, errorRetention } = retention ?? {};
    const creation: Creation = { workflow, id, params, successRetention, errorRetention };
    return (await callInstance(workflow, id, "create", creation)) === undefined;
  }
}

export function workflowBinding(name: string): object {
  return new Workflow(GRANT, name);
}
