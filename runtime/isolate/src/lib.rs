//! Runs Workers code on V8.
