//! The secret that opens the inspector. No error quotes it.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::output::Problem;

pub const VARIABLE: &str = "SOLID_WORKERD_UI_TOKEN";
const MIN_CHARS: usize = 32;
const MAX_CHARS: usize = 1024;
const KEPT_FILE: &str = "inspector-token";
const OWNER_ONLY: u32 = 0o600;

/// Its digest, so that comparing does not give away its length either.
pub struct Token([u8; 32]);

impl Token {
    pub fn given(file: Option<&Path>) -> Result<Option<Self>, Problem> {
        let (origin, text) = match (file, std::env::var_os(VARIABLE)) {
            (Some(file), _) => {
                let unread = |cause| Problem::new(format!("Cannot read {}: {cause}", file.display()));
                (file.display().to_string(), fs::read_to_string(file).map_err(unread)?)
            }
            (None, Some(text)) => (VARIABLE.to_owned(), text.to_string_lossy().into_owned()),
            (None, None) => return Ok(None),
        };
        Self::parse(text.trim_start_matches('\u{feff}').trim()).map(Some).ok_or_else(|| {
            Problem::new(format!(
                "The inspector's token in {origin} must be {MIN_CHARS} to {MAX_CHARS} ASCII characters, with no spaces. \
                 Make one with `openssl rand -hex 32`."
            ))
        })
    }

    /// `dev`'s own, and its text. It outlasts a restart, so that an open page carries on.
    pub fn kept_in(state_folder: &Path) -> (Self, String) {
        let path = state_folder.join(KEPT_FILE);
        let kept = fs::read_to_string(&path).unwrap_or_default();
        if let Some(token) = Self::parse(&kept) {
            return (token, kept);
        }
        let text = uuid::Uuid::new_v4().simple().to_string();
        let file = OpenOptions::new().write(true).create(true).truncate(true).mode(OWNER_ONLY).open(&path);
        if let Err(cause) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
            tracing::warn!("The inspector's address will change at the next start. {}: {cause}", path.display());
        }
        (Self(Sha256::digest(&text).into()), text)
    }

    fn parse(text: &str) -> Option<Self> {
        let is_fit = (MIN_CHARS..=MAX_CHARS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_fit.then(|| Self(Sha256::digest(text).into()))
    }

    pub fn matches(&self, offered: &str) -> bool {
        self.0[..].ct_eq(&Sha256::digest(offered)[..]).into()
    }
}
