//! What was said, sent and printed: prose, folded text, arguments and images.

use base64::prelude::{BASE64_STANDARD, Engine};
use flynn_core::{Assessment, Image, ToolUse};
use maud::{Markup, html};
use serde_json::{Map, Value};

use super::words;

/// No SVG, which is a document and can hold a script.
const RASTER_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const SUBJECT_WIDTH: usize = 200;

/// Words as they were written. Markdown is not interpreted, so it can add no link or image.
pub fn prose(text: &str) -> Markup {
    html! { @if !text.trim().is_empty() { p.prose dir="auto" { (text.trim()) } } }
}

/// Text behind a label, unless there is none.
pub fn folded(label: &str, text: &str) -> Markup {
    html! {
        @if !text.is_empty() {
            details {
                summary { (label) ", " (words::lines(text)) }
                pre { samp { (text) } }
            }
        }
    }
}

/// What a tool call acts on, in one line.
pub fn subject(call: &ToolUse, assessment: &Assessment) -> Markup {
    let subject = match assessment {
        Assessment::Valid(intent) => &*intent.subject,
        Assessment::Invalid(_) => &*call.arguments,
    };
    html! { code.subject { (words::one_line(subject, SUBJECT_WIDTH)) } }
}

/// Field by field, so that a file's text reads as text. What its tool did not accept is shown as written.
pub fn arguments(call: &ToolUse, assessment: &Assessment) -> Markup {
    let fields = serde_json::from_str::<Map<String, Value>>(&call.arguments);
    let (Ok(fields), Assessment::Valid(_)) = (fields, assessment) else {
        return folded("Arguments", &call.arguments);
    };
    html! {
        @if !fields.is_empty() {
            details {
                summary { "Arguments" }
                dl.arguments {
                    @for (name, value) in &fields {
                        dt { (name) }
                        dd { @if let Some(text) = value.as_str() { (text) } @else { (value) } }
                    }
                }
            }
        }
    }
}

pub fn image(Image { media_type, base64 }: &Image) -> Markup {
    let is_safe =
        RASTER_TYPES.contains(&media_type.as_str()) && BASE64_STANDARD.decode(&**base64).is_ok();
    html! {
        @if is_safe {
            p { img alt="The tool's image" src={ "data:" (media_type) ";base64," (base64) }; }
        } @else {
            p.muted { "An image is left out: it is not a PNG, JPEG, GIF or WebP in valid base64." }
        }
    }
}
