//! Tokens saved beside needed tools found: `cargo bench --bench savings [-- SUITE... FLAGS]`.

use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    let mut arguments: Vec<_> = std::env::args_os().skip(1).filter(|argument| argument != "--bench").collect();
    if arguments.is_empty() {
        arguments.push(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/suite").into());
    }
    let status = Command::new(env!("CARGO_BIN_EXE_toolsieve")).arg("eval").args(arguments).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
