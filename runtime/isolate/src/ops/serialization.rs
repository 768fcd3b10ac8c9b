//! What the serializer in `js-api` cannot learn or do quickly from JavaScript: V8's view of a value, and bulk copies
//! of strings.

use deno_core::{OpDecl, op2};
use deno_error::JsErrorBox;
use v8::ValueSerializerHelper;

pub const OPS: &[OpDecl] = &[
    op_value_kind(),
    op_clone_refusal(),
    op_constructor_name(),
    op_named_keys(),
    op_view_flags(),
    op_latin1_write(),
    op_latin1_read(),
    op_utf16_write(),
    op_utf16_read(),
];

/// The place, from 1, of the first test that `value` passes, or 0: `ValueKind` in `js-api`.
#[op2(fast)]
fn op_value_kind(value: &v8::Value) -> u32 {
    const TESTS: [fn(&v8::Value) -> bool; 12] = [
        v8::Value::is_array_buffer_view,
        v8::Value::is_date,
        v8::Value::is_map,
        v8::Value::is_set,
        v8::Value::is_array_buffer,
        v8::Value::is_shared_array_buffer,
        v8::Value::is_native_error,
        v8::Value::is_reg_exp,
        v8::Value::is_number_object,
        v8::Value::is_string_object,
        v8::Value::is_boolean_object,
        v8::Value::is_big_int_object,
    ];
    TESTS.iter().position(|test| test(value)).map_or(0, |place| place as u32 + 1)
}

/// Stops V8's serializer at the first ordinary object, and throws its refusals as bare strings.
struct Shallow;

impl v8::ValueSerializerImpl for Shallow {
    fn throw_data_clone_error<'s>(&self, scope: &mut v8::PinScope<'s, '_>, message: v8::Local<'s, v8::String>) {
        scope.throw_exception(message.into());
    }

    fn has_custom_host_object(&self, _: &v8::Isolate) -> bool {
        true
    }

    fn is_host_object<'s>(&self, _: &mut v8::PinScope<'s, '_>, _: v8::Local<'s, v8::Object>) -> Option<bool> {
        Some(true)
    }

    fn write_host_object<'s>(
        &self,
        _: &mut v8::PinScope<'s, '_>,
        _: v8::Local<'s, v8::Object>,
        _: &dyn ValueSerializerHelper,
    ) -> Option<bool> {
        Some(true)
    }
}

/// V8's bytes for `value`, or its reason for giving none.
fn serialize_shallow(scope: &mut v8::PinScope, value: v8::Local<v8::Value>) -> Result<Vec<u8>, String> {
    v8::tc_scope!(let scope, scope);
    let serializer = v8::ValueSerializer::new(scope, Box::new(Shallow));
    if serializer.write_value(scope.get_current_context(), value) == Some(true) {
        return Ok(serializer.release());
    }
    Err(match (scope.exception(), value.try_cast::<v8::Object>()) {
        (Some(reason), _) if reason.is_string() => reason.to_rust_string_lossy(scope),
        (_, Ok(object)) => {
            format!("#<{}> could not be cloned.", object.get_constructor_name().to_rust_string_lossy(scope))
        }
        _ => "The value could not be cloned.".to_owned(),
    })
}

#[op2(reentrant)]
#[string]
fn op_clone_refusal(scope: &mut v8::PinScope, value: v8::Local<v8::Value>) -> Option<String> {
    serialize_shallow(scope, value).err()
}

/// Whether a view tracks its buffer's length, which only V8's serializer reveals. -1 if the view is out of bounds.
#[op2(nofast)]
fn op_view_flags(scope: &mut v8::PinScope, view: v8::Local<v8::ArrayBufferView>) -> i32 {
    serialize_shallow(scope, view.into()).ok().and_then(|mut bytes| bytes.pop()).map_or(-1, i32::from)
}

#[op2]
fn op_constructor_name<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    object: v8::Local<v8::Object>,
) -> v8::Local<'s, v8::String> {
    v8::Local::new(scope, object.get_constructor_name())
}

/// Own string keys other than indices, without the cost of listing a long array's.
#[op2]
fn op_named_keys<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    object: v8::Local<'s, v8::Object>,
    enumerable_only: bool,
) -> v8::Local<'s, v8::Array> {
    let filter = if enumerable_only { v8::PropertyFilter::ONLY_ENUMERABLE } else { v8::PropertyFilter::ALL_PROPERTIES };
    let query = v8::GetPropertyNamesArgs {
        mode: v8::KeyCollectionMode::OwnOnly,
        property_filter: filter | v8::PropertyFilter::SKIP_SYMBOLS,
        index_filter: v8::IndexFilter::SkipIndices,
        key_conversion: v8::KeyConversionMode::ConvertToString,
    };
    object.get_property_names(scope, query).unwrap_or_else(|| v8::Array::new(scope, 0))
}

fn out_of_range() -> JsErrorBox {
    JsErrorBox::range_error("The string does not fit.")
}

fn span(offset: u32, length: usize) -> std::ops::Range<usize> {
    offset as usize..offset as usize + length
}

#[op2(fast)]
fn op_latin1_write(
    scope: &mut v8::PinScope,
    text: v8::Local<v8::String>,
    #[buffer] target: &mut [u8],
    offset: u32,
) -> Result<bool, JsErrorBox> {
    let target = target.get_mut(span(offset, text.length())).ok_or_else(out_of_range)?;
    let latin1 = text.is_onebyte() || text.contains_only_onebyte();
    if latin1 {
        text.write_one_byte_v2(scope, 0, target, v8::WriteFlags::empty());
    }
    Ok(latin1)
}

#[op2]
fn op_latin1_read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[buffer] source: &[u8],
    offset: u32,
    length: u32,
) -> Result<v8::Local<'s, v8::String>, JsErrorBox> {
    let source = source.get(span(offset, length as usize)).ok_or_else(out_of_range)?;
    v8::String::new_from_one_byte(scope, source, v8::NewStringType::Normal).ok_or_else(out_of_range)
}

/// The format keeps UTF-16 at even offsets, so `target` is aligned.
#[op2(nofast)]
fn op_utf16_write(
    scope: &mut v8::PinScope,
    text: v8::Local<v8::String>,
    #[buffer] target: &mut [u8],
    offset: u32,
) -> Result<(), JsErrorBox> {
    let target = target.get_mut(span(offset, text.length() * 2)).ok_or_else(out_of_range)?;
    // SAFETY: any two bytes are a valid `u16`, and the other way round.
    let ([], units, []) = (unsafe { target.align_to_mut::<u16>() }) else { return Err(out_of_range()) };
    text.write_v2(scope, 0, units, v8::WriteFlags::empty());
    Ok(())
}

#[op2]
fn op_utf16_read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[buffer] source: &[u8],
    offset: u32,
    byte_length: u32,
) -> Result<v8::Local<'s, v8::String>, JsErrorBox> {
    let source = source.get(span(offset, byte_length as usize)).ok_or_else(out_of_range)?;
    // SAFETY: any two bytes are a valid `u16`.
    let text = match unsafe { source.align_to::<u16>() } {
        ([], units, []) => v8::String::new_from_two_byte(scope, units, v8::NewStringType::Normal),
        _ => {
            let units: Vec<u16> = source.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
            v8::String::new_from_two_byte(scope, &units, v8::NewStringType::Normal)
        }
    };
    text.ok_or_else(out_of_range)
}
