// Splitting a stream in two. As in workerd, cancelling one branch settles at once, and the last reason goes upstream.
import type { Bytes } from "../bytes.ts";
import { defer } from "../timers.ts";
import { ByteSource, NativeSource } from "./byte-source.ts";
import { ReadLock, type Source, type SourceAlgorithms } from "./source.ts";
import { ValueSource } from "./value-source.ts";

function branchLike(source: Source, algorithms: SourceAlgorithms): ByteSource | ValueSource {
  if (source instanceof NativeSource) return new NativeSource(algorithms);
  return source instanceof ByteSource
    ? new ByteSource(algorithms, 0, source.chunkBytes)
    : new ValueSource(algorithms, 0);
}

export function tee(source: Source): [Source, Source] {
  source.assertUsable();
  const lock = new ReadLock(source);
  let reading = false;
  let uncancelled = 2;

  const followEnd = (): void => {
    if (reading) return;
    for (const branch of branches) {
      if (source.state === "closed") branch.close();
      else if (source.state === "errored") branch.fail(source.error);
    }
  };
  const algorithms: SourceAlgorithms = {
    pull() {
      if (reading || !branches.some((branch) => branch.wantsChunks)) return;
      reading = true;
      source.read({
        borrows: true,
        resolve({ value, done }) {
          for (const branch of done ? [] : branches) {
            if (branch instanceof ByteSource) branch.push(value as Bytes);
            else branch.enqueue(value);
          }
          reading = false;
          followEnd();
          // A branch may have asked while this chunk was being handed out.
          if (branches.some((branch) => branch.wantsChunks)) defer(() => algorithms.pull?.());
        },
        reject() {
          reading = false;
          followEnd();
        },
      });
    },
    cancel: (reason) => (--uncancelled === 0 ? source.cancel(reason) : undefined),
  };
  const branches = [branchLike(source, algorithms), branchLike(source, algorithms)] as const;
  for (const branch of branches) branch.start().expectedLength = source.expectedLength;
  source.disturbed = true;
  lock.onSettled = followEnd;
  followEnd();
  return [...branches];
}
