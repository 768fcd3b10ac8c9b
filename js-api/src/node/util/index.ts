// `node:util`.
import { TextDecoder, TextEncoder } from "../../web/encoding.ts";
import * as functions from "./functions.ts";
import * as formatting from "./inspect.ts";
import types from "./types.ts";
import unenv from "unenv/node/util";

export default { ...unenv, ...functions, ...formatting, debug: functions.debuglog, TextDecoder, TextEncoder, types };
