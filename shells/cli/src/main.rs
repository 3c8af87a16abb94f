//! The `flynn` command, or on Windows its refusal.

use std::process::ExitCode;

#[cfg(unix)]
fn main() -> ExitCode {
    flynn::main()
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!(
        "flynn: Windows is not supported, since commands cannot be confined there. Use WSL 2: run \
         `wsl --install`, then install and run flynn inside it."
    );
    ExitCode::from(2)
}
