// An R2 binding. The bucket itself is a built-in object: see builtin/bucket.ts.
import { fromTransit } from "../bodies/transit.ts";
import { assertInternal, illegalInvocation, INTERNAL, isObject, raise } from "../core/conversions.ts";
import { Arguments } from "../storage/arguments.ts";
import { BodySource } from "../transport/body-source.ts";
import { isReadableStream } from "../web/streams/index.ts";
import { Client, keyForWriting, toValue, VALUE_TYPE } from "./client.ts";
import { defineClass, dictionary, type HeadResult, objectOf, refuseToSerialize } from "./objects.ts";
import { description, Dictionary, getOptions, listOptions, putOptions, readCustomerKey, wellFormed } from "./options.ts";
import { R2MultipartUpload } from "./upload.ts";
import type { Entry, Found, Page } from "./wire.ts";

const NAME = "R2Bucket";

const optionsAt = (given: Arguments, position: number, type: string): Dictionary => new Dictionary(type, given.options(position, type));

async function head(client: Client, given: Arguments): Promise<HeadResult | null> {
  const entry = await client.call<Entry | null>("head", wellFormed(given.string(1)));
  return entry && objectOf(entry, [0, entry[2]]);
}

async function get(client: Client, given: Arguments): Promise<HeadResult | null> {
  const found = await client.call<Found | null>("get", wellFormed(given.string(1)), ...getOptions(optionsAt(given, 2, "GetOptions")));
  if (found === null) return null;
  const [entry, span, body] = found;
  return objectOf(entry, span, body === undefined ? undefined : BodySource.of(fromTransit(body)));
}

async function put(client: Client, given: Arguments): Promise<HeadResult | null> {
  const key = wellFormed(given.string(1));
  const value = (given.required(2, VALUE_TYPE) ?? null) === null ? "" : toValue(given, 2);
  const check = putOptions(optionsAt(given, 3, "PutOptions"));
  let options: ReturnType<typeof check>;
  try {
    options = check();
  } catch (error) {
    if (isReadableStream(value)) value.cancel(new Error("Stream cancelled because the associated put operation encountered an error.")).catch(() => {});
    throw error;
  }
  const [described, condition, checksum, customerKey] = options;
  const entry = await client.send<Entry | null>("put", value, key, described, condition, checksum, keyForWriting(customerKey));
  return entry && objectOf(entry);
}

async function createMultipartUpload(client: Client, given: Arguments): Promise<R2MultipartUpload> {
  const [key, options] = [wellFormed(given.string(1)), optionsAt(given, 2, "MultipartOptions")];
  const described = description(options);
  const customerKey = keyForWriting(readCustomerKey(options)());
  return new R2MultipartUpload(INTERNAL, { client, key, uploadId: await client.call<string>("createMultipartUpload", key, described, customerKey) });
}

async function remove(client: Client, given: Arguments): Promise<void> {
  const keys = given.required(1, "string or Array");
  await client.call("delete", Array.from(Array.isArray(keys) ? keys : [keys], (key) => wellFormed(`${key}`)));
}

async function list(client: Client, given: Arguments): Promise<object> {
  const page = await client.call<string>("list", listOptions(optionsAt(given, 1, "ListOptions")));
  const [entries, delimitedPrefixes, cursor] = JSON.parse(page) as Page;
  const objects = entries.map((entry) => objectOf(entry));
  return dictionary({ objects, truncated: cursor !== null, cursor: cursor ?? undefined, delimitedPrefixes });
}

class R2Bucket {
  readonly #client: Client;

  constructor(internal: unknown = undefined, client?: Client) {
    assertInternal(internal);
    this.#client = client!;
  }

  static #of(self: unknown): Client {
    return isObject(self) && #client in self ? self.#client : raise(illegalInvocation());
  }

  head(...values: unknown[]): Promise<unknown> {
    return head(R2Bucket.#of(this), new Arguments(NAME, "head", values));
  }

  get(...values: unknown[]): Promise<unknown> {
    return get(R2Bucket.#of(this), new Arguments(NAME, "get", values));
  }

  put(...values: unknown[]): Promise<unknown> {
    return put(R2Bucket.#of(this), new Arguments(NAME, "put", values));
  }

  createMultipartUpload(...values: unknown[]): Promise<unknown> {
    return createMultipartUpload(R2Bucket.#of(this), new Arguments(NAME, "createMultipartUpload", values));
  }

  resumeMultipartUpload(...values: unknown[]): R2MultipartUpload {
    const [client, given] = [R2Bucket.#of(this), new Arguments(NAME, "resumeMultipartUpload", values)];
    return new R2MultipartUpload(INTERNAL, { client, key: wellFormed(given.string(1)), uploadId: given.string(2) });
  }

  delete(...values: unknown[]): Promise<void> {
    return remove(R2Bucket.#of(this), new Arguments(NAME, "delete", values));
  }

  list(...values: unknown[]): Promise<unknown> {
    return list(R2Bucket.#of(this), new Arguments(NAME, "list", values));
  }
}
defineClass(R2Bucket, NAME);
refuseToSerialize(R2Bucket.prototype, "An R2 bucket binding cannot be serialized.");

export function r2Bucket(name: string): object {
  return new R2Bucket(INTERNAL, new Client(name));
}
