//! A value that rides on a port which nobody reads yet, such as that for a call's reply. It takes the reader's place,
//! so it makes neither ports nor messages larger. It does not cross a link.

use std::any::Any;

use super::{Port, Reader};

impl Port {
    /// Does nothing to a port that has a reader.
    pub fn set_label(&self, label: impl Any + Send) {
        let reader = &mut self.0.channel.lock()[self.0.side].reader;
        if matches!(reader, Reader::Absent | Reader::Label(_)) {
            *reader = Reader::Label(Box::new(label));
        }
    }

    pub fn label<Label: Any + Copy>(&self) -> Option<Label> {
        match &self.0.channel.lock()[self.0.side].reader {
            Reader::Label(label) => label.downcast_ref().copied(),
            _ => None,
        }
    }
}
