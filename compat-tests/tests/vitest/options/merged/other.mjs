import word from "./word.txt";

export class Far {
  fetch() {
    return new Response("far");
  }
}

export default {
  fetch: async (_, env) => Response.json([word, await env.SAME.get("key"), await (await fetch("http://127.0.0.1:21299/")).text()]),
};
