//! Calls the Worker in `migration-worker/`. Its secret goes only over HTTPS or loopback, and follows no redirect.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use reqwest::blocking::Client;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use solid_protocol::ObjectId;
use url::Url;

use crate::remote::{describe, is_plain_loopback, may_carry_secret, variable};
use crate::rows::{Digits, Name, Origin};
use crate::{IdsError, Result};

pub const URL_VARIABLE: &str = "SOLID_WORKERD_MIGRATION_URL";
pub const SECRET_VARIABLE: &str = "SOLID_WORKERD_MIGRATION_SECRET";

/// The most that the Worker takes, of names and of ids.
pub const NAMES_PER_CALL: usize = 1000;
/// Several times the largest page of an export.
const MAX_REPLY_BYTES: u64 = 256 << 20;
const COMMAND_PATIENCE: Duration = Duration::from_secs(60);
const RETRY_PAUSES_MS: [u64; 4] = [100, 400, 1600, 6400];

pub struct MigrationWorker {
    client: Client,
    url: Url,
}

#[derive(Deserialize)]
pub(crate) struct Answers {
    pub names: Vec<Digits>,
    /// The jurisdiction of each, or `None` if it is not the class's.
    pub ids: Vec<Option<String>>,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

impl MigrationWorker {
    /// `None` if no URL is set. Not for a task of a tokio runtime, and nor are the other methods.
    pub fn from_env() -> Result<Option<Self>> {
        let Some(url) = variable(URL_VARIABLE) else { return Ok(None) };
        let missing = || IdsError::Refused(format!("{URL_VARIABLE} is set, but {SECRET_VARIABLE} is not."));
        Self::new(&url, &variable(SECRET_VARIABLE).ok_or_else(missing)?).map(Some)
    }

    pub(crate) fn new(url: &str, secret: &str) -> Result<Self> {
        let url = Url::parse(url).map_err(|cause| IdsError::Refused(format!("{URL_VARIABLE} is no URL: {cause}.")))?;
        if !may_carry_secret(&url) {
            return Err(IdsError::Refused(format!(
                "{URL_VARIABLE} must start with https://, since it is sent a secret."
            )));
        }
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(IdsError::Refused(format!("{URL_VARIABLE} must have no user, password or query.")));
        }
        let mut authorization = (HeaderValue::try_from(format!("Bearer {secret}")).ok().filter(|_| secret.is_ascii()))
            .ok_or_else(|| IdsError::Refused(format!("{SECRET_VARIABLE} must be printable ASCII.")))?;
        authorization.set_sensitive(true);
        let builder = Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, authorization)]))
            .user_agent("solid-workerd")
            .redirect(Policy::none());
        // A proxy would see plain HTTP, which needs no certificates either.
        let builder = if is_plain_loopback(&url) { builder.no_proxy().tls_certs_only([]) } else { builder };
        Ok(Self { client: builder.build().map_err(|cause| failed(&cause))?, url })
    }

    /// The jurisdiction of each id, or `None` if it is not one of the class's.
    pub fn jurisdictions(&self, origin: &Origin, ids: &[ObjectId]) -> Result<Vec<Option<String>>> {
        let mut jurisdictions = Vec::new();
        for ids in ids.chunks(NAMES_PER_CALL) {
            jurisdictions.extend(retrying(|| self.ask(origin, &[], ids, COMMAND_PATIENCE))?.ids);
        }
        Ok(jurisdictions)
    }

    /// The id of each name. `witness` is the id of an imported object, which shows that the class is the right one.
    pub fn resolve(&self, origin: &Origin, names: &[Name], witness: Option<ObjectId>) -> Result<Vec<ObjectId>> {
        let mut ids = Vec::new();
        for names in names.chunks(NAMES_PER_CALL) {
            ids.extend(retrying(|| self.ask_with_witness(origin, names, &[], witness, COMMAND_PATIENCE))?.names);
        }
        Ok(ids.into_iter().map(|id| id.0).collect())
    }

    /// Another account's or environment's class would answer too, with ids that lead to no imported object.
    pub(crate) fn ask_with_witness(
        &self,
        origin: &Origin,
        names: &[Name],
        ids: &[ObjectId],
        witness: Option<ObjectId>,
        patience: Duration,
    ) -> Result<Answers> {
        let answers = self.ask(origin, names, &[ids, witness.as_slice()].concat(), patience)?;
        match witness {
            Some(witness) if answers.ids.last() == Some(&None) => Err(IdsError::WorkerRefused(format!(
                "its class {} did not make the imported object {witness}. Bind it to the Worker that was imported.",
                origin.class
            ))),
            _ => Ok(answers),
        }
    }

    fn ask(&self, origin: &Origin, names: &[Name], ids: &[ObjectId], patience: Duration) -> Result<Answers> {
        let digits: Vec<_> = ids.iter().copied().map(Digits).collect();
        let question = json!({ "worker": origin.worker, "class": origin.class, "names": names, "ids": digits });
        let answers: Answers = self.post("ids", &question, patience)?;
        let is_whole = answers.names.len() == names.len() && answers.ids.len() == ids.len();
        is_whole.then_some(answers).ok_or_else(|| IdsError::WorkerFailed("it gave the wrong number of answers".into()))
    }

    pub(crate) fn call<T: DeserializeOwned>(&self, path: &str, question: &Value) -> Result<T> {
        retrying(|| self.post(path, question, COMMAND_PATIENCE))
    }

    fn post<T: DeserializeOwned>(&self, path: &str, question: &Value, patience: Duration) -> Result<T> {
        let url = format!("{}/{path}", self.url.as_str().trim_end_matches('/'));
        let response = self.client.post(url).json(question).timeout(patience).send().map_err(|it| failed(&it))?;
        let (status, mut body) = (response.status(), Vec::new());
        response.take(MAX_REPLY_BYTES).read_to_end(&mut body).map_err(|it| failed(&it))?;
        if status == 200 {
            let unreadable = |cause| IdsError::WorkerFailed(format!("its reply is cut short or not its own: {cause}"));
            return serde_json::from_slice(&body).map_err(unreadable);
        }
        let refusal = serde_json::from_slice(&body).ok().map(|Refusal { error }| error.replace(char::is_control, " "));
        let other = || format!("{} answered {status}", self.url);
        Err(match (status.as_u16(), refusal) {
            (422, Some(reason)) => IdsError::Export(reason),
            (501 | 503, Some(reason)) => IdsError::WorkerRefused(reason),
            (408 | 429 | 500.., reason) => IdsError::WorkerFailed(reason.unwrap_or_else(other)),
            (_, reason) => IdsError::WorkerRefused(reason.unwrap_or_else(other)),
        })
    }
}

fn retrying<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for pause_ms in RETRY_PAUSES_MS {
        match attempt() {
            Err(IdsError::WorkerFailed(_)) => std::thread::sleep(Duration::from_millis(pause_ms)),
            outcome => return outcome,
        }
    }
    attempt()
}

fn failed(error: &dyn Error) -> IdsError {
    IdsError::WorkerFailed(describe(error))
}
