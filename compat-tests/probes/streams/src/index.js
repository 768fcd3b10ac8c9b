// Streams, where workerd follows the standard and where it does not.
import { worker } from "../../lib/probe.js";
import "./bytes.js";
import "./readable.js";
import "./transforms.js";
import "./writable.js";

export default worker;
