// Which behaviours a Worker's compatibility date and flags turn on.
import { FLAG_TABLE, type FlagRule } from "./flag-table.ts";
import { log, LogLevel } from "./log.ts";

export type Flag = keyof typeof FLAG_TABLE;

const RULES = Object.entries(FLAG_TABLE) as [Flag, FlagRule][];
const KNOWN_NAMES = new Set(RULES.flatMap(([name, { off }]) => (off === undefined ? [name] : [name, off])));

/** Settings that change what Workers code sees, and that this runtime does not follow. */
const UNSUPPORTED: readonly (readonly [flag: Flag, when: boolean])[] = [
  ["workers_api_getters_setters_on_prototype", false],
  ["url_standard", false],
  ["capture_async_api_throws", false],
  ["dont_substitute_null_on_type_error", false],
  ["increase_websocket_message_size", true],
  ["python_workers", true],
  ["webcrypto_modern_algorithms", true],
  ["webgpu", true],
  ["rtti_api", true],
  ["unsafe_module", true],
  ["replica_routing", true],
  ["enable_web_file_system", true],
  ["allow_insecure_inefficient_logged_eval", true],
  ["allow_irrevocable_stub_storage", true],
  ["immutable_api_prototypes", true],
  ["spec_compliant_property_attributes", true],
  ["streams_no_default_auto_allocate_chunk_size", true],
  ["typescript_implemented_streams", true],
  ["durable_object_snapshots", true],
  ["import_defer", true],
  ["node_events_args_standard", true],
  ["node_assert_loose_equality", true],
  ["zlib_string_utf8_standard", true],
  ["udp_egress", true],
];

// A prototype, so that V8 keeps this many properties in its fast form and reads them as constants.
const state = Object.fromEntries(RULES.map(([name]) => [name, false])) as Record<Flag, boolean>;

/** Set when an isolate starts, so not to be read at a module's top level. */
export const flags: Readonly<Record<Flag, boolean>> = Object.create(state);

/** Every flag's value, as `Cloudflare.compatibilityFlags` lists them. */
export function allFlags(): Record<string, boolean> {
  return { ...state };
}

/** Each with the date or flag that it is about. */
export function findMistakes(date: string, named: readonly string[]): [subject: string, message: string][] {
  const mistakes: [string, string][] = [];
  if (!/^2\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])$/.test(date))
    mistakes.push([date, `Invalid compatibility date: ${date}`]);
  for (const [index, name] of named.entries()) {
    const off = (FLAG_TABLE as Record<string, FlagRule | undefined>)[name]?.off;
    if (named.indexOf(name) < index) mistakes.push([name, `Compatibility flag specified multiple times: ${name}`]);
    else if (!KNOWN_NAMES.has(name)) mistakes.push([name, `No such compatibility flag: ${name}`]);
    else if (off && named.includes(off))
      mistakes.push([name, `Compatibility flags are mutually contradictory: ${name} vs ${off}`]);
  }
  return mistakes;
}

/** The settings in force that this runtime does not follow, each by the flag that asks for it. */
export function unsupportedSettings(): string[] {
  const inForce = UNSUPPORTED.filter(([name, when]) => state[name] === when);
  return inForce.map(([name, when]) => (when ? name : (FLAG_TABLE[name] as FlagRule).off!));
}

/** Throws workerd's errors, one a line, for a bad date or bad flags. */
export function setFlags(worker: string, date: string, named: readonly string[]): void {
  const mistakes = findMistakes(date, named);
  if (mistakes.length > 0) throw new Error(mistakes.map(([, message]) => message).join("\n"));

  const allowed = RULES.filter(([, { off }]) => off === undefined || !named.includes(off));
  for (const [name, { since }] of allowed) state[name] = named.includes(name) || (since !== undefined && date >= since);
  // One pass in the table's order, as in workerd.
  for (const [name, { impliedBy }] of allowed) {
    if (impliedBy && date >= impliedBy[0]) state[name] ||= impliedBy.slice(1).some((other) => state[other as Flag]);
  }

  for (const setting of unsupportedSettings()) {
    log(LogLevel.Warn, `${worker}: the compatibility setting ${setting} is not supported, and has no effect.`);
  }
}
