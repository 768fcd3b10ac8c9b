//! Takes idle objects out of memory: after their idle time, or sooner when there are too many or memory is short.

use std::time::Instant;

use solid_protocol::Failure;

use super::{ContextId, Shard};

impl Shard {
    pub(super) fn evict_idle(&mut self) {
        let idle_time = self.node.limits.idle_time;
        for (since, id) in self.idle_objects() {
            if self.pass_started - since >= idle_time {
                self.evict(id);
            }
        }
        self.crowded_at = 0;
    }

    /// Only for when no turn is pending and every write is committed.
    pub(super) fn relieve_pressure(&mut self) {
        let max_objects = self.node.resident_objects_per_thread;
        if self.meter.take_memory_pressure() {
            self.evict_oldest(self.objects.len().div_ceil(2));
        } else if self.objects.len() > max_objects.max(self.crowded_at) {
            // Each search looks at every object, so it makes room for many, and waits for many if it cannot.
            let batch = max_objects / 8;
            self.evict_oldest(self.objects.len() - max_objects + batch);
            self.crowded_at = self.objects.len() + self.objects.len() / 8;
        }
    }

    fn evict_oldest(&mut self, count: usize) {
        let mut idle = self.idle_objects();
        if count < idle.len() {
            idle.select_nth_unstable(count);
        }
        idle.into_iter().take(count).for_each(|(_, id)| self.evict(id));
    }

    fn idle_objects(&self) -> Vec<(Instant, ContextId)> {
        let roots = self.objects.iter().filter(|(key, _)| key.facet == 0);
        roots.filter_map(|(_, id)| Some((self.idle_since(*id)?, *id))).collect()
    }

    /// An object and its facets leave memory together. Only its parent can start a facet, so one with sockets stays.
    pub(super) fn idle_since(&self, id: ContextId) -> Option<Instant> {
        let context = &self.contexts[&id];
        let instance = context.instance.as_deref().filter(|_| context.is_idle_object())?;
        if instance.address.key.facet != 0 && self.hibernation.has_sockets(&instance.address.key) {
            return None;
        }
        let mut facets = instance.facets.iter().filter_map(|key| self.objects.get(key));
        facets.try_fold(instance.last_active, |since, id| Some(since.max(self.idle_since(*id)?)))
    }

    pub(super) fn evict(&mut self, id: ContextId) {
        if let Some((instance, handles)) = self.remove_instance(id) {
            if instance.constructed {
                self.note_eviction(instance.address.key);
            }
            self.take_ports(handles);
            self.hibernation.forget_if_empty(&instance.address.key);
            self.close_facets(instance.facets, &Failure::disconnected());
        }
    }
}
