//! Finds the test modules, and tells them from Vitest's files by their text.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::output::Problem;
use crate::test::Arguments;

pub const NAMES: &str = "*.test.ts, *.spec.ts, *-test.ts or *_test.ts, or the same in JavaScript";
const VITEST_CONFIGS: [&str; 2] = ["vitest.config", "vitest.workspace"];
const CONFIG_ENDINGS: [&str; 7] = ["ts", "mts", "cts", "js", "mjs", "cjs", "json"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static TEST_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"(\.spec|[._-]test)\.(m?[jt]s|[jt]sx)$"));
/// An import of Vitest, or a call of one of its globals with a title.
static VITEST: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?m)(from|import)\s*["']vitest["'/]|^(describe|it|test)(\.\w+)*\s*\(\s*["'`\[]"#));
static EXPORT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)(^|[;}])\s*export\s*[\w{*]"));
static METHOD: LazyLock<Regex> = LazyLock::new(|| regex(r"(^|[\s{,])test\s*(\(|:\s*(async\b|function\b|\())"));

#[derive(PartialEq)]
pub enum Style {
    Vitest,
    Module,
    Other,
}

pub fn style_of(file: &Path) -> Style {
    // One that cannot be read is the bundler's to report.
    let Ok(text) = wrangler_compat::read_text(file) else { return Style::Module };
    if VITEST.is_match(&text) {
        Style::Vitest
    } else if EXPORT.is_match(&text) && (has_test_name(file) || METHOD.is_match(&text)) {
        Style::Module
    } else {
        Style::Other
    }
}

fn has_test_name(file: &Path) -> bool {
    TEST_NAME.is_match(&file.file_name().unwrap_or_default().to_string_lossy())
}

/// Sorted. Packages, hidden folders and links to folders are left out.
pub fn test_files(root: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            if name == "node_modules" || name.as_encoded_bytes().starts_with(b".") {
                continue;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else if has_test_name(&path) && path.is_file() {
                files.push(path);
            }
        }
    }
    files.sort();
    files
}

/// As in Vitest, a part of the path in any case. A folder's path does too.
pub fn matches(filter: &Path, file: &Path, cwd: &Path) -> bool {
    let lower = |path: &Path| path.to_string_lossy().to_lowercase();
    lower(file.strip_prefix(cwd).unwrap_or(file)).contains(&lower(filter))
        || filter.canonicalize().is_ok_and(|path| file.starts_with(path))
}

/// Whether the command means test modules and not Vitest. It reads few files where Vitest is configured.
pub fn means_modules(arguments: &Arguments, cwd: &Path) -> Result<bool, Problem> {
    if arguments.modules || arguments.vitest {
        return Ok(arguments.modules);
    }
    let is_script = |file: &&Path| file.extension().is_some_and(|it| it.to_string_lossy().contains(['j', 't']));
    let words = || arguments.rest.iter().map(Path::new);
    let named = words().filter(is_script).filter(|word| word.is_file());
    let styles = |files: &mut dyn Iterator<Item = &Path>| {
        let styles: Vec<_> = files.map(style_of).collect();
        (styles.contains(&Style::Module), styles.contains(&Style::Vitest))
    };
    let has_config = |name: &str| CONFIG_ENDINGS.iter().any(|ending| cwd.join(format!("{name}.{ending}")).exists());
    let found = match styles(&mut named.into_iter()) {
        (false, false) if VITEST_CONFIGS.into_iter().any(has_config) || words().any(is_vitest_config) => {
            return Ok(false);
        }
        (false, false) => {
            let files = test_files(cwd);
            let chosen: Vec<_> = files.iter().filter(|file| words().any(|word| matches(word, file, cwd))).collect();
            let files = if chosen.is_empty() { files.iter().collect() } else { chosen };
            styles(&mut files.into_iter().map(PathBuf::as_path))
        }
        found => found,
    };
    match found {
        (true, true) => Err(Problem::new(
            "There are both Vitest tests and test modules here. Choose between them with --vitest or --modules.",
        )),
        (false, false) => Ok(!configures_vitest(cwd)),
        (has_modules, _) => Ok(has_modules),
    }
}

fn is_vitest_config(word: &Path) -> bool {
    word.file_name().map(OsStr::to_string_lossy).is_some_and(|name| name.contains("vite") && name.contains("config"))
}

/// Its `include` may name files that we would not take for tests.
fn configures_vitest(cwd: &Path) -> bool {
    let text = |ending| wrangler_compat::read_text(&cwd.join(format!("vite.config.{ending}")));
    CONFIG_ENDINGS.into_iter().filter_map(|ending| text(ending).ok()).any(|text| text.contains("vitest"))
}
