//! Runs a line of bash with the program on its path.

use std::path::Path;
use std::process::{Command, Stdio};

pub fn bash(folder: &Path, line: &str) -> Command {
    let built = Path::new(env!("CARGO_BIN_EXE_synth")).with_file_name("");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([built].into_iter().chain(std::env::split_paths(&path)));
    let mut command = Command::new("bash");
    command.args(["-c", line]).current_dir(folder).stdin(Stdio::null()).env("PATH", path.unwrap());
    command
}

/// The exit code, standard output and standard error.
pub fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap_or(-1), out, err)
}
