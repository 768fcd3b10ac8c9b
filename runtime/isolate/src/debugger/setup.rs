//! What a client has set up in one isolate, as the commands that set it up in another.

use serde_json::Value;

/// Each replaces the last of its name, as does the `enable` of any domain.
const SETTINGS: &[&str] = &[
    "Debugger.setAsyncCallStackDepth",
    "Debugger.setBlackboxPatterns",
    "Debugger.setBreakpointsActive",
    "Debugger.setPauseOnExceptions",
    "Debugger.setSkipAllPauses",
    "Profiler.setSamplingInterval",
    "Runtime.setAsyncCallStackDepth",
    "Runtime.setCustomObjectFormatterEnabled",
    "Runtime.setMaxCallStackSizeToCapture",
];
/// The kinds that are not tied to one isolate's scripts. V8 derives their ids from their parameters.
const BREAKPOINTS: &[&str] = &["Debugger.setBreakpointByUrl", "Debugger.setInstrumentationBreakpoint"];

#[derive(Default)]
pub struct Setup {
    /// In order, each under its method or its breakpoint's id.
    commands: Vec<(String, Value)>,
}

pub fn method(message: &Value) -> &str {
    message["method"].as_str().unwrap_or_default()
}

impl Setup {
    pub fn is_changed_by(command: &Value) -> bool {
        let name = method(command);
        let endings = [".enable", ".disable", ".removeBreakpoint"];
        SETTINGS.contains(&name) || BREAKPOINTS.contains(&name) || endings.iter().any(|it| name.ends_with(it))
    }

    /// For a command that [changes it](Self::is_changed_by), and has succeeded with `result`.
    pub fn note(&mut self, command: Value, result: &Value) {
        let name = method(&command);
        if let Some(domain) = name.strip_suffix("disable") {
            self.commands.retain(|(_, earlier)| !method(earlier).starts_with(domain));
        } else if name == "Debugger.removeBreakpoint" {
            self.commands.retain(|(key, _)| command["params"]["breakpointId"] != *key);
        } else {
            let key = result["breakpointId"].as_str().unwrap_or(name).to_owned();
            match self.commands.iter_mut().find(|(earlier, _)| *earlier == key) {
                Some((_, earlier)) => *earlier = command,
                None => self.commands.push((key, command)),
            }
        }
    }

    pub fn setting(&self, name: &str) -> Option<&Value> {
        self.commands.iter().find(|(key, _)| key == name).map(|(_, command)| command)
    }

    pub fn commands(&self) -> Vec<Value> {
        self.commands.iter().map(|(_, command)| command.clone()).collect()
    }
}
