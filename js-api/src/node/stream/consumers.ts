// `node:stream/consumers`.
import { Blob } from "../../web/blob.ts";
import { TextDecoder } from "../../web/encoding.ts";
import { Buffer } from "../buffer/buffer.ts";

type Chunks = AsyncIterable<string | Uint8Array>;

export async function blob(stream: Chunks): Promise<Blob> {
  return new Blob(await Array.fromAsync(stream));
}

export async function arrayBuffer(stream: Chunks): Promise<ArrayBuffer> {
  return (await blob(stream)).arrayBuffer();
}

export async function buffer(stream: Chunks): Promise<Buffer> {
  return Buffer.from(await arrayBuffer(stream));
}

export async function text(stream: Chunks): Promise<string> {
  const decoder = new TextDecoder();
  let whole = "";
  for await (const chunk of stream)
    whole += typeof chunk === "string" ? chunk : decoder.decode(chunk, { stream: true });
  return whole + decoder.decode();
}

export async function json(stream: Chunks): Promise<unknown> {
  return JSON.parse(await text(stream));
}
