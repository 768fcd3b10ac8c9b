// WebSockets: installs their globals.
import { exposeGlobals } from "../core/globals.ts";
import { WebSocketRequestResponsePair } from "./auto-response.ts";
import { WebSocket, WebSocketPair } from "./websocket.ts";

exposeGlobals({ WebSocket, WebSocketPair, WebSocketRequestResponsePair });
