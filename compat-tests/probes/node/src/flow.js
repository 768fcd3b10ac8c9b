import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import channels from "node:diagnostics_channel";
import EventEmitter, { on, once } from "node:events";
import { Duplex, PassThrough, Readable, Transform, Writable } from "node:stream";
import { json, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import timers from "node:timers";
import * as waits from "node:timers/promises";
import { promisify } from "node:util";
import { attempts, probe, sleep } from "../../lib/probe.js";

const storage = new AsyncLocalStorage();
const atGlobalScope = storage.run("global", () => AsyncLocalStorage.snapshot());

probe("local-storage-follows-the-work", () =>
  attempts({
    interleaved: () => Promise.all([3, 1].map((ms) => storage.run(ms, () => sleep(ms).then(() => storage.getStore())))),
    timer: () => new Promise((resolve) => storage.run("t", setTimeout, () => resolve(storage.getStore()), 1)),
    exited: () => storage.run(1, () => [storage.exit(() => storage.getStore()), storage.getStore()]),
    snapshotKeepsTheRequest: () => atGlobalScope(() => sleep(1).then(() => storage.getStore())),
    resource: () => storage.run("r", () => new AsyncResource("x")).runInAsyncScope(() => storage.getStore()),
    thenable: () => storage.run("then", async () => await { then: (resolve) => resolve(storage.getStore()) }),
    options: () => [new AsyncLocalStorage({ defaultValue: 4 }).getStore(), new AsyncLocalStorage({ name: "n" }).name],
    enterWith: () => storage.enterWith(1),
    disable: () => storage.disable(),
    notAFunction: () => storage.run(1, 2),
  }),
);

probe("event-emitter", () =>
  attempts({
    order() {
      const [emitter, seen] = [new EventEmitter(), []];
      emitter.once("a", () => seen.push("once")).on("a", (n) => seen.push(n));
      emitter.prependListener("a", () => seen.push("first"));
      return [emitter.emit("a", 1), emitter.emit("a", 2), emitter.emit("b"), seen, emitter.eventNames()];
    },
    calledAsFunction() {
      const old = Object.create(EventEmitter.prototype);
      EventEmitter.call(old);
      return Object.keys(old);
    },
    unhandled: () => new EventEmitter().emit("error", "text"),
    badListener: () => new EventEmitter().on("a", 1),
    aborted: () => once(new EventEmitter(), "a", { signal: AbortSignal.timeout(1) }),
    async iterated() {
      const emitter = new EventEmitter();
      const events = on(emitter, "n");
      emitter.emit("n", 1, 2);
      return [await events.next(), await events.return(), emitter.listenerCount("n")];
    },
    captured() {
      const emitter = new EventEmitter({ captureRejections: true }).on("a", () => Promise.reject(new Error("late")));
      emitter.emit("a");
      return once(emitter, "error");
    },
  }),
);

probe("streams", () =>
  attempts({
    async piped() {
      const seen = [];
      const upper = new Transform({ transform: (chunk, _, done) => done(null, `${chunk}`.toUpperCase()) });
      await pipeline(
        Readable.from(["a", "b"]),
        upper,
        new Writable({ write: (chunk, _, done) => done(void seen.push(`${chunk}`)) }),
      );
      return seen;
    },
    fromWeb: () => json(Readable.fromWeb(new Response("[1]").body)),
    toWeb: () => new Response(Readable.toWeb(Readable.from([Buffer.from("a"), Buffer.from("b")]))).text(),
    async writableToWeb() {
      const through = new PassThrough();
      return (await Promise.all([text(through), new Response("body").body.pipeTo(Writable.toWeb(through))]))[0];
    },
    duplexFromWeb: () => text(Duplex.fromWeb(new TransformStream()).end("both ways")),
    failed: () =>
      text(
        Readable.toWeb(
          new Readable({
            read() {
              this.destroy(new Error("broke"));
            },
          }),
        ),
      ),
    highWaterMark: () => new Readable().readableHighWaterMark,
    afterEnd: () => once(new PassThrough().end().end("late"), "error").then(([error]) => [error.code, error.message]),
  }),
);

probe("timers", () =>
  attempts({
    value: () => waits.setTimeout(1, "value"),
    immediate: () => waits.setImmediate("soon"),
    aborted: () => waits.setTimeout(1000, 0, { signal: AbortSignal.timeout(1) }),
    async interval() {
      let count = 0;
      for await (const step of waits.setInterval(1, 2)) if ((count += step) > 4) return count;
    },
    async abortedWhileBehind() {
      const controller = new AbortController();
      for await (const _ of waits.setInterval(1, 0, { signal: controller.signal })) controller.abort(await sleep(5));
    },
    sameClass: () => timers.setTimeout(() => {}).close().constructor === setTimeout(() => {}).close().constructor,
    promisified: () => typeof promisify(timers.setTimeout),
    async tickOrder() {
      const seen = [];
      void Promise.resolve().then(() => seen.push("promise"));
      process.nextTick((name) => seen.push(name), "tick");
      await sleep(0);
      return seen;
    },
  }),
);

probe("diagnostics-channel", async () => {
  const seen = [];
  const listener = (message, name) => seen.push([name, { ...message }, storage.getStore()]);
  const channel = channels.channel("plain");
  channels.subscribe("plain", listener);
  channel.bindStore(storage, ({ n }) => n * 2);
  channel.runStores({ n: 2 }, () => seen.push(channel.hasSubscribers));
  seen.push(channels.unsubscribe("plain", listener), channels.hasSubscribers("plain"));
  const tracing = channels.tracingChannel("traced");
  const listeners = { start: listener, end: listener, asyncStart: listener, asyncEnd: listener, error: listener };
  tracing.subscribe(listeners);
  await tracing.tracePromise(async () => 7, {});
  await tracing.tracePromise(() => Promise.reject("no"), {}).catch(() => {});
  tracing.unsubscribe(listeners);
  return seen;
});
