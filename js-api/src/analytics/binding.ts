// An Analytics Engine dataset. Each data point is one line of the log.
import { currentContext } from "../core/context.ts";
import { defineInterface, fieldError, illegalInvocation, isObject, parameterError, raise, toDictionary } from "../core/conversions.ts";
import { log, LogLevel } from "../core/log.ts";
import { withWriter } from "../serialization/byte-writer.ts";
import { isBufferSource, viewBytes } from "../web/bytes.ts";

const NAME = "AnalyticsEngine";
const POINT = "AnalyticsEngineEvent";
const MAX_INDEXES = 1;
const MAX_INDEX_BYTES = 96;
const MAX_MEMBERS = 20;
const MAX_BLOB_BYTES = 16_000;

type Field = Uint8Array | string | null;

function listOf<Item>(point: Partial<Record<string, unknown>>, name: string, convert: (value: unknown) => Item): Item[] {
  const list = point[name];
  if (list === undefined) return [];
  return Array.isArray(list) ? Array.from(list, convert) : raise(fieldError(POINT, name, "Array"));
}

function toField(value: unknown): Field {
  if (value === undefined || value === null) return null;
  return isBufferSource(value) ? viewBytes(value) : `${value}`;
}

function fit(fields: readonly Field[], maxBytes: number): boolean {
  const length = fields.reduce((sum, field) => sum + (field?.length ?? 0), 0);
  // A character takes from one to three bytes.
  if (length > maxBytes || length * 3 <= maxBytes) return length <= maxBytes;
  return withWriter((writer) => {
    for (const field of fields) {
      if (typeof field === "string") writer.utf8(field);
      else if (field !== null) writer.raw(field);
    }
    return writer.length <= maxBytes;
  });
}

function check(holds: boolean, complaint: string): void {
  if (!holds) throw new TypeError(`writeDataPoint(): ${complaint}`);
}

function shown(field: Field): unknown {
  return field instanceof Uint8Array ? { base64: field.toBase64() } : field;
}

class AnalyticsEngine {
  readonly #dataset: string;

  constructor(dataset: string) {
    this.#dataset = dataset;
  }

  writeDataPoint(event: object | undefined = undefined): void {
    if (!isObject(this) || !(#dataset in this)) throw illegalInvocation();
    const point = toDictionary(event) ?? raise(parameterError(NAME, "writeDataPoint", 1, POINT));
    const indexes = listOf(point, "indexes", toField);
    const doubles = listOf(point, "doubles", (value) => +(value as number));
    const blobs = listOf(point, "blobs", toField);
    currentContext();
    check(indexes.length <= MAX_INDEXES, `Maximum of ${MAX_INDEXES} indexes supported.`);
    check(fit(indexes, MAX_INDEX_BYTES), `Size of indexes[0] exceeds ${MAX_INDEX_BYTES} bytes).`);
    check(blobs.length <= MAX_MEMBERS, `Maximum of ${MAX_MEMBERS} blobs supported.`);
    check(fit(blobs, MAX_BLOB_BYTES), `Cumulative size of blobs exceeds ${MAX_BLOB_BYTES} bytes).`);
    check(doubles.length <= MAX_MEMBERS, `Maximum of ${MAX_MEMBERS} doubles supported.`);
    const line = { dataset: this.#dataset, indexes: indexes.map(shown), blobs: blobs.map(shown), doubles };
    log(LogLevel.Info, `Analytics Engine ${JSON.stringify(line)}`);
  }
}

defineInterface(AnalyticsEngine, NAME);

export function analyticsDataset(dataset: string): object {
  return new AnalyticsEngine(dataset);
}
