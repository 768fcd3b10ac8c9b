//! What nodes say to each other on a link, which the caller's node opens to the owner's. Integers are little-endian.

use bytes::{Buf, BufMut};
use rustc_hash::FxHashMap;
use solid_engine::shard::{ObjectAddress, ObjectCall};
use solid_protocol::{Message, NamespaceId, ObjectId, ObjectKey, Partition};
use solid_telemetry::{Hop, SpanContext, now_ns, tracer};

const CALL: u8 = 0;
const SERVING: u8 = 1;
const HEARD: u8 = 2;
/// A trace's id and a span's, then a [`CALL`] note.
const TRACED: u8 = 32;

/// Among what an owner serves, it says that the owner reads [`TRACED`] notes. No class has this number, so to a release
/// that knows no such notes it is a partition that nobody calls.
pub const TAKES_TRACES: Partition = Partition { namespace: NamespaceId(u32::MAX), first_byte: 0 };

/// Whose calls a node takes for a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callers {
    All,
    /// It is about to move. Objects that are finishing may still need each other.
    Objects,
}

pub type Serving = FxHashMap<Partition, Callers>;

pub enum Note {
    /// To the owner.
    Call(ObjectCall),
    /// From the owner: all that it takes calls for from now on, under a rising number.
    Serving(u64, Serving),
    /// To the owner: no later call goes against that announcement.
    Heard(u64),
}

/// The span that made the call, if it is traced and its owner can be told so.
pub fn trace_of(call: &ObjectCall, owner_takes_traces: impl FnOnce() -> bool) -> Option<SpanContext> {
    tracer()?;
    let Hop { parent, .. } = call.message.ports.first()?.label()?;
    owner_takes_traces().then_some(parent)
}

/// The note that goes with the call's message.
pub fn call(
    ObjectCall { object: ObjectAddress { key, name }, resets_seen, depth, from_object, .. }: &ObjectCall,
    parent: Option<SpanContext>,
) -> Vec<u8> {
    let mut note = Vec::with_capacity(64 + name.as_deref().map_or(0, str::len));
    if let Some(SpanContext { trace_id, span_id }) = parent {
        note.put_u8(TRACED);
        note.put_u128_le(trace_id);
        note.put_u64_le(span_id);
    }
    note.put_u8(CALL);
    note.put_u32_le(key.namespace.0);
    note.put_slice(&key.id.0);
    note.put_u32_le(key.facet);
    note.put_u64_le(*resets_seen);
    note.put_u16_le(*depth);
    note.put_u8((*from_object).into());
    note.put_u8(name.is_some().into());
    note.put_slice(name.as_deref().unwrap_or_default().as_bytes());
    note
}

pub fn serving(number: u64, partitions: impl Iterator<Item = (Partition, Callers)>) -> Vec<u8> {
    let mut note = vec![SERVING];
    note.put_u64_le(number);
    for (partition, callers) in partitions {
        note.put_u32_le(partition.namespace.0);
        note.put_slice(&[partition.first_byte, (callers == Callers::All).into()]);
    }
    note
}

pub fn heard(number: u64) -> Vec<u8> {
    [&[HEARD][..], &number.to_le_bytes()].concat()
}

/// `None` if it is malformed.
pub fn read(mut note: &[u8], message: Option<Message>) -> Option<Note> {
    match note.try_get_u8().ok()? {
        CALL => {
            let (namespace, mut id) = (NamespaceId(note.try_get_u32_le().ok()?), [0; 32]);
            note.try_copy_to_slice(&mut id).ok()?;
            let key = ObjectKey { namespace, id: ObjectId(id), facet: note.try_get_u32_le().ok()? };
            let (resets_seen, depth) = (note.try_get_u64_le().ok()?, note.try_get_u16_le().ok()?);
            let (from_object, has_name) = (note.try_get_u8().ok()? != 0, note.try_get_u8().ok()? != 0);
            let name = if has_name { Some(str::from_utf8(note).ok()?.into()) } else { None };
            let object = ObjectAddress { key, name };
            Some(Note::Call(ObjectCall { object, resets_seen, depth, from_object, message: message? }))
        }
        TRACED => {
            let parent = SpanContext { trace_id: note.try_get_u128_le().ok()?, span_id: note.try_get_u64_le().ok()? };
            message.as_ref()?.ports.first()?.set_label(Hop { parent, sent_ns: now_ns() });
            if note.first() == Some(&CALL) { read(note, message) } else { None }
        }
        SERVING => {
            let number = note.try_get_u64_le().ok()?;
            let (entries, []) = note.as_chunks() else { return None };
            let entry = |&[a, b, c, d, first_byte, all]: &[u8; 6]| {
                let namespace = NamespaceId(u32::from_le_bytes([a, b, c, d]));
                (Partition { namespace, first_byte }, if all != 0 { Callers::All } else { Callers::Objects })
            };
            Some(Note::Serving(number, entries.iter().map(entry).collect()))
        }
        HEARD => Some(Note::Heard(note.try_get_u64_le().ok()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use solid_protocol::Kind;

    use super::*;

    #[test]
    fn notes_come_back_as_they_were_and_cut_ones_never_panic() {
        let mut random = fastrand::Rng::with_seed(11);
        let message = || Message::new(Kind::Call);
        for _ in 0..200 {
            let id = ObjectId(std::array::from_fn(|_| random.u8(..)));
            let key = ObjectKey { namespace: NamespaceId(random.u32(..)), id, facet: random.u32(..) };
            let name = random.bool().then(|| (0..random.u8(..4)).map(|_| random.char(..)).collect::<String>().into());
            let (resets_seen, depth, from_object) = (random.u64(..), random.u16(..), random.bool());
            let sent =
                ObjectCall { object: ObjectAddress { key, name }, resets_seen, depth, from_object, message: message() };
            let Some(Note::Call(got)) = read(&call(&sent, None), Some(message())) else { panic!("not a call") };
            assert_eq!(
                (&got.object, got.resets_seen, got.depth, got.from_object),
                (&sent.object, resets_seen, depth, from_object)
            );

            let partitions =
                Serving::from_iter([(key.partition(), if from_object { Callers::Objects } else { Callers::All })]);
            let announcement = serving(resets_seen, partitions.clone().into_iter());
            assert!(
                matches!(read(&announcement, None), Some(Note::Serving(number, got)) if number == resets_seen && got == partitions)
            );
            assert!(matches!(read(&heard(resets_seen), None), Some(Note::Heard(number)) if number == resets_seen));
            let parent = SpanContext { trace_id: random.u128(1..), span_id: random.u64(1..) };
            let with_reply = Message { ports: [solid_protocol::Port::pair().0].into_iter().collect(), ..message() };
            let Some(Note::Call(got)) = read(&call(&sent, Some(parent)), Some(with_reply)) else {
                panic!("not a call")
            };
            assert_eq!(
                (&got.object, got.message.ports[0].label().map(|hop: Hop| hop.parent)),
                (&sent.object, Some(parent))
            );
            for note in [call(&sent, None), call(&sent, Some(parent)), announcement, heard(resets_seen)] {
                assert!(read(&note[..random.usize(..9)], Some(message())).is_none());
            }
        }
    }
}
