//! The flags of `wrangler dev` that set nothing here. One that cannot change what the Worker does is dropped, so that
//! a project's `npm run dev` line keeps working. Any other is refused by name.

use std::ffi::OsString;

use crate::output::Problem;

enum Harmless {
    Always,
    Only(&'static str),
    Never,
    /// A switch of our own too, which clap knows only in its plain form.
    Supported,
}
use Harmless::{Always, Never, Only, Supported};

/// Flags that are true or false.
const SWITCHES: &[(&str, Harmless)] = &[
    ("--experimental-new-config", Only("false")),
    ("--enable-containers", Always),
    ("--experimental-auto-create", Always),
    ("--experimental-provision", Always),
    ("--infer-origin-from-routes", Only("false")),
    ("--install-skills", Only("false")),
    ("--latest", Always),
    ("--live-reload", Only("false")),
    ("--local", Only("true")),
    ("--node-compat", Only("false")),
    ("--remote", Only("false")),
    ("--show-interactive-dev-session", Always),
    ("--test-scheduled", Supported),
    ("--tunnel", Only("false")),
    ("--types", Only("false")),
    ("--x-auto-create", Always),
    ("--x-provision", Always),
    ("-l", Only("true")),
    ("-r", Only("false")),
];

const OPTIONS: &[(&str, Harmless)] = &[
    ("--host", Never),
    ("--https-cert-path", Never),
    ("--https-key-path", Never),
    ("--inspector-ip", Always),
    ("--inspector-port", Always),
    ("--local-protocol", Only("http")),
    ("--local-upstream", Never),
    ("--profile", Always),
    ("--route", Never),
    ("--routes", Never),
    ("--site", Never),
    ("--site-exclude", Never),
    ("--site-include", Never),
    ("--tunnel-allowed-mail", Never),
    ("--tunnel-name", Never),
    ("--upstream-protocol", Only("http")),
];

/// `arguments` without the harmless flags. Wrangler reads `--x`, `--x=true`, `--x true` and `--no-x` as switches.
pub fn sift_wrangler_flags(arguments: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>, Problem> {
    let find = |table: &'static [(&str, Harmless)], name: &str| {
        table.iter().find(|(known, _)| *known == name).map(|(_, harmless)| harmless)
    };
    let arguments = Vec::from_iter(arguments);
    let is_inspecting = arguments
        .iter()
        .any(|it| matches!(it.to_string_lossy().split('=').next(), Some("--inspect" | "--inspect-brk")));
    let mut arguments = arguments.into_iter().peekable();
    let mut kept = Vec::new();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy();
        let (name, attached) = text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value.into())));
        let (harmless, value) = if is_inspecting && name.starts_with("--inspector-") {
            kept.push(argument);
            continue;
        } else if let Some(harmless) = find(OPTIONS, name) {
            (harmless, attached.or_else(|| arguments.next()).unwrap_or_default())
        } else if let Some(harmless) = find(SWITCHES, name) {
            let value = attached.or_else(|| arguments.next_if(|next| next == "true" || next == "false"));
            (harmless, value.unwrap_or("true".into()))
        } else if let Some(harmless) = name.strip_prefix("--no-").and_then(|rest| find(SWITCHES, &format!("--{rest}")))
        {
            (harmless, "false".into())
        } else {
            kept.push(argument);
            continue;
        };
        match harmless {
            Supported if value == "true" => kept.push(name.into()),
            Always | Supported => {}
            Only(allowed) if value == *allowed => {}
            Only(allowed) => {
                return Err(Problem::new(format!("Wrangler's {name} is not supported, except as {allowed}.")));
            }
            Never => return Err(Problem::new(format!("Wrangler's {name} is not supported."))),
        }
    }
    Ok(kept)
}
