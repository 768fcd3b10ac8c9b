// Node's modules, as a recent compatibility date gives them.
import { worker } from "../../lib/probe.js";
import "./data.js";
import "./flow.js";
import "./system.js";
import "./tools.js";

export default worker;
