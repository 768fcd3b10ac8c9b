// `node:stream`.
import { nextTick } from "../process/for-packages.ts";
import * as adapters from "./adapters.ts";
import { type Done, Duplex, PassThrough, Readable, Stream, Transform, Writable } from "./classes.ts";

Object.assign(Readable, { fromWeb: adapters.readableFromWeb, toWeb: adapters.readableToWeb });
Object.assign(Writable, { fromWeb: adapters.writableFromWeb, toWeb: adapters.writableToWeb });
Object.assign(Duplex, { fromWeb: adapters.duplexFromWeb, toWeb: adapters.duplexToWeb });

/** Two streams, each of which reads what is written to the other. */
function duplexPair(options?: object): Duplex[] {
  const blockedWrites: (Done | undefined)[] = [];
  const sides: Duplex[] = [0, 1].map(
    (side) =>
      new Duplex({
        ...options,
        read() {
          const done = blockedWrites[side];
          blockedWrites[side] = undefined;
          done?.();
        },
        write(chunk: Uint8Array, _encoding: string, done: Done) {
          if (chunk.length === 0) return nextTick(done);
          blockedWrites[1 - side] = done;
          sides[1 - side].push(chunk);
        },
        final: (done: Done) => void sides[1 - side].on("end", done).push(null),
      }),
  );
  return [...sides];
}

export { Duplex, PassThrough, Readable, Transform, Writable };
export const { promises } = Stream;
export default Object.assign(Stream, { duplexPair, _isArrayBufferView: ArrayBuffer.isView });
