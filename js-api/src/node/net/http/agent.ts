// `http.Agent`. The runtime pools connections itself, so as in workerd an agent only holds defaults.
import { unimplemented } from "../../errors.ts";
import { EventEmitter } from "../../events/emitter.ts";
import { validateOneOf } from "../../validators.ts";
import type { Options } from "../socket.ts";

export class Agent extends EventEmitter {
  static defaultMaxSockets = Infinity;
  declare defaultPort: number;
  declare protocol: string;
  readonly options: Options;
  readonly sockets = {};
  readonly freeSockets = {};
  readonly requests = {};
  totalSocketCount = 0;

  constructor(options?: Options) {
    super();
    this.options = Object.assign(Object.create(null), { noDelay: true }, options, { path: null });
    const defaults = {
      defaultPort: 80,
      protocol: "http:",
      keepAlive: false,
      keepAliveMsecs: 1000,
      maxSockets: Agent.defaultMaxSockets,
      maxFreeSockets: 256,
      maxTotalSockets: Infinity,
      scheduling: "lifo",
    };
    for (const [name, value] of Object.entries(defaults)) Reflect.set(this, name, this.options[name] || value);
    validateOneOf(Reflect.get(this, "scheduling"), "scheduling", ["fifo", "lifo"]);
  }

  getName({ host, port, localAddress, family, socketPath }: Options = {}): string {
    const optional = [family === 4 || family === 6 ? family : "", socketPath].filter(Boolean);
    return [host || "localhost", port || "", localAddress || "", ...optional].join(":");
  }

  addRequest(): void {}

  keepSocketAlive(): boolean {
    return false;
  }

  destroy(): void {}
}
Object.assign(Agent.prototype, unimplemented("", "createConnection"));

export const GLOBAL_AGENT_OPTIONS = { keepAlive: true, scheduling: "lifo", timeout: 5000 };
export const globalAgent = new Agent(GLOBAL_AGENT_OPTIONS);
