//! One debugger's connection, and what is changed in its messages on their way to and from V8.
//!
//! Each isolate numbers its one context 1. The client is given a number that it has not seen, or it would take new
//! scripts for old ones.

use std::collections::VecDeque;
use std::task::{Context, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use solid_engine::clock;
use solid_protocol::{Kind, Port, websocket};

use super::Moment;
use super::frames::{Frames, JS_API_PREFIX, V8_CONTEXT_ID};
use super::setup::{Setup, method};

/// The id of commands that the client did not send. Their responses go nowhere.
const OWN_CALL: i32 = i32::MIN;
const SKIP_SCRIPTS: &str = "Debugger.setBlackboxPatterns";
/// Further ones stay in the socket.
const MAX_WAITING_COMMANDS: usize = 1024;
const ROOM_CHECK_INTERVAL: Duration = Duration::from_millis(1);
const NORMAL_CLOSURE: u16 = 1000;

/// These may call JavaScript, so they never run in the middle of other JavaScript that is not paused.
const EVALUATING: &[&str] = &[
    "Debugger.evaluateOnCallFrame",
    "Runtime.awaitPromise",
    "Runtime.callFunctionOn",
    "Runtime.evaluate",
    "Runtime.getProperties",
    "Runtime.queryObjects",
    "Runtime.runScript",
];
/// These go ahead of commands that are waiting for the running JavaScript to end.
const URGENT: &[&str] = &["Debugger.pause", "Runtime.terminateExecution"];

pub struct Client {
    socket: Port,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Command>,
    has_left: bool,
    setup: Setup,
    /// The command under way, if its success changes the setup.
    unanswered: Option<Value>,
    /// The serial number of the isolate that it speaks to.
    isolate: Option<u64>,
    /// Counts the isolates that it has spoken to.
    context_id: u32,
    frames: Frames,
}

pub enum Command {
    Json(Value),
    /// Left for V8 to read or refuse.
    Other(String),
}

impl Command {
    pub fn own(mut command: Value) -> Self {
        command["id"] = OWN_CALL.into();
        Self::Json(command)
    }

    fn is_among(&self, methods: &[&str]) -> bool {
        matches!(self, Self::Json(command) if methods.contains(&method(command)))
    }
}

impl Client {
    pub fn new(socket: Port) -> Self {
        Self { socket, state: Mutex::default() }
    }

    pub fn hang_up(&self, code: u16, reason: &str) {
        self.state.lock().has_left = true;
        self.socket.send(websocket::close(code, reason.into()));
    }

    /// Reads what has arrived, and says whether the client is still there.
    pub fn receive(&self) -> bool {
        while self.state.lock().waiting.len() < MAX_WAITING_COMMANDS {
            let Some(message) = self.socket.try_receive() else { break };
            if message.kind != Kind::SocketText {
                self.hang_up(NORMAL_CLOSURE, "");
                break;
            }
            let text = String::from_utf8_lossy(message.body.as_bytes());
            let command = serde_json::from_str(&text).ok().filter(Value::is_object);
            let command = command.map_or_else(|| Command::Other(text.into()), Command::Json);
            self.state.lock().waiting.push_back(command);
        }
        !self.state.lock().has_left
    }

    pub fn next_command(&self, moment: Moment) -> Option<Command> {
        let waiting = &mut self.state.lock().waiting;
        let may_run_first = match moment {
            Moment::Still => true,
            Moment::Running => matches!(waiting.front()?, first @ Command::Json(_) if !first.is_among(EVALUATING)),
            Moment::Evaluating => false,
        };
        let place = if may_run_first { 0 } else { waiting.iter().position(|it| it.is_among(URGENT))? };
        waiting.remove(place)
    }

    pub fn speaks_to(&self, isolate: u64) -> bool {
        self.state.lock().isolate == Some(isolate)
    }

    /// Gives the commands that bring `isolate` up to date.
    pub fn move_to(&self, isolate: u64) -> Vec<Command> {
        let mut state = self.state.lock();
        state.isolate = Some(isolate);
        state.context_id += 1;
        state.frames = Frames::default();
        let commands = state.setup.commands();
        drop(state);
        if !commands.is_empty() {
            self.send(json!({ "method": "Runtime.executionContextsCleared", "params": {} }).to_string());
        }
        commands.into_iter().map(Command::own).collect()
    }

    /// The command that ends the current pause, if the client has not been told of that.
    pub fn take_way_on(&self) -> Option<Command> {
        self.state.lock().frames.way_on.take().map(|name| Command::own(json!({ "method": name })))
    }

    /// What has to follow `command`. V8 forgets which scripts to skip when its debugger is disabled.
    pub fn sequel(&self, command: &Command) -> Option<Command> {
        if !command.is_among(&["Debugger.enable"]) {
            return None;
        }
        let chosen = self.state.lock().setup.setting(SKIP_SCRIPTS).cloned();
        Some(Command::own(chosen.unwrap_or_else(|| json!({ "method": SKIP_SCRIPTS, "params": { "patterns": [] } }))))
    }

    /// The text to give V8, which must be done next.
    pub fn prepare(&self, command: Command) -> String {
        let mut command = match command {
            Command::Json(command) => command,
            Command::Other(text) => return text,
        };
        if command["id"] != OWN_CALL && Setup::is_changed_by(&command) {
            self.state.lock().unanswered = Some(command.clone());
        }
        for place in ["/params/contextId", "/params/executionContextId"] {
            replace(&mut command, place, V8_CONTEXT_ID);
        }
        if method(&command) == SKIP_SCRIPTS
            && let Some(Value::Array(patterns)) = command.pointer_mut("/params/patterns")
        {
            patterns.push(format!("^{JS_API_PREFIX}").into());
        }
        command.to_string()
    }

    pub fn respond(&self, call_id: i32, text: String) {
        if call_id == OWN_CALL {
            return;
        }
        let mut state = self.state.lock();
        if let Some(command) = state.unanswered.take_if(|command| command["id"] == call_id)
            && let Ok(response) = serde_json::from_str::<Value>(&text)
            && let Some(result) = response.get("result")
        {
            state.setup.note(command, result);
        }
        drop(state);
        self.send(text);
    }

    pub fn notify(&self, text: String) {
        // A heap snapshot is long, and has nothing to change.
        let is_of_heap = text.starts_with(r#"{"method":"HeapProfiler."#);
        let event = (!is_of_heap).then(|| serde_json::from_str::<Value>(&text).ok()).flatten();
        let Some(mut event) = event else { return self.send(text) };
        let mut state = self.state.lock();
        let name = method(&event).to_owned();
        if !state.frames.sift(&name, &mut event["params"]) {
            return;
        }
        // V8 has no clock of its own to stamp console messages with.
        replace(&mut event, "/params/timestamp", clock::now_ms());
        for place in ["/params/executionContextId", "/params/context/id"] {
            replace(&mut event, place, state.context_id);
        }
        drop(state);
        self.send(event.to_string());
    }

    /// Waits for a slow reader. The connection ends one that has stopped.
    fn send(&self, text: String) {
        while self.socket.poll_room(&mut Context::from_waker(Waker::noop())).is_pending() {
            if self.state.lock().has_left {
                return;
            }
            std::thread::sleep(ROOM_CHECK_INTERVAL);
        }
        self.socket.send(websocket::data(Kind::SocketText, text.into()));
    }
}

fn replace(message: &mut Value, pointer: &str, number: impl Into<Value>) {
    if let Some(value) = message.pointer_mut(pointer) {
        *value = number.into();
    }
}
