//! Objects with read-only own properties, in bulk. JavaScript can only add such properties one slow call at a time.

use deno_core::{OpDecl, op2};
use deno_error::JsErrorBox;

pub const OPS: &[OpDecl] = &[op_readonly_constructor()];

/// Returns a constructor whose arguments become the properties with these `names`. They look like plain data
/// properties. An argument that is a function is called with the object at the first read, and gives the value.
#[op2]
pub fn op_readonly_constructor<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    class_name: v8::Local<v8::String>,
    names: v8::Local<v8::Array>,
) -> Result<v8::Local<'s, v8::Function>, JsErrorBox> {
    let failed = || JsErrorBox::generic("Could not make the constructor.");
    let template = v8::FunctionTemplate::new(scope, construct);
    template.set_class_name(class_name);
    let instance = template.instance_template(scope);
    instance.set_internal_field_count(names.length() as usize);
    // V8 gives an instance these properties last to first.
    for index in (0..names.length()).rev() {
        let name = names.get_index(scope, index).and_then(|name| name.try_cast().ok()).ok_or_else(failed)?;
        let property = v8::AccessorConfiguration::new(read)
            .data(v8::Integer::new_from_unsigned(scope, index).into())
            .property_attribute(v8::PropertyAttribute::READ_ONLY);
        instance.set_accessor_with_configuration(name, property);
    }
    template.get_function(scope).ok_or_else(failed)
}

fn construct(_: &mut v8::PinScope, arguments: v8::FunctionCallbackArguments, _: v8::ReturnValue) {
    let object = arguments.this();
    for index in 0..arguments.length() {
        let value = arguments.get(index);
        if !value.is_undefined() {
            object.set_internal_field(index as usize, value.into());
        }
    }
}

fn read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    _: v8::Local<'s, v8::Name>,
    arguments: v8::PropertyCallbackArguments<'s>,
    mut result: v8::ReturnValue,
) {
    let (object, index) = (arguments.holder(), arguments.data().cast::<v8::Uint32>().value() as usize);
    let Some(mut value) = object.get_internal_field(scope, index).and_then(|field| field.try_cast::<v8::Value>().ok())
    else {
        return;
    };
    if let Ok(make) = value.try_cast::<v8::Function>() {
        let Some(made) = make.call(scope, v8::undefined(scope).into(), &[object.into()]) else { return };
        object.set_internal_field(index, made.into());
        value = made;
    }
    result.set(value);
}
