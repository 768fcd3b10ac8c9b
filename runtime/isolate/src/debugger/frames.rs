//! Hides js-api from a client, as if it were native code: its scripts, its frames, and pauses inside it.
//!
//! V8 can be told to skip only scripts that were compiled while its inspector was there, which the snapshot's were not.
//! So a pause in one of those is stepped on from here, until it reaches the Worker's code. V8 loses a step at a `return`
//! inside `try` with `finally`, which is why js-api returns after such a block.

use std::collections::HashSet;

use serde_json::Value;

pub const JS_API_PREFIX: &str = "ext:";
pub const V8_CONTEXT_ID: u32 = 1;
/// Enough to reach a callback such as that of `transactionSync`. After these, js-api is stepped out of.
const MAX_STEPS_IN_CALL: u32 = 200;
/// Enough to get from one handler to the next. After these, it runs freely.
const MAX_STEPS_BETWEEN_HANDLERS: u32 = 10_000;

#[derive(Default)]
pub struct Frames {
    shown_scripts: HashSet<String>,
    /// Since the last pause that was shown.
    hidden_steps: u32,
    /// Why the first of them paused.
    reason: Option<Value>,
    is_pause_hidden: bool,
    /// The command that ends a hidden pause.
    pub way_on: Option<&'static str>,
}

impl Frames {
    /// Takes js-api out of an event, and says whether anything is left to send.
    pub fn sift(&mut self, method: &str, details: &mut Value) -> bool {
        let is_shown = match method {
            "Debugger.scriptParsed" | "Debugger.scriptFailedToParse" => self.sift_script(details),
            "Debugger.paused" => self.sift_pause(details),
            "Debugger.resumed" => !std::mem::take(&mut self.is_pause_hidden),
            _ => true,
        };
        if is_shown {
            self.remove_frames(details);
        }
        is_shown
    }

    fn sift_script(&mut self, script: &Value) -> bool {
        let is_shown = script["executionContextId"] == V8_CONTEXT_ID && !has_js_api_url(script);
        self.shown_scripts.extend(script["scriptId"].as_str().filter(|_| is_shown).map(str::to_owned));
        is_shown
    }

    fn sift_pause(&mut self, pause: &mut Value) -> bool {
        let frames = pause["callFrames"].as_array().map_or(&[][..], Vec::as_slice);
        let depth = frames.iter().position(|frame| self.is_shown(frame));
        self.way_on = match (pause["reason"].as_str(), depth) {
            // What js-api throws is shown at the call.
            (_, Some(0)) | (Some("instrumentation"), _) | (Some("exception" | "promiseRejection"), Some(_)) => None,
            (Some("exception" | "promiseRejection"), None) => Some("Debugger.resume"),
            (_, Some(_)) if self.hidden_steps >= MAX_STEPS_IN_CALL => Some("Debugger.stepOut"),
            (_, None) if self.hidden_steps >= MAX_STEPS_BETWEEN_HANDLERS => Some("Debugger.resume"),
            _ => Some("Debugger.stepInto"),
        };
        self.is_pause_hidden = self.way_on.is_some();
        if matches!(self.way_on, None | Some("Debugger.resume")) {
            self.hidden_steps = 0;
            if let Some(reason) = self.reason.take().filter(|_| pause["reason"] == "step") {
                pause["reason"] = reason;
            }
        } else {
            self.hidden_steps += 1;
            self.reason.get_or_insert_with(|| pause["reason"].clone());
        }
        !self.is_pause_hidden
    }

    /// A paused frame has a location. Those of a stack trace have a URL.
    fn is_shown(&self, frame: &Value) -> bool {
        match frame["location"]["scriptId"].as_str() {
            Some(script) => self.shown_scripts.contains(script),
            None => !has_js_api_url(frame),
        }
    }

    fn remove_frames(&self, value: &mut Value) {
        let Value::Object(fields) = value else { return };
        if let Some(Value::Array(frames)) = fields.get_mut("callFrames") {
            frames.retain(|frame| self.is_shown(frame));
        }
        fields.values_mut().for_each(|field| self.remove_frames(field));
    }
}

fn has_js_api_url(value: &Value) -> bool {
    value["url"].as_str().is_some_and(|url| url.starts_with(JS_API_PREFIX))
}
