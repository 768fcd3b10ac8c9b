// Corners that programs should not depend on.
import { DurableObject, RpcStub } from "cloudflare:workers";
import { attempt, attempts, fresh, probe, worker } from "../../lib/probe.js";

export default worker;
export class Peer extends DurableObject {
  fetch(request) { return request.url.startsWith("ftp:") ? new Response("arrived") : Response.redirect("ftp://host/file"); }
  echo(value) { return value; }
}
const units = (text) => Array.from(text, (character) => character.codePointAt(0));

probe("frozen-stub", () => attempt(() => Object.isFrozen(Object.freeze(new RpcStub({})))));
probe("method-as-constructor", (env) => attempt(() => new (fresh(env.Peer).echo)(1)));
probe("to-json-on-a-stub", () => typeof new RpcStub({}).toJSON);
probe("lone-surrogates", () => attempts({
  header: () => units(new Headers({ a: "\ud800" }).get("a")),
  body: async () => new Uint8Array(await new Response("\ud800").arrayBuffer()),
}));
probe("header-name-outside-ascii", () => attempt(() => [...new Headers({ "é": "1" })]));
probe("redirect-to-ftp", (env) => attempt(async () => (await fresh(env.Peer).fetch("http://object/")).text()));
probe("web-method-on-the-wrong-object", () => attempts({
  headers: () => Headers.prototype.get.call({}, "a"),
  response: () => Reflect.get(Response.prototype, "status", {}),
  url: () => Reflect.get(URL.prototype, "href", {}),
  target: () => AbortController.prototype.abort.call({}),
}));
