//! Turns a Wrangler project folder into a manifest and its bundled modules.
//!
//! [`load`] reads the configuration and [`bundle`] builds the code, both as `wrangler dev` does. Neither writes
//! anything in the project. Both block, so call them off any async thread.

mod bundle;
mod bundle_file;
mod config;
mod diagnostics;
mod esbuild;
mod files;
mod link;
mod manifest;
mod source_mapper;

pub use bundle::{Bundle, BundleFailure, Module, ModuleKind, Watch, bundle};
pub use bundle_file::{read_bundle_file, write_bundle_file};
pub use config::{AssetSettings, HtmlHandling, NotFoundHandling, Places};
pub use config::{BuildSettings, LoadOptions, Outline, Project, SecretSources, load, load_all, load_outline};
pub use config::{TestWorker, load_for_tests};
pub use diagnostics::{Diagnostic, Diagnostics, Topic};
pub use files::{read_text, resolve};
pub use link::link;
pub use manifest::{
    Binding, BindingKind, Budget, Class, ClassChange, D1Migrations, DevSettings, Limits, Manifest, Measure, Migration,
    QueueConsumer, Triggers, Workflow,
};
pub use source_mapper::{SourceMapper, split_at_position};

/// In a project's [`Manifest::home`].
pub const DEFAULT_STATE_FOLDER: &str = ".solid-workerd";
