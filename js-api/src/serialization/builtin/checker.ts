// The built-in class with which `import` checks that stored values decode. It stores nothing.
import { DurableObject } from "../../objects/instance.ts";
import { type Chunks, readToEnd } from "../../transport/chunks.ts";
import { deserializeFromStorage } from "../index.ts";

export class ValueChecker extends DurableObject {
  /** The values lie end to end in `stream`. Returns the first that does not decode, if any. */
  async findBroken(lengths: readonly number[], stream: Chunks): Promise<[place: number, cause: string] | undefined> {
    const bytes = await readToEnd(stream);
    let start = 0;
    for (const [place, length] of lengths.entries()) {
      try {
        deserializeFromStorage(bytes, start, (start += length));
      } catch (error) {
        return [place, (error as Error).message];
      }
    }
    return undefined;
  }
}
