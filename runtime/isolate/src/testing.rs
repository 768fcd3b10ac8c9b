//! What an isolate needs of `solid-workerd test`, and what that needs of js-api's build.

/// The program at the other end of a test run. The bytes are values in V8's serialization.
pub trait TestDriver: Send + Sync {
    fn send(&self, message: &[u8]);
    /// Blocks until the answer comes, since `require` cannot wait any other way.
    fn ask(&self, question: &[u8]) -> Vec<u8>;
}

/// `test-driver/`, as one ES module for Node.js.
#[cfg(snapshot)]
pub fn test_driver_source() -> Result<String, String> {
    Ok(crate::ops::built_script("test-driver").expect("build.mjs makes it").to_owned())
}

#[cfg(not(snapshot))]
pub fn test_driver_source() -> Result<String, String> {
    Ok(crate::bundler::bundle()?.remove("test-driver").expect("build.mjs makes it"))
}
