import { expect, it } from "vitest";

it("leaves a project without the plugin in Node.js", () => expect(process.title).not.toBe("workerd"));
