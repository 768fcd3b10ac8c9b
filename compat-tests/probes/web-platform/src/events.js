import { attempts, probe, sleep } from "../../lib/probe.js";

function fields(event) {
  const seen = {};
  for (const name in event) if (typeof event[name] !== "function" && !/^[A-Z]/.test(name)) seen[name] = event[name];
  return seen;
}

probe("event-fields", () => [
  new Event("a", { bubbles: true }),
  new CustomEvent("a", { detail: 1 }),
  new ErrorEvent("a", { message: "m", lineno: 2 }),
  new MessageEvent("a", { data: 1, origin: "o" }),
  new MessageEvent("a"),
  new CloseEvent("a", { code: 1000, reason: "r" }),
].map(fields));

probe("event-arguments", () => attempts({
  type: () => new Event(),
  init: () => new Event("a", 1),
  rejection: () => new PromiseRejectionEvent("a", {}),
  listener: () => new EventTarget().addEventListener("a", 1),
  nullListener: () => new EventTarget().addEventListener("a", null),
  handleEvent: () => new EventTarget().addEventListener("a", {}),
  signal: () => new EventTarget().addEventListener("a", () => {}, { signal: 1 }),
  dispatch: () => new EventTarget().dispatchEvent({}),
}));

probe("listener-order-and-removal", () => {
  const target = new EventTarget();
  const controller = new AbortController();
  const calls = [];
  const note = (label) => () => void calls.push(label);
  const [twice, removed] = [note("twice"), note("removed")];
  target.addEventListener("a", twice);
  target.addEventListener("a", twice);
  target.addEventListener("a", () => { target.removeEventListener("a", removed); target.addEventListener("a", note("added"), { once: true }); }, { once: true });
  target.addEventListener("a", removed);
  target.addEventListener("a", note("signal"), { signal: controller.signal });
  target.addEventListener("a", { label: "object", handleEvent() { calls.push(this.label); } });
  target.ona = note("property");
  target.dispatchEvent(new Event("a"));
  controller.abort();
  target.dispatchEvent(new Event("a"));
  return calls;
});

probe("capturing-listeners", () => {
  const target = new EventTarget();
  const calls = [];
  const both = () => void calls.push("both");
  target.addEventListener("a", () => void calls.push("bubble"));
  target.addEventListener("a", () => void calls.push("capture"), true);
  target.addEventListener("a", both, { capture: true });
  target.addEventListener("a", both);
  target.dispatchEvent(new Event("a"));
  target.removeEventListener("a", both, true);
  target.dispatchEvent(new Event("a"));
  return calls;
});

probe("preventing-and-stopping", () => [false, true].flatMap((cancelable) => [
  (event) => event.preventDefault(),
  (event) => event.stopImmediatePropagation(),
  () => true,
].map((listener) => {
  const target = new EventTarget();
  const event = new Event("a", { cancelable });
  let reached = false;
  target.addEventListener("a", listener);
  target.addEventListener("a", () => void (reached = true));
  return [target.dispatchEvent(event), event.defaultPrevented, reached];
})));

probe("a-throwing-listener-is-reported", () => {
  const target = new EventTarget();
  const seen = [];
  addEventListener("error", (event) => void seen.push(event.message, event.error, event.isTrusted), { once: true });
  target.addEventListener("a", () => { throw new RangeError("listener"); });
  target.addEventListener("a", () => void seen.push("next"));
  return [target.dispatchEvent(new Event("a")), seen];
});

probe("unhandled-rejections", async () => {
  const seen = [];
  const signal = AbortSignal.timeout(500);
  const promise = Promise.reject("unheard");
  for (const type of ["unhandledrejection", "rejectionhandled"]) {
    self.addEventListener(type, (event) => void (event.promise === promise && seen.push([event.type, event.reason])), { signal });
  }
  await sleep(10);
  promise.catch(() => {});
  await sleep(10);
  return seen;
});

probe("abort-order", () => {
  const controller = new AbortController();
  const { signal } = controller;
  const follower = AbortSignal.any([AbortSignal.any([signal])]);
  const calls = [];
  follower.onabort = () => void calls.push("follower");
  signal.addEventListener("abort", (event) => void calls.push(["first", event.isTrusted, follower.aborted]));
  signal.onabort = () => void calls.push("attribute");
  signal.addEventListener("abort", () => void calls.push("last"));
  controller.abort();
  controller.abort("again");
  return [calls, signal.reason, follower.reason === signal.reason];
});

probe("abort-arguments", () => attempts({
  construct: () => new AbortSignal(),
  anyOfASet: () => AbortSignal.any(new Set()),
  anyOfANumber: () => AbortSignal.any([1]),
  timeout: () => AbortSignal.timeout(),
  throwIfAborted: () => AbortSignal.abort(null).throwIfAborted(),
  wait: () => scheduler.wait(1, { signal: AbortSignal.abort("why") }),
}));

probe("dom-exception", () => {
  const error = new DOMException("m", "TimeoutError");
  return [Object.keys(error), error.code, error instanceof Error, error.stack.split("\n")[0], `${new DOMException()}`, DOMException.ABORT_ERR];
});

probe("message-channel", async () => {
  const { port1, port2 } = new MessageChannel();
  const sent = { n: 1 };
  const seen = [];
  port1.postMessage(sent);
  sent.n = 2;
  port2.onmessage = (event) => void seen.push(event.data);
  port2.addEventListener("close", () => void seen.push("close"));
  port1.postMessage(undefined);
  seen.push("posted");
  await sleep(1);
  port1.close();
  return [seen, await attempts({ transfer: () => port1.postMessage(1, [new ArrayBuffer(1)]) })];
});
