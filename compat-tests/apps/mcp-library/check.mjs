import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { base, phases } from "../support.mjs";

async function visit(reader, path, sessionId) {
  const Transport = path === "/sse" ? SSEClientTransport : StreamableHTTPClientTransport;
  const transport = new Transport(new URL(path, base), { sessionId, requestInit: { headers: { "x-reader": reader } } });
  const client = new Client({ name: reader, version: "1.0.0" });
  await client.connect(transport);
  return {
    client,
    transport,
    async borrow(title) {
      const { isError, content } = await client.callTool({ name: "borrow", arguments: { title } });
      return isError ? { refused: content[0].text } : content[0].text;
    },
    holderOf: async (title) => (await client.readResource({ uri: `book://${title}` })).contents[0].text,
  };
}

await phases({
  async first() {
    const ada = await visit("ada", "/mcp");
    const bo = await visit("bo", "/sse");
    assert.deepEqual((await ada.client.listTools()).tools.map(({ name }) => name), ["borrow", "stocktake"]);

    assert.equal(await ada.borrow("emma"), "loan 1 of this session");
    assert.deepEqual(await bo.borrow("emma"), { refused: "emma is with ada" });
    assert.equal(await bo.borrow("dune"), "loan 1 of this session");
    assert.match((await ada.borrow("")).refused, /validation/i);
    assert.equal(await ada.holderOf("dune"), "bo");

    const steps = [];
    await ada.client.callTool({ name: "stocktake" }, undefined, { onprogress: ({ progress }) => steps.push(progress) });
    assert.deepEqual(steps, [1, 2, 3]);

    // The second phase is another process, so the session's id goes on the shelf.
    const keeper = await visit(ada.transport.sessionId, "/mcp");
    await keeper.borrow("session");
    await keeper.transport.terminateSession();
  },

  async second() {
    const cy = await visit("cy", "/mcp");
    assert.deepEqual([await cy.holderOf("emma"), await cy.holderOf("ulysses")], ["ada", "on the shelf"]);
    const ada = await visit("ada", "/mcp", await cy.holderOf("session"));
    assert.equal(await ada.borrow("ulysses"), "loan 2 of this session");
  },
});
