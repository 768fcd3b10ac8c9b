import type { Env } from "./show";

export { Show } from "./show";

const USAGE = `GET  /shows/<show>                  counts the free, held and sold seats
POST /shows/<show>/holds?seats=2    holds seats for a while
POST /shows/<show>/holds/<id>/buy   buys them, if the hold has not expired
`;

const refuse = (status: number, error: string): Response => Response.json({ error }, { status });

export default {
  async fetch(request, env): Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    const [, name, path] = /^\/shows\/([^/]+)(.*)$/.exec(pathname) ?? [];
    if (!name) return new Response(USAGE, { status: pathname === "/" ? 200 : 404 });

    const show = env.SHOW.getByName(name);
    const route = `${request.method} ${path || "/"}`;
    if (route === "GET /") return Response.json(await show.availability());

    if (route === "POST /holds") {
      const count = Number(searchParams.get("seats") ?? 1);
      if (!Number.isInteger(count) || count < 1) return refuse(400, "seats must be a whole number, 1 or more");
      const hold = await show.hold(count);
      return hold ? Response.json(hold, { status: 201 }) : refuse(409, "not enough seats are free");
    }

    const [, hold] = /^POST \/holds\/([^/]+)\/buy$/.exec(route) ?? [];
    if (!hold) return new Response(USAGE, { status: 404 });
    const seats = await show.buy(hold);
    return seats.length > 0 ? Response.json({ seats }) : refuse(410, "this hold has expired, or never existed");
  },
} satisfies ExportedHandler<Env>;
