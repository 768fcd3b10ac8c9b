// Puts WebSocket messages on their way. A broadcast is encoded once, and all of its sockets share the bytes.
import { declareOps } from "../core/ops.ts";
import { Port } from "../core/port.ts";

const ops = declareOps<{
  op_websocket_stage_text(text: string): void;
  op_websocket_stage_bytes(bytes: Uint8Array): void;
  op_websocket_send_staged(context: number, handle: number): void;
  op_websocket_send_close(context: number, handle: number, code: number, reason: string): void;
  op_websocket_buffered(handle: number): number;
}>();

/** A longer message stays staged only until the code that sends it has run. */
const KEPT_LENGTH = 64 * 1024;

let stagedText: string | undefined;
let isUnstaging = false;

function unstage(): void {
  isUnstaging = false;
  ops.op_websocket_stage_text((stagedText = ""));
}

export function sendData(port: Port, data: string | Uint8Array): void {
  if (typeof data !== "string") {
    stagedText = undefined;
    ops.op_websocket_stage_bytes(data);
  } else if (data !== stagedText) {
    ops.op_websocket_stage_text((stagedText = data));
  }
  ops.op_websocket_send_staged(port.context.id, Port.handleOf(port));
  if (data.length > KEPT_LENGTH && !isUnstaging) {
    isUnstaging = true;
    void Promise.resolve().then(unstage);
  }
}

/** What has been sent and not yet taken by the connection, or by the other end. */
export function bufferedBytes(port: Port): number {
  return ops.op_websocket_buffered(Port.handleOf(port));
}

export function sendClose(port: Port, code: number, reason: string): void {
  ops.op_websocket_send_close(port.context.id, Port.handleOf(port), code, reason);
}
