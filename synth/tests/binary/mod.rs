//! Runs the program as a user would.

use std::process::Command;

use tempfile::TempDir;

/// The exit code, standard output and standard error. Single quotes hold an argument together.
pub fn synth(folder: &TempDir, line: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_synth"));
    for (position, part) in line.split('\'').enumerate() {
        if position % 2 == 0 {
            command.args(part.split_whitespace())
        } else {
            command.arg(part)
        };
    }
    let output = command.current_dir(folder).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}
