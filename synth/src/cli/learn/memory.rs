//! How much memory this process can have: the machine's, or less in a container or a cluster's job.

use std::fs::read_to_string;
use std::path::Path;

/// In bytes, if it is known.
pub fn available() -> Option<u64> {
    let total = |mut system: sysinfo::System| {
        system.refresh_memory();
        system.total_memory()
    };
    let [groups, mounts] = ["/proc/self/cgroup", "/proc/self/mountinfo"]
        .map(|path| read_to_string(path).unwrap_or_default());
    let installed = sysinfo::System::new().ok().map(total).filter(|&bytes| bytes > 0);
    installed.into_iter().chain(cgroup_limit(&groups, &mounts)).min()
}

/// The tightest limit of the process's cgroups and their ancestors, of version 1 or 2.
fn cgroup_limit(groups: &str, mounts: &str) -> Option<u64> {
    let limit = |mount: &str| {
        let fields: Vec<&str> = mount.split(' ').collect();
        // A container mounts only the part of the hierarchy that lies under `root`.
        let [_, _, _, root, point, .., kind, _, options] = fields[..] else { return None };
        let (controller, file) = match kind {
            "cgroup2" => ("", "memory.max"),
            "cgroup" if lists(options, "memory") => ("memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let mut entries = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let (_, group) = entries.find(|(controllers, _)| lists(controllers, controller))?;
        let read = |group| read_to_string(Path::new(point).join(group).join(file)).ok();
        let ancestors = Path::new(group).strip_prefix(root).ok()?.ancestors();
        ancestors.filter_map(|group| read(group)?.trim().parse::<u64>().ok()).min()
    };
    mounts.lines().filter_map(limit).min()
}

fn lists(list: &str, name: &str) -> bool {
    list.split(',').any(|item| item == name)
}

#[test]
fn the_tightest_limit_above_the_process_counts() {
    let folder = tempfile::tempdir().unwrap();
    for (group, limit) in [
        ("", "9000"),
        ("job", "500"),
        ("job/step", "max"),
        ("job/step/task", "700"),
        ("job/other", "100"),
    ] {
        let group = folder.path().join(group);
        std::fs::create_dir_all(&group).unwrap();
        std::fs::write(group.join("memory.max"), format!("{limit}\n")).unwrap();
        std::fs::write(group.join("memory.limit_in_bytes"), limit.replace('0', "1")).unwrap();
    }
    let (one, two) = ("cgroup cgroup rw,cpu,memory", "cgroup2 cgroup2 rw");
    for (groups, root, kind, expected) in [
        ("0::/job/step/task", "/", two, Some(500)),
        ("0::/job/other", "/", two, Some(100)),
        ("0::/", "/", two, Some(9000)),
        ("0::/box/job/step", "/box", two, Some(500)),
        ("5:pids:/job/other\n4:cpu,memory:/job/step/task\n0::/", "/", one, Some(511)),
        ("4:cpu:/job", "/", "cgroup cgroup rw,cpu", None),
    ] {
        let mount = format!("40 36 0:36 {root} {} rw shared:9 - {kind}", folder.path().display());
        assert_eq!(cgroup_limit(groups, &mount), expected, "{groups}");
    }
}
