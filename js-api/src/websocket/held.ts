// What the scheduler keeps of hibernatable sockets, outside any instance (runtime/engine/src/shard/hibernation.rs).
import { declareOps } from "../core/ops.ts";

export const held = declareOps<{
  op_websocket_hold(handle: number, tags: string): void;
  op_websocket_release(context: number, handle: number): void;
  op_websocket_count(context: number): number;
  /** Oldest first. */
  op_websocket_list(context: number): number[];
  op_websocket_tags(handle: number): string | null;
  op_websocket_is_closed(handle: number): boolean;
  op_websocket_attachment(handle: number): Uint8Array | undefined;
  op_websocket_set_attachment(handle: number, attachment: Uint8Array): void;
  /** 0 if it never has. */
  op_websocket_auto_responded(handle: number): number;
  op_websocket_auto_response(context: number): [request: string, response: string] | null;
  op_websocket_set_auto_response(context: number, request: string | null, response: string): void;
  op_websocket_event_timeout(context: number): number;
  op_websocket_set_event_timeout(context: number, timeoutMs: number): void;
  op_websocket_begin_handler(context: number, handle: number): void;
  op_websocket_end_handler(context: number, handle: number): void;
}>();
