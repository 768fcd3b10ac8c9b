import { describe, it } from "vitest";

const COPIES = Number(import.meta.env.VITE_COPIES ?? 12);

/** Each copy has another name, and so another order. `body` gets that name. */
export function inManyOrders(title, body) {
  describe(title, () => {
    for (let copy = 0; copy < COPIES; copy++) it(`${title} #${copy}.`, ({ task }) => body(task.name, task));
  });
}

export const upTo = (count) => Array.from({ length: count }, (_, index) => index);
