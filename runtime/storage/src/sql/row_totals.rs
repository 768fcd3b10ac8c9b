//! Adds up the rows of all statements, as each run ends, for whichever object the thread is working for.

use std::cell::Cell;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowTotals {
    pub read: u64,
    pub written: u64,
}

thread_local! {
    static TOTALS: Cell<RowTotals> = const { Cell::new(RowTotals { read: 0, written: 0 }) };
}

impl RowTotals {
    pub(super) fn count(read: u32, written: u32) {
        let totals = TOTALS.get();
        TOTALS.set(Self { read: totals.read + u64::from(read), written: totals.written + u64::from(written) });
    }

    /// Adds the rows of the runs that end during `run`.
    pub(crate) fn counting<R>(&mut self, run: impl FnOnce() -> R) -> R {
        let outer = TOTALS.replace(*self);
        let result = run();
        *self = TOTALS.replace(outer);
        result
    }
}
