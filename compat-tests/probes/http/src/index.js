// Request, Response, Headers and fetch. http-old and http-new run the same probes under other flags.
import "./headers.js";
import "./request.js";
import "./response.js";
import "./body.js";
import "./fetch.js";

export { Peer, Relay } from "./peer.js";
export { worker as default } from "../../lib/probe.js";
