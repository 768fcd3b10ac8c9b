import { attempts, probe } from "../../lib/probe.js";

const fields = (r) => [r.status, r.statusText, r.ok, r.type, r.url, r.redirected, r.webSocket, r.cf, r.body === null, [...r.headers]];
const init = (options, body = null) => () => fields(new Response(body, options));

probe("response-options", () => attempts({
  none: () => fields(new Response()),
  null: init(null),
  number: init(404),
  textStatus: init({ status: "201" }),
  fraction: init({ status: 201.9 }),
  nan: init({ status: NaN }),
  nullStatus: init({ status: null }),
  huge: init({ status: 2 ** 32 + 200 }),
  switching: init({ status: 101 }),
  statusText: init({ statusText: "Très bien" }),
  nullStatusText: init({ statusText: null }),
  badStatusText: init({ statusText: "a\tb" }),
  nullHeaders: init({ headers: null }),
  badHeaders: init({ headers: "a" }),
  cf: init({ cf: { a: 1 } }),
  badCf: init({ cf: 1 }),
  badWebSocket: init({ webSocket: {} }),
  nullWebSocket: init({ webSocket: null }),
  encodeBody: init({ encodeBody: "x" }),
  empty204: init({ status: 204 }, ""),
  stream204: init({ status: 204 }, new Response("").body),
  ownStream204: init({ status: 204 }, new ReadableStream()),
  response: init(new Response("x", { status: 404, statusText: "Gone", headers: { a: "1" } })),
  errorResponse: init(Response.error()),
}));

probe("response-statics", () => attempts({
  error: () => fields(Response.error()),
  errorHeaders: () => Response.error().headers.set("a", "1"),
  redirect: () => fields(Response.redirect("HTTP://a/b c#d")),
  redirectStatus: () => Response.redirect("http://a/", 200),
  redirectNothing: () => Response.redirect(),
  redirectHeaders: () => Response.redirect("http://a/", 301).headers.set("a", "1"),
  redirectClone: () => Response.redirect("http://a/", 301).clone().headers.set("a", "1"),
  json: () => fields(Response.json({}, { status: 400, headers: { a: "1" } })),
  jsonType: () => fields(Response.json({}, { headers: { "Content-Type": "a/b" } })),
  jsonResponse: () => fields(Response.json({}, new Response("x", { status: 202 }))),
  jsonUndefined: () => Response.json(undefined).text(),
  jsonNothing: () => Response.json().text(),
  jsonFunction: () => Response.json(() => {}).text(),
  jsonBigInt: () => Response.json(1n).text(),
  json204: () => Response.json(null, { status: 204 }).status,
}));
