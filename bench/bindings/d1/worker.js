const ROWS = 10_000;
const WIDE = `SELECT ${Array.from({ length: 10 }, (_, i) => `name AS a${i}, price AS b${i}, stock AS c${i}, note AS d${i}`)} FROM items LIMIT 1000`;
const anyId = () => 1 + Math.floor(Math.random() * ROWS);
const insert = (db) => db.prepare("INSERT INTO events(item, note) VALUES (?, ?)").bind(anyId(), "a short note on the event");

const routes = {
  "/": () => "ok",
  "/fill": ({ DB }) =>
    DB.exec(`CREATE TABLE items(id INTEGER PRIMARY KEY, name TEXT, price REAL, stock INTEGER, note TEXT)
      CREATE TABLE events(id INTEGER PRIMARY KEY, item INTEGER, note TEXT)
      WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT ${ROWS}) INSERT INTO items SELECT i, 'item ' || i, i / 8.0, i % 50, hex(randomblob(20)) FROM n`),
  "/row": ({ DB }) => DB.prepare("SELECT * FROM items WHERE id = ?").bind(anyId()).first(),
  "/rows": async ({ DB }) => (await DB.prepare("SELECT * FROM items").all()).results.length,
  "/raw": async ({ DB }) => (await DB.prepare("SELECT * FROM items").raw()).length,
  "/narrow": async ({ DB }) => (await DB.prepare("SELECT id FROM items").all()).results.length,
  "/wide": async ({ DB }) => (await DB.prepare(WIDE).all()).results.length,
  "/insert": async ({ DB }) => (await insert(DB).run()).meta.last_row_id,
  "/batch": async ({ DB }) => (await DB.batch(Array.from({ length: 100 }, () => insert(DB)))).length,
  "/limit": ({ LIMIT }) => LIMIT.limit({ key: `client ${anyId()}` }),
};

export default {
  fetch: async (request, env) => Response.json(await routes[new URL(request.url).pathname](env)),
};
