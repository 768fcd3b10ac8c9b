// Evaluated once, into the snapshot. Each capability installs itself when imported.
import "./core/failure.ts";
import "./core/route.ts";
import "./core/wakeups.ts";
import "./web/index.ts";
import "./serialization/index.ts";
import "./http/index.ts";
