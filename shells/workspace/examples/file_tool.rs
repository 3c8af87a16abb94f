//! Runs one file tool in the current folder, with no governor, and prints what a model would see.
//!
//!     file_tool grep '{"pattern": "TODO", "glob": "*.rs"}'

use std::env;
use std::error::Error;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

use flynn_workspace::FileTool;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut words = env::args().skip(1);
    let (name, arguments) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let tool = FileTool::ALL.into_iter().find(|tool| tool.spec().name == name);
    let tool = tool.ok_or("usage: file_tool read|write|edit|glob|grep|ls JSON")?;
    let prepared = tool.prepare(&env::current_dir()?, &arguments)?;
    let result = prepared.run(None, &AtomicBool::new(false)).result;
    println!("{}", result.text);
    Ok(if result.is_error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
