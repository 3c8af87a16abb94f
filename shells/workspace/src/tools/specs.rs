//! What the model is told about each tool. Every request carries this, so it is short.

use flynn_core::ToolSpec;

use super::FileTool;

/// A name, a JSON type and a description, none of which needs escaping.
type Parameter = (&'static str, &'static str, &'static str);

const FILE: Parameter = ("path", "string", "File path, relative to the project or absolute");
const FOLDER: Parameter = ("path", "string", "Folder; default: the project");

pub fn spec(tool: FileTool) -> ToolSpec {
    match tool {
        FileTool::Read => describe(
            "read",
            "Read a text file, or view a PNG, JPEG, GIF or WebP image. Each line is shown after \
             its number and a tab, which are not part of the file.",
            &[FILE],
            &[
                ("offset", "integer", "First line to show, from 1"),
                ("limit", "integer", "Most lines to show; default 2000"),
            ],
        ),
        FileTool::Write => describe(
            "write",
            "Create a file, or replace all of its content. Makes missing folders. To change part \
             of a file, use edit.",
            &[FILE, ("content", "string", "The whole content")],
            &[],
        ),
        FileTool::Edit => describe(
            "edit",
            "Replace old_text with new_text in a file. old_text must occur once, so include \
             enough nearby text to make it unique.",
            &[
                FILE,
                ("old_text", "string", "Exact text from the file, without line numbers"),
                ("new_text", "string", "Text to put in its place"),
            ],
            &[("replace_all", "boolean", "Replace every occurrence")],
        ),
        FileTool::Glob => describe(
            "glob",
            "Find files by name. Skips what .gitignore excludes.",
            &[("pattern", "string", "Such as *.py (at any depth) or src/**/*.{js,ts}")],
            &[FOLDER],
        ),
        FileTool::Grep => describe(
            "grep",
            "Search the content of files, giving path:line:text for each matching line. Skips \
             binaries and what .gitignore excludes.",
            &[("pattern", "string", "Regular expression, as in ripgrep")],
            &[
                ("path", "string", "File or folder; default: the project"),
                ("glob", "string", "Only files with such a name, such as *.py"),
                ("ignore_case", "boolean", "Match either letter case"),
                ("context", "integer", "Lines to show around each match"),
            ],
        ),
        FileTool::Ls => describe("ls", "List a folder. Names of folders end in /.", &[], &[FOLDER]),
    }
}

/// The schema is built as text to keep the parameters in order: a small model writes its
/// arguments in that order, and `old_text` should come before `new_text`.
fn describe(name: &str, purpose: &str, required: &[Parameter], optional: &[Parameter]) -> ToolSpec {
    let property = |(name, kind, meaning): &Parameter| {
        format!(r#""{name}":{{"type":"{kind}","description":"{meaning}"}}"#)
    };
    let properties = required.iter().chain(optional).map(property).collect::<Vec<_>>().join(",");
    let required = serde_json::Value::from_iter(required.iter().map(|(name, ..)| *name));
    let schema =
        format!(r#"{{"type":"object","properties":{{{properties}}},"required":{required}}}"#);
    ToolSpec { name: name.into(), description: purpose.into(), schema }
}
