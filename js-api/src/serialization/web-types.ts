// The layouts of `DOMException` and `Blob`, and why streams have none.
import { Blob, blobBytes, isBlob, isFile, makeBlob } from "../web/blob.ts";
import { copyBytes } from "../web/bytes.ts";
import { DOMException } from "../web/dom-exception.ts";
import { ReadableStream, WritableStream } from "../web/streams/index.ts";
import { HostTag } from "./format.ts";
import { defineHostType } from "./host-types.ts";
import { defineRefusal } from "./intrinsics.ts";
import { refusal } from "./intrinsics.ts";

defineHostType({
  tag: HostTag.DomException,
  prototype: DOMException.prototype,
  write({ name, message, stack }, writer) {
    for (const text of [name, message, stack ?? ""]) writer.sizedText(`${text}`);
  },
  read(reader) {
    const name = reader.sizedText();
    const error = new DOMException(reader.sizedText(), name);
    const stack = reader.sizedText();
    return reader.keepsStacks ? Object.assign(error, { stack }) : error;
  },
});

defineHostType({
  tag: HostTag.Blob,
  prototype: Blob.prototype,
  write(blob, writer) {
    if (!isBlob(blob) || isFile(blob as unknown)) throw refusal(blob);
    writer.sizedText(blob.type);
    writer.sized(blobBytes(blob));
  },
  read(reader) {
    const type = reader.sizedText();
    return makeBlob(copyBytes(reader.sized()), type);
  },
});

for (const type of [ReadableStream, WritableStream]) {
  defineRefusal((value) => (value instanceof type ? `${type.name} can only be serialized for RPC.` : undefined));
}
