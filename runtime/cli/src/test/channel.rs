//! The socket between a test host and the driver (test-driver/src/channel.ts, or modules/execute.rs).
//!
//! A frame is the length of its body (4 bytes, little-endian), its [`Lane`] (1), and the body.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use solid_isolate::TestDriver;
use solid_protocol::{Kind, Message, Payload, Port};

/// Not the standard output, which a custom build command may write to.
pub const DESCRIPTOR: RawFd = 3;

#[derive(Clone, Copy)]
pub enum Lane {
    /// JSON, once each way: what to run, and how starting it went.
    Setup,
    /// Between the driver and js-api, in order.
    Message,
    /// From js-api, which waits for the answer.
    Question,
}

pub struct Channel {
    socket: File,
    writing: Mutex<()>,
    answer: mpsc::Sender<Vec<u8>>,
    answers: Mutex<mpsc::Receiver<Vec<u8>>>,
}

impl Channel {
    pub fn inherited() -> io::Result<Arc<Self>> {
        // SAFETY: fcntl only sets a flag, and fails on a descriptor that is not open.
        if unsafe { libc::fcntl(DESCRIPTOR, libc::F_SETFD, libc::FD_CLOEXEC) } < 0 {
            return Err(io::Error::other("This command is a part of `solid-workerd test`, and does nothing alone."));
        }
        // SAFETY: it is open, and inherited: this runs once, before the process opens anything.
        let socket = unsafe { File::from_raw_fd(DESCRIPTOR) };
        Ok(Arc::new(Self::over(socket)))
    }

    pub fn over(socket: File) -> Self {
        let (answer, answers) = mpsc::channel();
        Self { socket, writing: Mutex::new(()), answer, answers: Mutex::new(answers) }
    }

    pub fn read(&self) -> io::Result<(u8, Vec<u8>)> {
        let mut head = [0; 5];
        (&self.socket).read_exact(&mut head)?;
        let [length @ .., lane] = head;
        let mut body = vec![0; u32::from_le_bytes(length) as usize];
        (&self.socket).read_exact(&mut body)?;
        Ok((lane, body))
    }

    /// If the driver is gone, the next read says so.
    pub fn write(&self, lane: Lane, body: &[u8]) {
        let frame = [&(body.len() as u32).to_le_bytes(), &[lane as u8][..], body].concat();
        let _alone = self.writing.lock();
        _ = (&self.socket).write_all(&frame);
    }

    /// Until the driver hangs up.
    pub fn forward(&self, runner: &Port) {
        while let Ok((lane, body)) = self.read() {
            if lane == Lane::Question as u8 {
                _ = self.answer.send(body);
            } else {
                runner.send(Message { body: Payload::Bytes(body.into()), ..Message::new(Kind::Data) });
            }
        }
    }
}

impl TestDriver for Channel {
    fn send(&self, message: &[u8]) {
        self.write(Lane::Message, message);
    }

    fn ask(&self, question: &[u8]) -> Vec<u8> {
        let answers = self.answers.lock();
        self.write(Lane::Question, question);
        answers.recv().expect("the channel keeps a sender")
    }
}
