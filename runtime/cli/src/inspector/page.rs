//! The page's files, which js-api/build.mjs makes from `inspector/`.

use http::StatusCode;
use solid_server::plain::{self, Response};

use super::Refused;
use crate::output::Problem;

pub fn file(path: &str) -> Result<Response, Refused> {
    let (name, content_type) = match path {
        "/" => ("inspector/index.html", "text/html; charset=utf-8"),
        "/page.js" => ("inspector/page.js", "text/javascript; charset=utf-8"),
        "/page.css" => ("inspector/page.css", "text/css; charset=utf-8"),
        "/icon.svg" => ("inspector/icon.svg", "image/svg+xml"),
        _ => return Err(Refused::new(StatusCode::NOT_FOUND, "There is no such page.")),
    };
    Ok(plain::reply(StatusCode::OK, content_type, solid_isolate::built_file(name).map_err(Problem::new)?))
}
