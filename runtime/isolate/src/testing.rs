//! What an isolate needs of `solid-workerd test`.

/// The program at the other end of a test run. The bytes are values in V8's serialization.
pub trait TestDriver: Send + Sync {
    fn send(&self, message: &[u8]);
    /// Blocks until the answer comes, since `require` cannot wait any other way.
    fn ask(&self, question: &[u8]) -> Vec<u8>;
}
