import { join } from "node:path";
import { test } from "node:test";
import { expectSuiteToPass, vitestProject } from "./support.mjs";

test("the helpers of cloudflare:test", (t) => expectSuiteToPass(t, vitestProject(t, join(import.meta.dirname, "helpers"))));
