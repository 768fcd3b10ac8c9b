// What `check` says of each thing that it finds in code. docs/check.md lists the same codes.

export const HANDLERS: readonly string[] = ["fetch", "connect", "scheduled", "queue", "email", "tail", "tailStream", "trace"];

interface Rule {
  readonly severity: "missing" | "differs";
  /** False where only a name matches, which some other object may have too. */
  readonly certain: boolean;
  readonly message: string;
  readonly remedy: string;
}

export const RULES = {
  "missing-module": {
    severity: "missing",
    certain: true,
    message: "The code imports what this Worker does not have",
    remedy: 'Remove the import, or replace the module with "alias". A node: module needs the flag "nodejs_compat".',
  },
  "missing-lazy-module": {
    severity: "missing",
    certain: false,
    message: "The code loads on demand a module that this Worker does not have, which throws",
    remedy: 'Catch the error, or replace the module with "alias". A node: module needs the flag "nodejs_compat".',
  },
  "unsupported-import": {
    severity: "missing",
    certain: true,
    message: "The code imports what loads here, but throws when it is used",
    remedy: "Remove its use, or leave that part on Cloudflare. See docs/compatibility.md and docs/node.md.",
  },
  "unsupported-api": {
    severity: "missing",
    certain: false,
    message: "The code uses an API that throws here",
    remedy: "Remove its use, or leave that part on Cloudflare. See docs/compatibility.md.",
  },
  "newer-javascript": {
    severity: "missing",
    certain: false,
    message: "The code uses JavaScript that this build's V8 does not have",
    remedy: "Add a polyfill, unless the code tests for it first.",
  },
  "stub-storage": {
    severity: "missing",
    certain: false,
    message: "Stubs cannot be stored or restored",
    remedy: "Store the object's name or id, and make the stub from that.",
  },
  "request-cf": {
    severity: "differs",
    certain: false,
    message: "request.cf does not describe the client: `serve` leaves these fields out, and `dev` has placeholders",
    remedy: "Give each a default, or read a header that your proxy sets (docs/self-hosting.md).",
  },
  "bot-management": {
    severity: "differs",
    certain: false,
    message: "request.cf.botManagement is a constant, by which every client is human",
    remedy: "Filter bots in a proxy in front of the server.",
  },
  "edge-header": {
    severity: "differs",
    certain: false,
    message: "Cloudflare's network adds these headers, and this server does not",
    remedy: "Give each a default, or have a proxy set them and name it with --trusted-proxy (docs/self-hosting.md).",
  },
  "access-header": {
    severity: "differs",
    certain: false,
    message: "No Cloudflare Access stands in front of this server, so any client can send these headers",
    remedy: "Verify the token's signature, or let only a proxy that authenticates reach the server.",
  },
  "fetch-cf-options": {
    severity: "differs",
    certain: false,
    message: "The cf options of fetch() have no effect on a request to the network: nothing caches, resizes or reroutes it",
    remedy: "Cache with the Cache API, and leave the rest to a service of your own.",
  },
  "location-hint": {
    severity: "differs",
    certain: false,
    message: "Location hints are ignored: objects run where your servers are",
    remedy: "Nothing need change. Put the servers near your users.",
  },
  jurisdiction: {
    severity: "differs",
    certain: false,
    message: "A jurisdiction has its own ids, but its data stays in the one store",
    remedy: "Run the servers and the store inside that jurisdiction.",
  },
  "pass-through": {
    severity: "differs",
    certain: false,
    message: "passThroughOnException() has no origin to fall back on, so an exception gives a 500",
    remedy: "Catch the exception, and fetch from the origin yourself.",
  },
  tracing: {
    severity: "differs",
    certain: true,
    message: "tracing records its spans for an OpenTelemetry collector, and not for a tail Worker",
    remedy: "Name a collector with --traces or OTEL_EXPORTER_OTLP_ENDPOINT, if you need them.",
  },
} as const satisfies Record<string, Rule>;

/** The command judges the last three by the configuration: a read of `env`, a write to it, and a handler's definition. */
export type Code = keyof typeof RULES | "env" | "env-write" | "handler";
