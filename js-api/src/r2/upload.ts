// `R2MultipartUpload`.
import { assertInternal, defineReadonly, illegalInvocation, isObject, parameterError, raise } from "../core/conversions.ts";
import { Arguments, toInt32 } from "../storage/arguments.ts";
import { type Client, keyForWriting, toValue } from "./client.ts";
import { defineClass, type HeadResult, objectOf } from "./objects.ts";
import { Dictionary, elementError, readCustomerKey } from "./options.ts";
import type { Entry, Part } from "./wire.ts";

const NAME = "R2MultipartUpload";
const MAX_PARTS = 10_000;

interface Upload {
  readonly client: Client;
  readonly key: string;
  readonly uploadId: string;
}

function checkPartNumber(number: number): void {
  if (number < 1 || number > MAX_PARTS) throw new TypeError(`Part number must be between 1 and ${MAX_PARTS} (inclusive). Actual value was: ${number}`);
}

function toPart(value: unknown, index: number): Part {
  if (value === undefined || value === null) throw new TypeError("Cannot initialize UploadedPart with required members from an undefined or null value.");
  if (!isObject(value)) throw elementError(index, "UploadedPart");
  const { partNumber, etag } = value as { partNumber?: unknown; etag?: unknown };
  return [toInt32(partNumber), `${etag}`];
}

async function uploadPart({ client, key, uploadId }: Upload, given: Arguments): Promise<{ partNumber: number; etag: string }> {
  const [partNumber, value] = [toInt32(given.required(1, "integer")), toValue(given, 2)];
  const customerKey = readCustomerKey(new Dictionary("UploadPartOptions", given.options(3, "UploadPartOptions")));
  checkPartNumber(partNumber);
  return { partNumber, etag: await client.send<string>("uploadPart", value, key, uploadId, partNumber, keyForWriting(customerKey())) };
}

async function complete({ client, key, uploadId }: Upload, given: unknown): Promise<HeadResult> {
  if (!Array.isArray(given)) throw parameterError(NAME, "complete", 1, "Array");
  const parts = Array.from(given, toPart);
  for (const [number] of parts) checkPartNumber(number);
  return objectOf(await client.call<Entry>("completeMultipartUpload", key, uploadId, parts));
}

export class R2MultipartUpload {
  readonly #upload: Upload;

  constructor(internal: unknown = undefined, upload?: Upload) {
    assertInternal(internal);
    const { uploadId, key } = (this.#upload = upload!);
    defineReadonly(this, { uploadId, key });
  }

  static #of(self: unknown): Upload {
    return isObject(self) && #upload in self ? self.#upload : raise(illegalInvocation());
  }

  uploadPart(...values: unknown[]): Promise<object> {
    return uploadPart(R2MultipartUpload.#of(this), new Arguments(NAME, "uploadPart", values));
  }

  abort(): Promise<void> {
    const { client, key, uploadId } = R2MultipartUpload.#of(this);
    return client.call("abortMultipartUpload", key, uploadId);
  }

  complete(parts: unknown = undefined): Promise<HeadResult> {
    return complete(R2MultipartUpload.#of(this), parts);
  }
}
defineClass(R2MultipartUpload, NAME);
