//! Wraps js-api as deno_core extensions. The build script shares this file.

use std::sync::Arc;

use deno_core::{Extension, ExtensionFileSource};

const ENTRY_POINT: &str = "ext:solid/main.js";

/// Without `main`, the extensions are only good for restoring a snapshot.
pub fn extensions(main: Option<&str>) -> Vec<Extension> {
    let mut web = deno_web::deno_web::init(Arc::default(), None, Default::default());
    let mut api = Extension { name: "js_api", ..Default::default() };
    if let Some(main) = main {
        web.esm_files = imported_by(main, &web.esm_files).into();
        api.esm_files = vec![ExtensionFileSource::new_computed(ENTRY_POINT, main.into())].into();
        api.esm_entry_point = Some(ENTRY_POINT);
    }
    vec![deno_webidl::deno_webidl::init(), web, api]
}

/// deno_core insists on evaluating every file that it is given, and each one slows start-up.
fn imported_by(main: &str, files: &[ExtensionFileSource]) -> Vec<ExtensionFileSource> {
    let (mut imported, mut rest) = (Vec::new(), files.to_vec());
    let mut importers = vec![main.to_owned()];
    while let Some(source) = importers.pop() {
        let is_imported = |file: &mut ExtensionFileSource| {
            let sibling = file.specifier.replace("ext:deno_web/", "./");
            [file.specifier, &sibling].iter().any(|specifier| source.contains(&format!("\"{specifier}\";")))
        };
        for file in rest.extract_if(.., is_imported) {
            importers.push(file.load().expect("deno_web's sources are beside its crate").to_string());
            imported.push(file);
        }
    }
    imported
}
