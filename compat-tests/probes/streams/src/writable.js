import { attempt, attempts, probe, sleep } from "../../lib/probe.js";
import { outcome } from "./helpers.js";

function recorded(events, sink = {}) {
  return new WritableStream({
    write: (chunk) => void events.push(chunk),
    close: () => void events.push("close"),
    abort: (reason) => void events.push(["abort", reason]),
    ...sink,
  });
}

probe("writes-run-one-at-a-time", async () => {
  const events = [];
  const write = async (chunk) => { events.push(`start ${chunk}`); await sleep(2); events.push(`end ${chunk}`); };
  const writer = recorded(events, { write }).getWriter();
  void writer.write(1);
  void writer.write(2);
  events.push(writer.desiredSize);
  await writer.ready;
  events.push(writer.desiredSize);
  await writer.close();
  return events;
});

probe("writer-after-the-end", () => {
  const after = (end) => async () => {
    const writer = new WritableStream().getWriter();
    await end(writer);
    return attempts({ write: () => writer.write(1), close: () => writer.close(), abort: () => writer.abort(), closed: () => writer.closed, size: () => writer.desiredSize });
  };
  return attempts({ closed: after((w) => w.close()), aborted: after((w) => w.abort("why")), released: after((w) => w.releaseLock()) });
});

probe("abort-signals-the-write-under-way", async () => {
  const events = [];
  const write = (_, { signal }) => new Promise((resolve) => signal.addEventListener("abort", () => resolve(events.push(signal.reason))));
  const writer = recorded(events, { write }).getWriter();
  const writes = [attempt(() => writer.write(1)), attempt(() => writer.write(2))];
  await sleep(2);
  await writer.abort("why");
  return [await Promise.all(writes), events];
});

probe("releasing-a-writer-drops-writes-not-begun", async () => {
  const events = [];
  const writer = recorded(events).getWriter();
  const writes = [1, 2].map((chunk) => attempt(() => writer.write(chunk)));
  writer.releaseLock();
  return [await Promise.all(writes), events];
});

probe("pipes", () => {
  const piping = (source, options, sink) => async () => {
    const events = [];
    const from = new ReadableStream({ cancel: (reason) => void events.push(["cancel", reason]), ...source });
    const to = recorded(events, sink);
    return [await outcome(from.pipeTo(to, options)), events, from.locked, to.locked];
  };
  const two = { start(c) { c.enqueue(1); c.enqueue(2); c.close(); } };
  const endless = { pull: (c) => c.enqueue(1) };
  const failing = { pull: (c) => c.error("source") };
  const refusing = { write() { throw "sink"; } };
  return attempts({
    closes: piping(two),
    preventClose: piping(two, { preventClose: true }),
    aborts: piping(failing),
    preventAbort: piping(failing, { preventAbort: true }),
    cancels: piping(endless, {}, refusing),
    preventCancel: piping(endless, { preventCancel: true }, refusing),
    signal: piping(endless, { signal: AbortSignal.abort("signal") }),
  });
});

probe("an-idle-pipe-ends-quietly-when-its-reader-cancels", async () => {
  const reasons = [];
  const { readable, writable } = new TransformStream();
  const piped = attempt(() => new ReadableStream({ cancel: (reason) => void reasons.push(reason) }).pipeTo(writable));
  await sleep(2);
  await readable.cancel("why");
  return [await piped, reasons];
});

probe("pipe-arguments", () => {
  const locked = new WritableStream();
  locked.getWriter();
  return attempts({
    destination: () => new ReadableStream().pipeTo({}),
    signal: () => new ReadableStream().pipeTo(new WritableStream(), { signal: 1 }),
    pair: () => new ReadableStream().pipeThrough({}),
    locked: () => new ReadableStream().pipeTo(locked),
    lockedPair: () => new ReadableStream().pipeThrough({ readable: new ReadableStream(), writable: locked }),
  });
});
