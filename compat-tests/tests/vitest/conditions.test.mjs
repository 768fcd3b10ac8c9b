import { test } from "node:test";
import { config } from "../../lib/project.mjs";
import { expectSuiteToPass, vitestConfig, vitestProject } from "./support.mjs";

test("packages are resolved for Workers, not for Node.js", async (t) => {
  const project = vitestProject(t, {
    "wrangler.jsonc": config(),
    "src/index.ts": "export default {};",
    "vitest.config.ts": vitestConfig(),
    "node_modules/by-condition/package.json": { type: "module", exports: { node: "./node.js", workerd: "./worker.js" } },
    "node_modules/by-condition/node.js": `export default "node";`,
    "node_modules/by-condition/worker.js": `export default "worker";`,
    "node_modules/by-field/package.json": { type: "module", main: "./node.js", browser: "./worker.js" },
    "node_modules/by-field/node.js": `export default "node";`,
    "node_modules/by-field/worker.js": `export default "worker";`,
    "a.test.ts": `import byCondition from "by-condition";
import byField from "by-field";
import { expect, it } from "vitest";
it("takes the Workers build", () => expect([byCondition, byField]).toEqual(["worker", "worker"]));`,
  });
  await expectSuiteToPass(t, project);
});
