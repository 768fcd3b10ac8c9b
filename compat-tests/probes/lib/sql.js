// Shared by the areas that probe `ctx.storage`.
import { attempts } from "./probe.js";

export const rows = (sql, ...query) => [...sql.exec(...query).raw()];
export const seed = (sql) => sql.exec("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1,'a'), (2,'b'), (3,'c')");

/** What run(item) gives or throws, by item. */
export const forEach = (items, run) => attempts(Object.fromEntries(items.map((item) => [item, () => run(item)])));
export const each = (sql, queries) => forEach(queries, (query) => rows(sql, query));

/** The members that code can find on an object. */
export const surface = (object) => ({
  tag: Object.prototype.toString.call(object),
  name: object.constructor.name,
  own: Object.keys(object),
  inherited: Object.keys(Object.getPrototypeOf(object)),
});
