//! What a project asks of the runtime, with the environment chosen and every default applied.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A validated Worker configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The `<worker>` of the `<worker>-<class>` key from which `wrangler dev` derives object ids.
    pub name: String,
    /// The Cloudflare account that it is deployed to.
    #[serde(skip)]
    pub account_id: Option<String>,
    #[serde(skip)]
    pub config_path: PathBuf,
    /// The folder of the configuration file.
    #[serde(skip)]
    pub root: PathBuf,
    /// The folder of the user's own configuration file, which differs from `root` if a build tool wrote another.
    #[serde(skip)]
    pub home: PathBuf,
    #[serde(default)]
    pub assets: Option<crate::AssetSettings>,
    /// `YYYY-MM-DD`.
    pub compatibility_date: String,
    pub compatibility_flags: Vec<String>,
    /// The properties of `env`. Names are unique.
    pub bindings: Vec<Binding>,
    /// The names in `secrets.required`.
    pub required_secrets: Vec<String>,
    /// Every live Durable Object class of this Worker, bound or not.
    pub classes: Vec<Class>,
    /// How the classes came to be, oldest first.
    pub class_history: Vec<Migration>,
    /// The classes that have a container on Cloudflare.
    #[serde(default)]
    pub container_classes: Vec<String>,
    #[serde(default)]
    pub triggers: Triggers,
    pub dev: DevSettings,
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<Budget>,
}

impl Manifest {
    pub(crate) fn has_flag(&self, flag: &str) -> bool {
        self.compatibility_flags.iter().any(|set| set == flag)
    }
}

/// What runs the Worker besides requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Triggers {
    pub crons: Vec<String>,
    pub queue_consumers: Vec<QueueConsumer>,
    pub workflows: Vec<Workflow>,
    /// Under `dev`, crons are fired by a request and not by the clock.
    #[serde(skip_deserializing)]
    pub development: bool,
    /// Whether `/__scheduled` is such a request.
    #[serde(skip_deserializing)]
    pub test_scheduled: bool,
}

/// How a queue's messages are given to the Worker's `queue` handler.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueConsumer {
    pub queue: String,
    pub max_batch_size: u32,
    pub max_batch_timeout_ms: u32,
    pub max_retries: u32,
    pub retry_delay_seconds: u32,
    pub max_concurrency: u32,
    pub dead_letter_queue: Option<String>,
}

/// A Workflow that the Worker defines, or binds from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workflow {
    pub name: String,
    pub class: String,
    /// The Worker that exports the class.
    pub worker: String,
    /// Whether `exports` declares it, which puts it in `ctx.exports`.
    pub exported: bool,
    pub step_limit: u32,
    /// How many instances may run at once.
    pub concurrency: Option<u32>,
    /// Cron expressions.
    pub schedules: Vec<String>,
    /// Milliseconds, or a duration such as "3 days".
    pub success_retention: Option<serde_json::Value>,
    pub error_retention: Option<serde_json::Value>,
}

/// One property of `env`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub name: String,
    pub kind: BindingKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum BindingKind {
    /// A string or JSON value. A `secret` one must not be printed.
    Var { value: serde_json::Value, secret: bool },
    /// The namespace of one of the [`Manifest::classes`] of `worker`, or with none of this Worker.
    DurableObject { class: String, worker: Option<String> },
    /// Bindings with the same `id` share their keys, whichever Worker has them.
    KvNamespace { id: String },
    /// This Worker's static assets.
    Assets,
    /// With no `worker` it is this one, and with no `entrypoint` the default export.
    Service { worker: Option<String>, entrypoint: Option<String>, props: Option<serde_json::Value> },
    /// `id` names the database's object, as in Wrangler's local state.
    D1 {
        id: String,
        name: Option<String>,
        #[serde(skip)]
        migrations: D1Migrations,
    },
    /// Bindings with the same `namespace` and period share their counts.
    RateLimit { namespace: String, limit: u32, period_seconds: u32 },
    /// Its data points go to the log.
    AnalyticsEngine { dataset: String },
    /// Empty until a server loads the Worker.
    VersionMetadata { id: String, timestamp: String },
    /// `bucket` names it as Wrangler's local state does.
    R2 { bucket: String },
    /// Sends to a queue. `delay_seconds` is for the messages that name no delay.
    Queue { queue: String, delay_seconds: u32 },
    /// One of the [`Triggers::workflows`], by its name.
    Workflow { workflow: String },
    /// The value of one of the Worker's data or WebAssembly modules. Only tests have these.
    Module { module: String },
    /// A binding that the runtime lacks. `kind` is its name for people, such as "Workers AI".
    Unsupported { kind: String },
}

/// A D1 database's `migrations_dir`, `migrations_pattern` and `migrations_table`, as they are written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct D1Migrations {
    pub folder: Option<String>,
    pub pattern: Option<String>,
    pub table: Option<String>,
}

/// A Durable Object class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    /// Whether its objects have `storage.sql` and `storage.kv`.
    pub sqlite: bool,
}

/// One entry of `migrations`, or the whole of `exports`, which has no tag.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Migration {
    pub tag: Option<String>,
    /// In the order in which they apply.
    pub changes: Vec<ClassChange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClassChange {
    New {
        class: String,
        sqlite: bool,
    },
    Renamed {
        from: String,
        to: String,
    },
    Deleted {
        class: String,
    },
    /// The class `from` of the Worker `from_script` became this Worker's class `to`.
    TransferredIn {
        from_script: String,
        from: String,
        to: String,
    },
    /// The class moved to the Worker `to_script`.
    TransferredOut {
        class: String,
        to_script: String,
    },
}

/// Where the configuration asks the development server to listen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DevSettings {
    /// An address or a host name, such as `localhost`.
    pub ip: Option<String>,
    pub port: Option<u16>,
    #[serde(skip)]
    pub inspector_ip: Option<String>,
    #[serde(skip)]
    pub inspector_port: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub cpu_ms: Option<u64>,
}

/// What each object may use in a period before it is paused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    /// `None` for every class that has no budget of its own for the measure.
    pub class: Option<String>,
    pub measure: Measure,
    pub limit: u64,
    /// As it was written.
    pub period: String,
    pub period_s: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Calls,
    Alarms,
    CpuMs,
    RowsRead,
    RowsWritten,
}
