import { attempts, probe, sleep } from "../../lib/probe.js";
import { bytes, controlled, drain, outcome } from "./helpers.js";

probe("constructor-arguments", () => attempts({
  source: () => new ReadableStream(1),
  pull: () => new ReadableStream({ pull: 1 }),
  type: () => new ReadableStream({ type: "x" }),
  negativeMark: () => new ReadableStream({}, { highWaterMark: -1 }),
  infiniteMark: () => new ReadableStream({}, { highWaterMark: Infinity }),
  size: () => new ReadableStream({}, { size: 1 }),
  throwingStart: () => drain(new ReadableStream({ start() { throw new Error("start"); } })),
  reader: () => new ReadableStreamDefaultReader({}),
  controller: () => new ReadableStreamDefaultController(),
}));

probe("pulls-until-the-mark-is-reached", async () => {
  const sizes = [];
  const stream = new ReadableStream({ pull(c) { sizes.push(c.desiredSize); c.enqueue("ab"); } }, { highWaterMark: 5, size: (chunk) => chunk.length });
  sizes.push("constructed");
  await sleep(5);
  sizes.push((await stream.getReader().read()).value);
  await sleep(5);
  return sizes;
});

probe("controller-after-the-end", () => {
  const after = (end, use) => () => {
    const { stream, controller } = controlled();
    end(controller, stream);
    return use(controller);
  };
  return attempts({
    closeTwice: after((c) => c.close(), (c) => c.close()),
    enqueueClosed: after((c) => c.close(), (c) => c.enqueue(1)),
    enqueueCancelled: after((_, stream) => stream.cancel(), (c) => c.enqueue(1)),
    closeErrored: after((c) => c.error(1), (c) => c.close()),
    sizeClosed: after((c) => c.close(), (c) => c.desiredSize),
    sizeErrored: after((c) => c.error(1), (c) => c.desiredSize),
  });
});

probe("a-bad-size-errors-the-stream", () => {
  const { stream, controller } = controlled({}, { size: () => -1 });
  controller.enqueue(1);
  return drain(stream);
});

probe("locked-stream", () => {
  const stream = new ReadableStream();
  stream.getReader();
  return attempts({
    getReader: () => stream.getReader(),
    cancel: () => stream.cancel(),
    tee: () => stream.tee(),
    pipeTo: () => stream.pipeTo(new WritableStream()),
    pipeThrough: () => stream.pipeThrough(new TransformStream()),
    values: () => stream.values(),
  });
});

probe("released-reader", () => {
  const reader = new ReadableStream().getReader();
  const waiting = reader.read();
  reader.releaseLock();
  return attempts({ waiting: () => waiting, read: () => reader.read(), closed: () => reader.closed, cancel: () => reader.cancel() });
});

probe("from-iterables", () => attempts({
  promises: () => drain(ReadableStream.from([Promise.resolve(1), 2])),
  string: () => drain(ReadableStream.from("ab")),
  failing: () => drain(ReadableStream.from((async function* () { yield 1; throw new Error("generator"); })())),
  number: () => ReadableStream.from(1),
}));

probe("leaving-a-loop-cancels-unless-prevented", () => Promise.all([false, true].map(async (preventCancel) => {
  let cancelled = false;
  const stream = new ReadableStream({ pull: (c) => c.enqueue(1), cancel: () => void (cancelled = true) });
  for await (const _ of stream.values({ preventCancel })) break;
  return [cancelled, stream.locked];
})));

probe("tee", () => attempts({
  values: () => Promise.all(ReadableStream.from([1, 2]).tee().map(drain)),
  async oneAfterTheOther() {
    const [first, second] = ReadableStream.from([1, 2, 3]).tee();
    return [await drain(first), await drain(second)];
  },
  errors: () => Promise.all(new ReadableStream({ pull: (c) => c.error("broken") }).tee().map(drain)),
  async lastReasonGoesUpstream() {
    const reasons = [];
    const [first, second] = new ReadableStream({ cancel: (reason) => void reasons.push(reason) }).tee();
    return [await outcome(first.cancel(1)), await second.cancel(2), reasons];
  },
  async bytesAreCopied() {
    const [first, second] = new Blob([bytes(1)]).stream().tee();
    (await first.getReader().read()).value[0] = 9;
    return drain(second);
  },
}));

probe("strategies", () => attempts({
  count: () => [new CountQueuingStrategy({ highWaterMark: 2 }).highWaterMark, new CountQueuingStrategy({}).size("abc")],
  bytes: () => [bytes(1, 2), 1].map(new ByteLengthQueuingStrategy({ highWaterMark: 1 }).size),
  missing: () => new CountQueuingStrategy(),
}));
