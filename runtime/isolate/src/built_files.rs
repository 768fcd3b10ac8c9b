//! What js-api/build.mjs makes for other programs than V8: the test driver for Node.js, and the inspector's page.

#[cfg(snapshot)]
pub fn built_file(name: &str) -> Result<String, String> {
    Ok(crate::ops::built_script(name).expect("build.mjs makes it").to_owned())
}

#[cfg(not(snapshot))]
pub fn built_file(name: &str) -> Result<String, String> {
    Ok(crate::bundler::bundle()?.remove(name).expect("build.mjs makes it"))
}
