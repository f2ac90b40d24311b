//! The `toolsieve` binary.

fn main() -> std::process::ExitCode {
    toolsieve::cli::main()
}
