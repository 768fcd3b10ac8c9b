// The built-in class that decodes stored values, for `import` to check them and for an operator to see them. It stores nothing.
import { DurableObject } from "../../objects/instance.ts";
import { type Chunks, readToEnd } from "../../transport/chunks.ts";
import { deserializeFromStorage } from "../index.ts";
import { type Described, describeStored } from "./describe.ts";

export class ValueChecker extends DurableObject {
  describe(valuesInHex: readonly string[]): Described[] {
    return valuesInHex.map(describeStored);
  }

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
