// The web platform's smaller APIs, with their errors.
import { worker } from "../../lib/probe.js";
import "./data.js";
import "./events.js";
import "./scope.js";
import "./urls.js";

export default worker;
