import { env } from "cloudflare:workers";
import { expect, it } from "vitest";
import note from "./a.note";

it("needs no Wrangler configuration, and then reads no secrets", () => expect([env.ONLY, env.SECRET]).toEqual(["this", undefined]));
it("imports files by Miniflare's rules", () => expect(note).toBe("noted"));
