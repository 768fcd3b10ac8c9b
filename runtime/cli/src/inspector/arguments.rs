//! The inspector's flags. They say `ui`, since `--inspector-port` is Wrangler's name for the JavaScript debugger's.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::Inspector;
use super::token::{self, Token};
use crate::listen::listen_for;
use crate::output::Problem;

const USUAL_PORTS: RangeInclusive<u16> = 8760..=8769;

#[derive(clap::Args)]
#[command(next_help_heading = "Inspector")]
pub struct InspectorArguments {
    /// The inspector's port, or 0 for any. `serve` has no inspector without it [default under `dev`: 8760]
    #[arg(long, value_name = "PORT")]
    ui_port: Option<u16>,
    /// The address that the inspector listens on [default: localhost]
    #[arg(long, value_name = "HOST")]
    ui_ip: Option<String>,
    /// Names by which browsers reach the inspector, besides localhost and IP addresses
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ui_host: Vec<String>,
    /// Read the inspector's token from this file, and not from SOLID_WORKERD_UI_TOKEN
    #[arg(long, value_name = "FILE")]
    ui_token_file: Option<PathBuf>,
    /// Have no inspector
    #[arg(long, conflicts_with_all = ["ui_port", "ui_ip", "ui_host", "ui_token_file"])]
    no_ui: bool,
}

impl InspectorArguments {
    pub fn listen_for_dev(self) -> Result<Option<Inspector>, Problem> {
        if self.no_ui {
            return Ok(None);
        }
        let token = Token::given(self.ui_token_file.as_deref())?;
        self.listen(token).map(Some)
    }

    pub fn listen_for_serve(self) -> Result<Option<Inspector>, Problem> {
        if self.ui_port.is_none() {
            if self.ui_ip.is_some() || self.ui_token_file.is_some() || !self.ui_host.is_empty() {
                return Err(Problem::new("`serve` has no inspector without --ui-port."));
            }
            return Ok(None);
        }
        let token = Token::given(self.ui_token_file.as_deref())?.ok_or_else(|| {
            Problem::new(format!(
                "The inspector needs a token. Make one with `openssl rand -hex 32`, and give it in {} or --ui-token-file.",
                token::VARIABLE
            ))
        })?;
        self.listen(Some(token)).map(Some)
    }

    fn listen(self, given_token: Option<Token>) -> Result<Inspector, Problem> {
        let listeners = listen_for("--ui-port", self.ui_ip.as_deref(), self.ui_port, USUAL_PORTS)?;
        let hosts = self.ui_host.into_iter().chain(self.ui_ip).chain(["localhost".into()]).collect();
        Ok(Inspector { listeners, hosts, given_token })
    }
}
