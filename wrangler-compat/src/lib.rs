//! Turns a Wrangler project folder into a manifest and its bundled modules.
