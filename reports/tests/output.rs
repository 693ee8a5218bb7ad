//! An output is checked before the work, and then appears whole.

use std::fs;
use std::path::Path;

use synth_reports::{Files, OutputFile};

fn refusal(path: &Path, input: &Path) -> String {
    let mut files = Files::new();
    files.input(input).unwrap();
    let brief = files.output(path).unwrap_err().brief();
    brief.strip_prefix(&format!("cannot write {}: ", path.display())).unwrap().into()
}

#[test]
fn nothing_changes_until_the_write_and_nothing_else_is_left() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    for (old, new) in [(None, "first"), (Some("first"), "2nd")] {
        let file = OutputFile::new(&path).unwrap();
        assert_eq!(fs::read_to_string(&path).ok().as_deref(), old);
        file.write(new.as_bytes()).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), new);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn what_cannot_be_written_is_found_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    fs::write(at("in.csv"), "input").unwrap();
    fs::write(at("locked.csv"), "kept").unwrap();
    let mut permissions = fs::metadata(at("locked.csv")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(at("locked.csv"), permissions).unwrap();
    for (name, expected) in [
        ("./in.csv", "it is also an input"),
        (".", "it is a folder"),
        ("new/", "it does not name a file"),
        ("locked.csv", "it is read-only"),
        ("missing/out.csv", &format!("there is no folder {}", at("missing").display())),
    ] {
        assert_eq!(refusal(&at(name), &at("in.csv")), expected);
    }
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_and_permissions_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (link, target) = (folder.path().join("link"), folder.path().join("target"));
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    assert_eq!(refusal(&link, &target), "it is also an input");
    OutputFile::new(&link).unwrap().write(b"new").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&target).unwrap(), "new");
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}
