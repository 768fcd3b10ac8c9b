//! The page's calls (inspector/src/wire.ts). Each is passed on to what the commands use too.

use std::sync::{Arc, Weak};

use http::StatusCode;
use serde_json::{Map, Value, json};
use solid_engine::store::SharedStore;
use solid_protocol::Port;
use solid_server::plain::{self, Response};

use super::Refused;
use crate::control::calls;
use crate::operator::{self, Refusal, RefusalKind};
use crate::output::Problem;
use crate::server::Server;
use crate::{dead_letters, nodes};

type Parameters = Map<String, Value>;

pub struct Calls {
    /// The listener outlives it.
    pub server: Weak<Server>,
    pub store: Option<Arc<dyn SharedStore>>,
}

impl Calls {
    pub async fn answer(&self, name: &str, mut parameters: Parameters) -> Result<Response, Refused> {
        let server = self.server.upgrade().filter(|server| !server.host.is_stopping());
        let server = server.ok_or_else(|| Refused::new(StatusCode::SERVICE_UNAVAILABLE, "The server is stopping."))?;
        let letters = (dead_letters::CLASS, dead_letters::OBJECT);
        let ids = parameters.get("ids").cloned().unwrap_or(json!([]));
        let result = match name {
            "about" => json!({
                "version": env!("CARGO_PKG_VERSION"),
                "isCluster": self.store.is_some(),
                "outline": *server.outline.read(),
            }),
            "nodes" => match self.store.clone() {
                Some(store) => json!(blocking(move || nodes::list(&*store)).await?),
                None => json!([]),
            },
            "dead-letters" => call_builtin(&server, letters, "page", parameters.into()).await?,
            "retry-dead-letters" => call_builtin(&server, letters, "retry", ids).await?,
            "drop-dead-letters" => call_builtin(&server, letters, "drop", ids).await?,
            "queue" => call_queue(&server, "describe", parameters).await?,
            "queue-messages" => call_queue(&server, "peek", parameters).await?,
            "retry-queue" => call_queue(&server, "sendBack", parameters).await?,
            "download" => {
                let file = blocking(move || operator::download(&server, parameters.into())).await?;
                return Ok(plain::reply_with_file("application/vnd.sqlite3", file.size_bytes, file));
            }
            _ => {
                parameters.insert("op".into(), name.into());
                blocking(move || operator::operate(&server, parameters.into())).await?
            }
        };
        Ok(plain::reply(StatusCode::OK, "application/json", result.to_string()))
    }
}

impl From<Refusal> for Refused {
    fn from(Refusal { kind, message }: Refusal) -> Self {
        let status = match kind {
            RefusalKind::Invalid => StatusCode::BAD_REQUEST,
            RefusalKind::NotFound => StatusCode::NOT_FOUND,
            RefusalKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, message)
    }
}

async fn blocking<Outcome: Send + 'static>(work: impl FnOnce() -> Outcome + Send + 'static) -> Outcome {
    tokio::task::spawn_blocking(work).await.expect("a panic ends the process")
}

/// A call makes the queue's object, so only declared names get one.
async fn call_queue(server: &Server, method: &str, parameters: Parameters) -> Result<Value, Refused> {
    let name = parameters.get("queue").and_then(Value::as_str).unwrap_or_default().to_owned();
    if !server.outline.read().queues.contains(&name) {
        return Err(Refused::new(StatusCode::NOT_FOUND, format!("No Worker here has a queue named \"{name}\".")));
    }
    Ok(call_builtin(server, ("Queue", &name), method, parameters.into()).await?)
}

async fn call_builtin(
    server: &Server,
    (class, name): (&str, &str),
    method: &str,
    argument: Value,
) -> Result<Value, Problem> {
    let (reply, far_end) = Port::pair();
    calls::deliver(server, calls::message(class, name, method, &json!([argument]), far_end));
    calls::outcome(reply.receive().await)
}
