//! Runs one build in the embedded esbuild, with one plugin, over the protocol that its JavaScript API uses.
//!
//! esbuild writes no file, and its process ends with the build.

mod executable;
mod packet;

use std::{
    collections::HashMap,
    io::{self, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde::Deserialize;
use serde_json::json;

use self::packet::Packet;

const BUILD_REQUEST_ID: u32 = 0;
const BUILD_KEY: u32 = 0;
const PLUGIN_NAME: &str = "wrangler-compat";
const GENERATED_NAMESPACE: &str = "generated";

/// One `import` or `require`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    #[serde(rename = "path")]
    pub specifier: String,
    pub importer: PathBuf,
    pub resolve_dir: PathBuf,
    pub kind: String,
}

pub enum Resolution {
    /// Left to esbuild.
    Default,
    /// Stays an import, of this specifier.
    External(String),
    File(PathBuf),
    /// The module of this name that [`Plugin::generate`] writes.
    Generated(String),
    /// Has esbuild look for a file, and goes on in [`Plugin::looked_up`].
    LookUp {
        specifier: String,
        folder: PathBuf,
    },
    Error(String),
}

pub trait Plugin {
    /// A regular expression for the specifiers that [`Plugin::resolve`] should see.
    fn filter(&self) -> String;
    fn resolve(&mut self, import: &Import) -> Resolution;
    fn looked_up(&mut self, import: &Import, file: Option<PathBuf>) -> Resolution;
    fn generate(&self, name: &str) -> String;
    /// Told of each source file, even if the build then fails.
    fn reading(&mut self, file: PathBuf);
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Output {
    pub errors: Vec<Message>,
    pub warnings: Vec<Message>,
    pub output_files: Vec<OutputFile>,
    /// As JSON.
    pub metafile: String,
}

#[derive(Deserialize)]
pub struct OutputFile {
    pub path: PathBuf,
    pub contents: String,
}

#[derive(Deserialize)]
pub struct Message {
    pub text: String,
    pub location: Option<Location>,
    #[serde(default)]
    pub notes: Vec<Message>,
}

#[derive(Deserialize)]
pub struct Location {
    /// Relative to the build's folder.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// In bytes, from 0.
    pub column: usize,
    pub length: usize,
}

/// Builds `entry` with esbuild's command-line `flags`. Mistakes in the code are in the [`Output`].
pub fn build(folder: &Path, entry: &Path, flags: &[String], plugin: &mut impl Plugin) -> io::Result<Output> {
    let mut service = Service(
        Command::new(executable::path()?)
            .arg(concat!("--service=", env!("ESBUILD_VERSION")))
            // The process lives for one build, so collecting garbage early only costs time.
            .envs([("GOGC", "off"), ("GOMEMLIMIT", "512MiB")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?,
    );
    let (mut requests, replies) = service.0.stdin.take().zip(service.0.stdout.take()).expect("both are piped");
    let mut replies = BufReader::new(replies);
    let _version = packet::read_frame(&mut replies)?;

    let hooks = json!({
        "name": PLUGIN_NAME,
        "onStart": false,
        "onEnd": false,
        "onResolve": [{ "id": 0, "filter": plugin.filter(), "namespace": "" }],
        "onLoad": [{ "id": 1, "filter": ".", "namespace": "" }],
    });
    let value = json!({
        "command": "build",
        "key": BUILD_KEY,
        "entries": [["", entry.to_string_lossy()]],
        "flags": flags,
        "write": false,
        "stdinContents": null,
        "stdinResolveDir": null,
        "absWorkingDir": folder.to_string_lossy(),
        "nodePaths": [],
        "context": false,
        "plugins": [hooks],
    });
    requests.write_all(&Packet { id: BUILD_REQUEST_ID, is_request: true, value }.encode())?;

    let mut conversation = Conversation { plugin, look_ups: HashMap::new() };
    loop {
        let packet = Packet::read(&mut replies)?;
        if packet.is_request || packet.id != BUILD_REQUEST_ID {
            requests.write_all(&conversation.answer(packet)?.encode())?;
        } else if let Some(cause) = packet.value["error"].as_str() {
            let error = Message { text: cause.to_owned(), location: None, notes: Vec::new() };
            return Ok(Output { errors: vec![error], ..Output::default() });
        } else {
            return Ok(serde_json::from_value(packet.value)?);
        }
    }
}

struct Service(Child);

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

struct Conversation<'a, P> {
    plugin: &'a mut P,
    /// The imports that wait for a look-up, by the id of esbuild's request. The look-up's own id is one higher.
    look_ups: HashMap<u32, Import>,
}

impl<P: Plugin> Conversation<'_, P> {
    fn answer(&mut self, Packet { id, is_request, value }: Packet) -> io::Result<Packet> {
        if !is_request {
            let import = self.look_ups.remove(&(id - 1)).ok_or(io::Error::other("a reply to no request"))?;
            let file = value["path"].as_str().map(PathBuf::from).filter(|path| path.is_absolute());
            let resolution = self.plugin.looked_up(&import, file);
            return Ok(self.answer_import(id - 1, import, resolution));
        }
        let path = value["path"].as_str().unwrap_or_default();
        let value = match value["command"].as_str() {
            Some("on-start") => json!({ "errors": [], "warnings": [] }),
            // Our own look-ups come back through the hook, marked by their plugin data.
            Some("on-resolve") if value["pluginData"].is_null() => {
                let import = Import::deserialize(value)?;
                let resolution = self.plugin.resolve(&import);
                return Ok(self.answer_import(id, import, resolution));
            }
            Some("on-load") if value["namespace"] == GENERATED_NAMESPACE => {
                json!({ "id": 1, "contents": self.plugin.generate(path), "loader": "js" })
            }
            Some("on-load") if value["namespace"] == "file" => {
                self.plugin.reading(path.into());
                json!({})
            }
            _ => json!({}),
        };
        Ok(Packet { id, is_request: false, value })
    }

    fn answer_import(&mut self, id: u32, import: Import, resolution: Resolution) -> Packet {
        let value = match resolution {
            Resolution::Default => json!({}),
            Resolution::External(path) => json!({ "id": 0, "path": path, "external": true }),
            Resolution::File(path) => json!({ "id": 0, "path": path.to_string_lossy() }),
            Resolution::Generated(name) => json!({ "id": 0, "path": name, "namespace": GENERATED_NAMESPACE }),
            Resolution::Error(text) => {
                let error =
                    json!({ "id": "", "pluginName": "", "text": text, "location": null, "notes": [], "detail": -1 });
                json!({ "id": 0, "errors": [error] })
            }
            Resolution::LookUp { specifier, folder } => {
                let value = json!({
                    "command": "resolve",
                    "key": BUILD_KEY,
                    "pluginName": PLUGIN_NAME,
                    "pluginData": 1,
                    "path": specifier,
                    "kind": import.kind,
                    "importer": import.importer.to_string_lossy(),
                    "resolveDir": folder.to_string_lossy(),
                });
                self.look_ups.insert(id, import);
                return Packet { id: id + 1, is_request: true, value };
            }
        };
        Packet { id, is_request: false, value }
    }
}
