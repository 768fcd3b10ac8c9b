import assert from "node:assert/strict";
import YProvider from "y-partyserver/provider";
import * as Y from "yjs";
import { call, eventually, host, phases, wsBase } from "../support.mjs";

const PATH = "/parties/notebook/minutes";
const SCAN = Uint8Array.from({ length: 300_000 }, (_, i) => i % 251);
const saved = async () => (await call(PATH))[1];

async function open(role) {
  const [, token] = await call("/token", { role });
  const doc = new Y.Doc();
  const provider = new YProvider(host, "minutes", doc, { party: "notebook", params: { token }, disableBc: true });
  await eventually(() => provider.synced, true);
  const present = () => [...provider.awareness.getStates().values()].flatMap((state) => state.name ?? []).sort();
  return { provider, present, body: doc.getText("body"), files: doc.getMap("files") };
}

await phases({
  async first() {
    const stranger = new WebSocket(`${wsBase}${PATH}?token=forged`);
    assert.equal(await new Promise((resolve) => (stranger.onopen = stranger.onerror = ({ type }) => resolve(type))), "error");

    const [ada, bo, cy] = await Promise.all([open("editor"), open("editor"), open("reader")]);
    ada.body.insert(0, "agreed");
    await eventually(() => bo.body.toString(), "agreed");

    // Made at the same moment, so they have to be merged. The reader's edit must reach nobody.
    cy.body.insert(0, "never ");
    ada.body.insert(0, "We ");
    bo.body.insert(6, " on tea ☕");
    for (const { body } of [ada, bo]) await eventually(() => body.toString(), "We agreed on tea ☕");

    ada.files.set("scan", SCAN);
    await eventually(() => cy.files.get("scan")?.length, SCAN.length);

    ada.provider.awareness.setLocalStateField("name", "ada");
    bo.provider.awareness.setLocalStateField("name", "bo");
    await eventually(ada.present, ["ada", "bo"]);
    bo.provider.disconnect();
    await eventually(ada.present, ["ada"]);

    await eventually(saved, { text: "We agreed on tea ☕", scanBytes: SCAN.length });
  },

  async second() {
    const ada = await open("editor");
    assert.equal(ada.body.toString(), "We agreed on tea ☕");
    assert.deepEqual(ada.files.get("scan"), SCAN);
    ada.body.delete(0, 3);
    await eventually(saved, { text: "agreed on tea ☕", scanBytes: SCAN.length });
  },
});
