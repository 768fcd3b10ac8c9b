import { createMergeableStore } from "tinybase";
import { createWsSynchronizer } from "tinybase/synchronizers/synchronizer-ws-client";
import { call, eventually, phases, wsBase } from "../support.mjs";

const PANTRIES = ["json", "rows", "keys"];
const STOCK = { jars: { jam: { count: 3, label: "Mûre" }, rice: { count: 1.5, opened: true } } };
const tablesOf = (store) => JSON.parse(store.getTablesJson());
const report = async (name) => (await call(`/?report=${name}`))[1];

async function join(name, store = createMergeableStore()) {
  const synchronizer = await createWsSynchronizer(store, new WebSocket(`${wsBase}/${name}`));
  await synchronizer.startSync();
  return { store, synchronizer };
}

async function fill(name) {
  const ada = await join(name);
  ada.store.setRow("jars", "jam", { count: 2, label: "Mûre" }).setRow("jars", "salt", { count: 1 });
  // Bo made a change while offline.
  const bo = await join(name, createMergeableStore().setRow("jars", "rice", STOCK.jars.rice));
  await eventually(() => bo.store.getCell("jars", "jam", "count"), 2);
  bo.store.setCell("jars", "jam", "count", 3).delRow("jars", "salt");
  await eventually(() => tablesOf(ada.store), STOCK);
  await eventually(() => report(name), { clients: 2, stored: STOCK });
  await bo.synchronizer.destroy();
  await eventually(() => report(name), { clients: 1, stored: STOCK });
}

async function reopen(name) {
  const { store } = await join(name);
  await eventually(() => tablesOf(store), STOCK);
  store.delRow("jars", "rice");
  await eventually(() => report(name), { clients: 1, stored: { jars: { jam: STOCK.jars.jam } } });
}

await phases({
  first: () => Promise.all(PANTRIES.map(fill)),
  second: () => Promise.all(PANTRIES.map(reopen)),
});
