// Workers code sees the names that it sees in workerd, except those that docs/compatibility.md lists as missing.
// To record workerd.json again, run `wrangler dev` in surface/ and save its reply.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Project } from "../lib/project.mjs";

const FOLDER = join(import.meta.dirname, "surface");
const WORKERD = JSON.parse(readFileSync(join(FOLDER, "workerd.json"), "utf8"));
const DOCS = readFileSync(join(import.meta.dirname, "../../docs/compatibility.md"), "utf8");

/** What `owners` has and `others` lacks: `Owner.member`, or a global or an owner that is absent as a whole. */
function difference(owners, others) {
  const names = Object.entries(owners).flatMap(([owner, members]) => {
    const isAbsent = !Object.hasOwn(others, owner) && !others.globalThis.split(" ").includes(owner);
    if (isAbsent) return [owner];
    const present = new Set(others[owner]?.split(" "));
    const absent = members.split(" ").filter((member) => !present.has(member));
    return absent.map((member) => (owner === "globalThis" ? member : `${owner}.${member}`));
  });
  return [...new Set(names)].sort();
}

/** The names in the first column of the table under "Missing names". `Owner.*` stands for any of its members. */
function listedAsMissing() {
  const [section] = DOCS.split("\n## Missing names\n")[1].split("\n## ");
  const cells = section.match(/^\|[^|]*/gm).join("");
  return Array.from(cells.matchAll(/`([^`]+)`/g), ([, name]) => name).sort();
}

test("the API has workerd's names", async (t) => {
  const server = await Project.copyOf(t, FOLDER).dev();
  const ours = await server.json("/");
  await t.test("the docs list exactly those that are missing", () => {
    const listed = listedAsMissing();
    const asListed = (name) => [name.replace(/\.[^.]+$/, ".*"), name].find((form) => listed.includes(form)) ?? name;
    assert.deepEqual([...new Set(difference(WORKERD, ours).map(asListed))].sort(), listed);
  });
  await t.test("it has none of its own", () => assert.deepEqual(difference(ours, WORKERD), []));
});
