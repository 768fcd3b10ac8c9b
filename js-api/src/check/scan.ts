// Parses a module, and lists its uses of what is missing or differs. Comments and the insides of strings never match.
import { type AnyNode, type Node, Parser } from "acorn";
import importPhases from "acorn-import-phases";
import { Matcher } from "./matcher.ts";
import type { Code } from "./rules.ts";

const MAX_USES = 50_000;
/** How Rolldown and esbuild say which file the code below came from. */
const ORIGIN_COMMENT = /^(?:#region (.+)| (\S+\.[cm]?[jt]sx?)|#endregion)$/;

interface Use {
  readonly code: Code;
  readonly found: string;
  /** From 1, as is the column. */
  readonly line: number;
  readonly column: number;
  readonly region: string | undefined;
}

/** The method by which acorn's plugins see each node, once all that is inside it has been seen. */
type Finishing = new (...parameters: unknown[]) => { finishNode(node: Node, type: string): AnyNode };

function visitingParser(visit: (node: AnyNode) => void): typeof Parser {
  const Base = Parser.extend(importPhases()) as unknown as Finishing;
  class Visiting extends Base {
    override finishNode(unfinished: Node, type: string): AnyNode {
      const node = super.finishNode(unfinished, type);
      visit(node);
      // No match looks inside a block, and a large bundle's whole tree would fill the heap.
      if (node.type === "BlockStatement") node.body = [];
      return node;
    }

    // V8 reports clashing names. Acorn's search for them takes the square of a scope's size, and a bundle is one scope.
    declareName(): void {}
    checkLocalExport(): void {}
  }
  return Visiting as unknown as typeof Parser;
}

/** `failure` says why the module was read only in part. */
export function scan(module: string, isEsm: boolean, source: string): { uses: Use[]; failure?: string } {
  const uses: Use[] = [];
  const regions: { start: number; file: string | undefined }[] = [];
  const matcher = new Matcher(module, (code, found, { start, loc }) => {
    if (uses.length === MAX_USES) throw new RangeError(`it has more than ${MAX_USES} matches`);
    const region = regions.findLast((it) => it.start < start)?.file;
    uses.push({ code, found: found.toWellFormed(), line: loc!.start.line, column: loc!.start.column + 1, region });
  });
  try {
    visitingParser((node) => matcher.visit(node)).parse(source, {
      ecmaVersion: "latest",
      sourceType: isEsm ? "module" : "commonjs",
      locations: true,
      onComment(isBlock, text, start, _end, from) {
        const origin = !isBlock && from?.column === 0 && ORIGIN_COMMENT.exec(text);
        if (origin) regions.push({ start, file: origin[1] ?? origin[2] });
      },
    });
    return { uses };
  } catch (error) {
    return { uses, failure: (error as Error).message };
  }
}
