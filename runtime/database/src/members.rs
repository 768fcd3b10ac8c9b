//! The rows of `solid_nodes`: joining, listing and burying.

use std::time::Duration;

use solid_engine::store::{Member, NodeId, Standing, StoreError};
use solid_protocol::NamespaceId;

use crate::lane::{Lane, node_value};
use crate::link::{Link, Reader};
use crate::schema;
use crate::statement::Value::{Bytes, Int};
use crate::statement::{Statement, Value};

/// Each lost attempt is another node's success.
const MAX_JOIN_ATTEMPTS: u32 = 1000;

pub(crate) fn lease_value(lease: Duration) -> Value<'static> {
    Int(lease.as_micros() as i64)
}

/// The node's row comes last, so that whoever sees it also sees the fences to shut.
pub(crate) fn join(link: &mut Link, address: &str, lease: Duration) -> Result<NodeId, StoreError> {
    for _ in 0..MAX_JOIN_ATTEMPTS {
        let last_id = schema::read(link, schema::NODES)?.version;
        if link.run(Statement::CountNode, &[Int(last_id)])?.has_matched {
            let node = NodeId(last_id as u64 + 1);
            link.run(Statement::AddFences, &[node_value(node)])?;
            link.run(Statement::AddNode, &[node_value(node), Bytes(address.as_bytes()), lease_value(lease)])?;
            return Ok(node);
        }
    }
    Err(StoreError::Database("too many nodes are joining at once".into()))
}

pub(crate) fn offer(lane: &mut Lane, namespaces: &[NamespaceId]) -> Result<(), StoreError> {
    let bytes: Vec<u8> = namespaces.iter().flat_map(|namespace| namespace.0.to_be_bytes()).collect();
    lane.write(Statement::Offer, &[Bytes(&bytes), node_value(lane.node())]).map(drop)
}

pub(crate) fn list(reader: &mut impl Reader) -> Result<Vec<Member>, StoreError> {
    reader.read(Statement::Nodes, &[], |row| {
        let (id, address, offered): (_, _, Vec<u8>) = (NodeId(row.int()?), row.text()?, row.bytes()?);
        let namespaces = offered.as_chunks().0.iter().map(|id| NamespaceId(u32::from_be_bytes(*id))).collect();
        let standing = match (row.int()?, row.int::<i64>()?) {
            (0, 1..) => Standing::Live,
            (0, _) => Standing::Expired,
            (executor, _) => Standing::Buried { executor: NodeId(executor) },
        };
        let age = Duration::from_micros(row.int::<i64>()?.max(0) as u64);
        Ok(Member { id, address, namespaces, standing, age })
    })
}

pub(crate) fn standing_of(members: &[Member], node: NodeId) -> Option<Standing> {
    members.iter().find(|member| member.id == node).map(|member| member.standing)
}

/// What the list says of an executor can be relied on, since no burial is undone. The write checks all the rest again.
/// `take_over_from` hears of another executor that this node is about to replace.
pub(crate) fn bury(
    lane: &mut Lane,
    node: NodeId,
    known_stopped: bool,
    take_over_from: impl FnOnce(NodeId),
) -> Result<bool, StoreError> {
    let (members, this) = (list(&mut lane.link)?, lane.node());
    let is_unburied = |node| matches!(standing_of(&members, node), Some(Standing::Live | Standing::Expired));
    let former_executor = match standing_of(&members, node) {
        Some(Standing::Live) if known_stopped => NodeId(0),
        Some(Standing::Expired) => NodeId(0),
        Some(Standing::Buried { executor }) if executor == this || !is_unburied(executor) => executor,
        _ => return lane.check_fence().map(|()| false),
    };
    if ![NodeId(0), this].contains(&former_executor) {
        take_over_from(former_executor);
    }
    let [this, node, former] = [this, node, former_executor].map(node_value);
    lane.write(Statement::Bury, &[this, node, former, this, Int(known_stopped.into())])
}
