//! A command's call as a message, and its way to a built-in object of the engine in this process.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use solid_engine::shard::{ObjectAddress, ObjectCall};
use solid_protocol::{Failure, IdFactory, Kind, Message, NamespaceId, ObjectKey, Payload, Port};

use crate::output::Problem;
use crate::server::Server;
use crate::table::printable;

/// js-api's `Operation.ApplyJson`.
const APPLY_JSON: u32 = 3;
pub const STOPPING: &str = "The server is stopping. Try again when it has stopped.";

/// `reply` gets a `Return` with the result as JSON, or a failure. A further port becomes a last argument: a stream.
pub fn message(class: &str, name: &str, method: &str, arguments: &Value, reply: Port) -> Message {
    Message {
        head: json!([class, name, method]).to_string(),
        body: Payload::Text(arguments.to_string()),
        ports: [reply].into_iter().collect(),
        ..Message::new(Kind::Call)
    }
}

pub fn outcome<Outcome: DeserializeOwned>(reply: Message) -> Result<Outcome, Problem> {
    if reply.kind == Kind::Return {
        return serde_json::from_slice(reply.body.as_bytes()).map_err(Problem::new);
    }
    Err(Problem::new(printable(&cause_of(reply))))
}

/// For a message that came in place of the expected one.
pub fn cause_of(reply: Message) -> String {
    let failure = Failure::from(reply);
    if failure == Failure::disconnected() {
        return "The server went away before it answered. The command may have taken effect.".into();
    }
    failure.description.strip_prefix("Error: ").unwrap_or(&failure.description).into()
}

pub fn deliver(server: &Server, call: Message) {
    match read_head(server, &call) {
        Ok((object, method)) => {
            let message = Message { code: APPLY_JSON, head: method, ..call };
            server.node.call_object(ObjectCall {
                object,
                resets_seen: server.node.stamp_stub(),
                depth: 0,
                from_object: false,
                message,
            });
        }
        Err(refusal) => call.ports.into_iter().take(1).for_each(|reply| reply.finish(refusal.clone())),
    }
}

fn read_head(server: &Server, call: &Message) -> Result<(ObjectAddress, String), Failure> {
    let unknown = || Failure::error("The server does not know this command. Use the same version for both.");
    if call.kind != Kind::Call || call.ports.is_empty() {
        return Err(unknown());
    }
    if server.host.is_stopping() {
        return Err(Failure::error(STOPPING));
    }
    let (class, name, method): (String, String, String) = serde_json::from_str(&call.head).map_err(|_| unknown())?;
    let namespace = server.shared.builtin_namespaces.iter().find(|it| it.class_name == class).ok_or_else(unknown)?;
    let id = IdFactory::new(&namespace.unique_key).id_from_name(name.as_bytes());
    Ok((ObjectAddress { key: ObjectKey::new(NamespaceId(namespace.id), id), name: Some(name.into()) }, method))
}
