//! A tool's arguments, as a model wrote them.

use serde::de::DeserializeOwned;

use crate::page::brief;

/// Parses a tool's JSON arguments. Blank text counts as `{}`; nothing else is repaired.
///
/// The error is a message for the model, and names the field at fault.
pub fn parse_arguments<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
    let json = match arguments.trim() {
        "" => "{}",
        json => json,
    };
    // serde would also fill a struct from an array, by position.
    if !json.starts_with('{') {
        return Err(r#"The arguments must be one JSON object, like {"name": "value"}."#.into());
    }
    let mut parser = serde_json::Deserializer::from_str(json);
    let value = serde_path_to_error::deserialize(&mut parser)
        .map_err(|error| explain(&error.path().to_string(), error.inner()))?;
    parser.end().map_err(|error| explain(".", &error))?;
    Ok(value)
}

fn explain(field: &str, error: &serde_json::Error) -> String {
    let cause = error.to_string();
    if !error.is_data() {
        return format!("The arguments are not valid JSON: {cause}.");
    }
    let position = format!(" at line {} column {}", error.line(), error.column());
    let cause = cause.trim_end_matches(&position);
    // serde quotes the offending value, which can be a whole file.
    let cause = match cause.rsplit_once(", expected ") {
        Some((found, expected)) => format!("{}, expected {expected}", brief(found)),
        None => brief(cause),
    };
    match field {
        "." => format!("Bad arguments: {cause}."),
        field => format!("Bad argument `{}`: {cause}.", brief(field)),
    }
}
