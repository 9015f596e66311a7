//! The schemas in `docs/schema/`.

use std::fs;

use serde_json::Value;

use super::repository;

const NAMES: [&str; 7] = [
    "handshake",
    "analyze",
    "compare",
    "whatif",
    "remedies",
    "sweep",
    "probe",
];

pub(crate) fn schema(name: &str) -> Value {
    serde_json::from_slice(
        &fs::read(repository(&format!("docs/schema/{name}.schema.json"))).unwrap(),
    )
    .unwrap()
}

/// Calls `visit` on each object in a schema that has `properties`.
fn each_object(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if schema.get("properties").is_some() {
        visit(schema);
    }
    match schema {
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| each_object(member, visit)),
        Value::Array(items) => items.iter_mut().for_each(|item| each_object(item, visit)),
        _ => {}
    }
}

/// The published schemas allow fields that later versions add. Here they do not, so that a field
/// cannot go undocumented.
pub(crate) fn strictly_validate(name: &str, value: &Value) -> Result<(), String> {
    let (mut compiler, mut compiled) = (boon::Compiler::new(), boon::Schemas::new());
    let url = |name| format!("file:///schema/{name}.schema.json");
    for name in NAMES {
        let mut schema = schema(name);
        each_object(&mut schema, &mut |object| {
            object
                .as_object_mut()
                .unwrap()
                .entry("additionalProperties")
                .or_insert(false.into());
        });
        compiler.add_resource(&url(name), schema).unwrap();
    }
    let index = compiler.compile(&url(name), &mut compiled).unwrap();
    compiled
        .validate(value, index)
        .map_err(|error| format!("{error:#}"))
}

#[track_caller]
pub(crate) fn assert_valid(name: &str, value: &Value) {
    if let Err(error) = strictly_validate(name, value) {
        panic!("{error}");
    }
}
