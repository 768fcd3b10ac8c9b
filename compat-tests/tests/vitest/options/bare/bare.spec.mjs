import { env } from "cloudflare:workers";
import { expect, it, vi } from "vitest";
import note from "./a.note";
import { word } from "./mocked.mjs";

vi.mock("./mocked.mjs", () => ({ word: "mock" }));

it("mocks with a factory, at an old date", () => expect(word).toBe("mock"));
it("needs no Wrangler configuration, and then reads no secrets", () => expect([env.ONLY, env.SECRET]).toEqual(["this", undefined]));
it("imports files by Miniflare's rules", () => expect(note).toBe("noted"));
