import { attempts, probe } from "../../lib/probe.js";
import { byob, bytes, byteStream, controlled, drain } from "./helpers.js";

const queued = (...chunks) => byteStream({ start(c) { for (const chunk of chunks) c.enqueue(chunk); c.close(); } });

probe("default-reads-of-bytes", () => attempts({
  joinsQueuedChunks: () => drain(queued(bytes(1), bytes(2))),
  sizes: async () => (await drain(new Blob([new Uint8Array(10000)]).stream())).map((chunk) => chunk.length),
  offersABuffer: () => byteStream({ pull(c) { c.enqueue(bytes(c.byobRequest.view.length / 64, c.byobRequest.atLeast)); } }).getReader().read(),
  closedUnderARead: () => byteStream({ pull: (c) => c.close() }).getReader().read(),
}));

probe("byob-arguments", () => attempts({
  valueStream: () => byob(new ReadableStream()),
  mode: () => byteStream().getReader({ mode: "x" }),
  notAView: () => byob(byteStream()).read(1),
  empty: () => byob(byteStream()).read(bytes()),
  zeroMinimum: () => byob(byteStream()).readAtLeast(0, bytes(0)),
  largeMinimum: () => byob(byteStream()).readAtLeast(5, bytes(0)),
}));

probe("byob-reads", () => attempts({
  detaches() {
    const view = bytes(0, 0);
    return byob(queued(bytes(1, 2, 3))).read(view).then((result) => [result, view.length]);
  },
  waitsForTheMinimum: () => byob(byteStream({ pull: (c) => c.enqueue(bytes(7)) })).readAtLeast(3, new Uint8Array(8)),
  shortAtTheEnd: () => byob(queued(bytes(1))).read(new Uint8Array(4), { min: 2 }),
  async wholeElements() {
    const reader = byob(queued(bytes(1, 0, 2)));
    return [await reader.read(new Uint16Array(4)), await reader.read(bytes(0)), await reader.read(bytes(0))];
  },
  cancelled() {
    const reader = byob(byteStream());
    return Promise.all([reader.read(bytes(1)), reader.cancel()]);
  },
}));

probe("byob-requests", () => {
  const responding = (respond) => () => byob(byteStream({ pull: (c) => respond(c.byobRequest, c) })).read(new Uint8Array(4));
  return attempts({
    respond: responding((request) => { request.view.set([5, 6]); request.respond(2); }),
    newView: responding((request) => request.respondWithNewView(request.view.fill(3).subarray(0, 1))),
    tooMany: responding((request) => request.respond(9)),
    none: responding((request) => request.respond(0)),
    afterClose: responding((request, c) => { c.close(); request.respond(0); }),
  });
});

probe("enqueueing-bytes", () => {
  const { controller } = controlled({ type: "bytes" });
  const chunk = bytes(1, 2);
  return attempts({
    string: () => controller.enqueue("a"),
    empty: () => controller.enqueue(bytes()),
    detaches: () => [controller.enqueue(chunk), chunk.length, controller.desiredSize],
    closed: () => [controller.close(), controller.enqueue(bytes(1))],
  });
});

probe("runtime-streams-serve-one-read-at-a-time", () => {
  const reader = new IdentityTransformStream().readable.getReader();
  reader.read().catch(() => {});
  return attempts({ second: () => reader.read(), release: () => reader.releaseLock() });
});
