//! Why a bookmark was not given, or a restore not carried out. Workers code sees these texts.

use std::sync::Arc;

use solid_protocol::Failure;
use solid_storage::StorageError;

use super::notes::REMEMBERED_RESTORES;
use crate::durability::{DATABASE_FAULT, DurabilityError, HistoryError, JournalError};

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("That is not a bookmark. Pass one from getCurrentBookmark(), getBookmarkForTime() or an earlier restore.")]
    Malformed,
    #[error("That bookmark cannot be restored: it was made by a server without point-in-time recovery.")]
    OnlyACount,
    #[error("That bookmark belongs to another object, or has been altered.")]
    Foreign,
    #[error(
        "That bookmark belongs to another history of this object, as from before its state was replaced or imported."
    )]
    OtherHistory,
    #[error(
        "That bookmark's state is no longer in the object's history: it has expired, or was thinned to save space."
    )]
    Gone,
    #[error(
        "That undo bookmark is not known: its restore was never requested, or more than {REMEMBERED_RESTORES} have \
         followed it."
    )]
    UnknownUndo,
    #[error("That time is in the future.")]
    Future,
    #[error("That time is before the object's history begins.")]
    BeforeHistory,
    #[error("No state of both the object and all its facets is left from around that time.")]
    NoCommonMoment,
    #[error("A facet cannot be restored by itself. Restore the object that it belongs to.")]
    Facet,
    #[error("Only the objects of a Worker's own classes can be restored.")]
    Builtin,
    #[error("Cannot call onNextSessionRestoreBookmark() within a transaction.")]
    InTransaction,
    #[error("This object is being restored or deleted already.")]
    UnderWay,
    #[error("Durable Object storage is no longer accessible.")]
    InstanceGone,
    #[error("Durable Object was not restored as it had requested, and keeps its state. The request is dropped. {0}")]
    Dropped(Box<Self>),
    #[error("{0}")]
    History(HistoryError),
    #[error("{0}")]
    Storage(#[from] StorageError),
    #[error("{0}")]
    Durability(#[from] DurabilityError),
    #[error("{0}")]
    Journal(Arc<JournalError>),
}

impl From<HistoryError> for RestoreError {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::Expired { .. } | HistoryError::TooOld { .. } | HistoryError::Thinned => Self::Gone,
            HistoryError::Unknown => Self::OtherHistory,
            HistoryError::Durability(cause) => Self::Durability(cause),
            error => Self::History(error),
        }
    }
}

impl RestoreError {
    /// Whether trying again is of no use.
    pub(super) fn is_final(&self) -> bool {
        !matches!(self, Self::Storage(_) | Self::Durability(_) | Self::Journal(_))
    }

    /// For the calls that waited for a pending restore.
    pub(super) fn into_failure_to_start(self) -> Failure {
        let is_dropped = matches!(self, Self::Dropped(_));
        let failure = Failure::from(self).with(Failure::OBJECT_RESET);
        if is_dropped {
            return failure;
        }
        let cause = failure.description.trim_start_matches("Error: ");
        Failure::error(format_args!("Durable Object could not be restored, which its next start tries again: {cause}"))
            .with(failure.flags)
    }
}

impl From<RestoreError> for Failure {
    fn from(error: RestoreError) -> Self {
        let (may_pass, is_private) = match &error {
            RestoreError::Durability(cause) => (cause.may_pass(), cause.is_database_fault()),
            RestoreError::Journal(cause) => (cause.may_pass(), false),
            _ => (false, false),
        };
        let failure = if is_private {
            tracing::error!("{error}");
            Self::error(DATABASE_FAULT)
        } else {
            Self::error(error)
        };
        failure.with(if may_pass { Self::RETRYABLE } else { 0 })
    }
}
