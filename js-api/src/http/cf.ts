// The `cf` property. It stays text until it is read, and is copied as JSON.
import { fieldError, isObject } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { placeholderCf } from "./cf-placeholder.ts";

type Properties = Record<string, unknown>;

export interface CfHolder {
  /** Empty for none, a JSON object, or "=" and the client's `Accept-Encoding` for the placeholder. */
  cfText: string;
  /** Once read, it stands in for the text. */
  cf: Properties | undefined;
}

export type CacheMode = "no-store" | "no-cache" | "reload";

const DEFAULT_BOT_MANAGEMENT =
  '{"corporateProxy":false,"verifiedBot":false,"jsDetection":{"passed":false},"staticResource":false,' +
  '"detectionIds":{},"score":99}';

function parse(text: string): Properties {
  return text[0] === "=" ? placeholderCf(text.slice(1)) : (JSON.parse(text) as Properties);
}

function freezeDeeply(value: unknown): void {
  if (isObject(value)) Object.values(Object.freeze(value)).forEach(freezeDeeply);
}

/** That of a request which a handler received is frozen. */
export function readCf(holder: CfHolder, isIncoming: boolean): Properties | undefined {
  if (holder.cf !== undefined || holder.cfText === "") return holder.cf;
  const cf = (holder.cf = parse(holder.cfText));
  if (!isIncoming) return cf;
  if (!flags.no_cf_botmanagement_default) cf.botManagement ??= JSON.parse(DEFAULT_BOT_MANAGEMENT);
  freezeDeeply(cf);
  return cf;
}

export function copyCf({ cf, cfText }: CfHolder): string {
  return cf === undefined ? cfText : toText(cf);
}

/** A `toJSON` method can turn an object into anything. */
function toText(cf: object): string {
  const text: string | undefined = JSON.stringify(cf);
  if (text?.[0] !== "{") throw new TypeError("The cf option must serialize to a JSON object.");
  return text;
}

/** The text for the `cf` field of the dictionary that workerd calls `owner`. */
export function cfField(value: unknown, owner: string): string {
  if (!isObject(value)) throw fieldError(owner, "cf", "Object");
  return toText(value);
}

export function checkCacheOptions({ cacheControl, cacheTtl }: Properties, hasCacheMode: boolean): void {
  if (cacheControl === undefined) return;
  if (cacheTtl !== undefined) {
    throw new TypeError(
      "The 'cacheControl' and 'cacheTtl' options on cf are mutually exclusive. Use 'cacheControl' for explicit " +
        "Cache-Control header directives, or 'cacheTtl' for a simplified TTL, but not both.",
    );
  }
  if (hasCacheMode) {
    throw new TypeError(
      "The 'cacheControl' option on cf cannot be used together with the 'cache' request option. The 'cache' option " +
        "('no-store'/'no-cache') maps to cache TTL behavior internally, which conflicts with explicit Cache-Control " +
        "directives.",
    );
  }
}

/** What the callee gets: workerd spells the cache options out in it. */
export function outgoingCf(text: string, mode: CacheMode | undefined): string {
  if (mode === undefined && !text.includes('"cacheTtl"')) return text;
  const cf = text === "" ? {} : parse(text);
  if (mode === "no-store" && (cf.cacheTtl ??= -1) !== -1) {
    throw new TypeError(`CacheTtl: ${cf.cacheTtl}, is not compatible with cache: no-store header.`);
  }
  if (mode === "no-cache") cf.cacheForceRevalidate = true;
  else if (mode !== undefined) cf.cacheLevel = "bypass";

  if (mode === undefined && Number.isInteger(cf.cacheTtl)) {
    cf.cacheControl ??= cf.cacheTtl === -1 ? "no-store" : `max-age=${cf.cacheTtl}`;
  } else if (mode !== "reload" && !flags.cache_option_preserves_cache_control) {
    cf.cacheControl ??= mode;
  }
  return JSON.stringify(cf);
}
