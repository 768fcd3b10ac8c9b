// Extents in the S3-compatible bucket of `--bodies`, one object each. runtime/bucket/src/calls.rs is the other side.
import { fromFailure } from "../../core/failure.ts";
import { declareOps } from "../../core/ops.ts";
import { outgoing, Port } from "../../core/port.ts";
import { Kind, type Payload } from "../../core/protocol.ts";
import { bucketRoute } from "../../core/route.ts";
import { PortReader } from "../../transport/port-reader.ts";
import type { Place } from "./extents.ts";

const ops = declareOps<{ op_has_bucket(): boolean }>();

const EXTENT_BYTES = 4 * 1024 * 1024;
const HELD = 1;

export const hasBucket = (): boolean => ops.op_has_bucket();

/** Resolves to the reply's code. */
function call(head: string, body?: Payload): Promise<number> {
  return new Promise((resolve, reject) => {
    bucketRoute.call(outgoing(Kind.Call, 0, head, body), (reply) => (reply.kind === Kind.Return ? resolve(reply.code) : reject(fromFailure(reply))));
  });
}

export const BUCKET: Place = {
  extentBytes: EXTENT_BYTES,
  pieceBytes: EXTENT_BYTES,
  piecesInFlight: 4,
  settleMs: 60_000,
  allot: () => null,
  free() {},
  put: async ({ id }, _number, bytes) => void (await call(`put ${id}`, bytes)),
  open({ id }, offset, lengthBytes) {
    const [near, far] = Port.pair();
    bucketRoute.call(outgoing(Kind.Call, 0, `get ${id} ${offset} ${offset + lengthBytes}`, undefined, [far]), () => {});
    return new PortReader(near, lengthBytes);
  },
  remove: async (extents) => (await call(`delete ${extents.map(({ id }) => id).join(" ")}`)) !== HELD,
};
