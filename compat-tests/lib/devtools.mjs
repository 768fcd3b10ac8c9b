// A client of the DevTools protocol that thinks in source files, as real debuggers do.
import { once } from "node:events";
import { SourceMap } from "node:module";
import WebSocket from "ws";
import { until } from "./wait.mjs";

export class DevTools {
  /** Those that `next` has not yet taken. */
  events = [];
  #scripts = new Map();
  #responses = new Map();
  #lastId = 0;
  #line;

  /** Connects until the test `t` ends, and enables what every debugger does. */
  static async attach(t, url) {
    const client = new DevTools(new WebSocket(url));
    t.after(() => client.socket.terminate());
    await once(client.socket, "open");
    await client.send("Runtime.enable");
    await client.send("Debugger.enable");
    return client;
  }

  constructor(socket) {
    this.socket = socket.on("message", (text) => {
      const message = JSON.parse(text);
      if (message.id !== undefined) return this.#responses.set(message.id, message);
      this.events.push(message);
      if (message.method === "Runtime.executionContextsCleared") this.#scripts.clear();
      if (message.method === "Debugger.scriptParsed" && message.params.sourceMapURL) {
        const payload = JSON.parse(Buffer.from(message.params.sourceMapURL.split(",")[1], "base64"));
        this.#scripts.set(message.params.scriptId, { ...message.params, map: new SourceMap(payload) });
      }
    });
  }

  /** The script that has a source map. */
  get bundle() {
    return [...this.#scripts.values()].at(-1);
  }

  async send(method, params = {}) {
    const id = ++this.#lastId;
    this.socket.send(JSON.stringify({ id, method, params }));
    const { result, error } = await until(() => this.#responses.get(id), { what: () => `a response to ${method}` });
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  /** The parameters of the oldest such event. */
  async next(method) {
    const event = await until(() => this.events.find((it) => it.method === method), { what: () => method });
    this.events.splice(this.events.indexOf(event), 1);
    return event.params;
  }

  /** The line of source that a place in the bundle came from. */
  sourceAt({ scriptId, lineNumber, columnNumber }) {
    const { map } = this.#scripts.get(scriptId);
    const { originalSource, originalLine } = map.findEntry(lineNumber, columnNumber);
    const { sources, sourcesContent } = map.payload;
    return sourcesContent[sources.indexOf(originalSource)]?.split("\n")[originalLine].trim();
  }

  /** Sets a breakpoint on the first line of source that has `text`, and returns its id. */
  async breakAt(text) {
    const { scriptId, url, endLine } = this.bundle;
    const hasText = (lineNumber) => this.sourceAt({ scriptId, lineNumber, columnNumber: 999 })?.includes(text);
    const lineNumber = Array.from({ length: endLine }, (_, line) => line).find(hasText);
    return (await this.send("Debugger.setBreakpointByUrl", { url, lineNumber })).breakpointId;
  }

  /** Waits for a pause. `line` is the source that it is at. */
  async paused() {
    const pause = await this.next("Debugger.paused");
    const [{ callFrameId, location }] = pause.callFrames;
    const evaluate = async (expression) =>
      valueOf(await this.send("Debugger.evaluateOnCallFrame", { callFrameId, expression, returnByValue: true }));
    this.#line = this.sourceAt(location);
    return { ...pause, line: this.#line, evaluate };
  }

  /** Steps until it is at another line. */
  async step(how) {
    for (const from = this.#line; ; ) {
      await this.send(`Debugger.step${how}`);
      const pause = await this.paused();
      if (pause.line !== from) return pause;
    }
  }

  async evaluate(expression, options) {
    return valueOf(await this.send("Runtime.evaluate", { expression, returnByValue: true, ...options }));
  }
}

function valueOf({ result, exceptionDetails }) {
  if (exceptionDetails) throw new Error(result.description);
  return result.value;
}
