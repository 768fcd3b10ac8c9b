//! Keeps V8's bytecode on disk for test hosts, each of which would otherwise compile all of Vitest anew.
//!
//! A file is named by a hash of its source. V8 refuses one from another version, which is then written again.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use aws_lc_rs::digest::{SHA256, digest};
use v8::script_compiler::{self as compiler, CachedData, CompileOptions, NoCacheReason, Source};

/// Smaller sources compile in less time than a file takes to open.
const MIN_SOURCE_BYTES: usize = 2048;

enum Compiled {
    Module(v8::Global<v8::UnboundModuleScript>),
    Function(v8::Global<v8::Function>),
}

pub struct CodeCache {
    folder: PathBuf,
    unsaved: RefCell<Vec<(PathBuf, Compiled)>>,
}

impl CodeCache {
    pub fn install(isolate: &mut v8::Isolate, folder: PathBuf) {
        isolate.set_slot(Rc::new(Self { folder, unsaved: RefCell::default() }));
    }

    /// For after the code has run, so that the functions which it called are in there too.
    pub fn save(scope: &mut v8::PinScope) -> std::io::Result<()> {
        let Some(cache) = scope.get_slot::<Rc<Self>>().cloned() else { return Ok(()) };
        for (path, compiled) in cache.unsaved.take() {
            let bytecode = match compiled {
                Compiled::Module(script) => v8::Local::new(scope, script).create_code_cache(),
                Compiled::Function(function) => v8::Local::new(scope, function).create_code_cache(),
            };
            let Some(bytecode) = bytecode else { continue };
            std::fs::create_dir_all(&cache.folder)?;
            // Another host may be reading or writing the same file.
            let draft = path.with_extension(std::process::id().to_string());
            std::fs::write(&draft, [digest(&SHA256, &bytecode).as_ref(), &bytecode].concat())?;
            std::fs::rename(draft, path)?;
        }
        Ok(())
    }
}

pub fn compile_module<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    text: v8::Local<'s, v8::String>,
    origin: &v8::ScriptOrigin<'s>,
) -> Option<v8::Local<'s, v8::Module>> {
    compile(scope, text, origin, "module", |scope, source, options| {
        let module = compiler::compile_module2(scope, source, options, NoCacheReason::NoReason)?;
        Some((module, Compiled::Module(v8::Global::new(scope, module.get_unbound_module_script(scope)))))
    })
}

pub fn compile_common_js<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    text: v8::Local<'s, v8::String>,
    origin: &v8::ScriptOrigin<'s>,
) -> Option<v8::Local<'s, v8::Function>> {
    compile(scope, text, origin, "function", |scope, source, options| {
        let names = ["exports", "require", "module", "__filename", "__dirname"];
        let parameters = names.map(|name| crate::payload::string(scope, name));
        let function = compiler::compile_function(scope, source, &parameters, &[], options, NoCacheReason::NoReason)?;
        Some((function, Compiled::Function(v8::Global::new(scope, function))))
    })
}

fn compile<'s, Code>(
    scope: &mut v8::PinScope<'s, '_>,
    text: v8::Local<'s, v8::String>,
    origin: &v8::ScriptOrigin<'s>,
    kind: &str,
    compile_source: impl FnOnce(&mut v8::PinScope<'s, '_>, &mut Source, CompileOptions) -> Option<(Code, Compiled)>,
) -> Option<Code> {
    let cache = scope.get_slot::<Rc<CodeCache>>().filter(|_| text.length() >= MIN_SOURCE_BYTES).cloned();
    let path = cache.as_ref().map(|cache| {
        let hash = digest(&SHA256, text.to_rust_string_lossy(scope).as_bytes());
        let name: String = hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        cache.folder.join(format!("{kind}-{name}"))
    });
    let file = path.as_ref().and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    // V8 does not check the bytes, and would crash on a file that a power cut had damaged.
    let intact = file.split_at_checked(SHA256.output_len).filter(|(sum, rest)| digest(&SHA256, rest).as_ref() == *sum);
    let (mut source, options) = match intact {
        Some((_, bytecode)) => (
            Source::new_with_cached_data(text, Some(origin), CachedData::new(bytecode)),
            CompileOptions::ConsumeCodeCache,
        ),
        None => (Source::new(text, Some(origin)), CompileOptions::NoCompileOptions),
    };
    let (code, compiled) = compile_source(scope, &mut source, options)?;
    if let Some((cache, path)) = cache.zip(path).filter(|_| source.get_cached_data().is_none_or(CachedData::rejected)) {
        cache.unsaved.borrow_mut().push((path, compiled));
    }
    Some(code)
}
