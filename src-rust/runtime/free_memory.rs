//! How much more memory this process may use.

use std::{fs, path::Path};

use sysinfo::{MemoryRefreshKind, System};

/// The first version of cgroups writes a number above this for a group without a limit.
const NO_LIMIT: u64 = 1 << 62;

/// Bytes: the least that the machine, any enclosing cgroup and the address-space limit leave.
pub fn free_memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = [
        cgroup_room(Path::new("/sys/fs/cgroup"), &memberships),
        address_space_room(),
    ];
    limits
        .into_iter()
        .flatten()
        .fold(system.available_memory(), u64::min)
}

/// The first word after `label` in a file, if that is a number.
fn number_after(path: &Path, label: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines()
        .find_map(|line| line.strip_prefix(label))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// `sysinfo` reads only the root cgroup, and a limit may be set on any group above the process.
fn cgroup_room(mount: &Path, memberships: &str) -> Option<u64> {
    let rooms = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, limits, [usage, reclaimable]) = match controllers {
            // Past `memory.high` a process is not killed, but slowed almost to a stop.
            "" => (
                mount.to_owned(),
                &["memory.max", "memory.high"][..],
                ["memory.current", "inactive_file "],
            ),
            _ if controllers.split(',').any(|name| name == "memory") => (
                mount.join("memory"),
                &["memory.limit_in_bytes"][..],
                ["memory.usage_in_bytes", "total_inactive_file "],
            ),
            _ => return None,
        };
        let own = root.join(group.trim_start_matches('/'));
        let enclosing = own
            .ancestors()
            .take_while(|folder| folder.starts_with(&root));
        let room = |folder: &Path| {
            let limit = |file: &&str| number_after(&folder.join(file), "");
            // Most groups have no limit, and their statistics are slow to read.
            let limit = limits
                .iter()
                .filter_map(limit)
                .min()
                .filter(|&bytes| bytes < NO_LIMIT)?;
            let cache = number_after(&folder.join("memory.stat"), reclaimable).unwrap_or(0);
            let used = number_after(&folder.join(usage), "")?.saturating_sub(cache);
            Some(limit.saturating_sub(used))
        };
        enclosing.filter_map(room).min()
    });
    rooms.min()
}

fn address_space_room() -> Option<u64> {
    let limit = number_after(Path::new("/proc/self/limits"), "Max address space")?;
    Some(limit.saturating_sub(1024 * number_after(Path::new("/proc/self/status"), "VmSize:")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_cgroup_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("jobs/memory.max", "1000\n"),
            ("jobs/memory.current", "700\n"),
            ("jobs/memory.stat", "anon 600\ninactive_file 100\n"),
            ("jobs/one/memory.max", "max\n"),
            ("jobs/one/memory.current", "50\n"),
            ("jobs/one/memory.high", "max\n"),
            ("jobs/slowed/memory.max", "300\n"),
            ("jobs/slowed/memory.high", "200\n"),
            ("jobs/slowed/memory.current", "50\n"),
            ("only/memory.max", "max\n"),
            ("only/memory.high", "80\n"),
            ("only/memory.current", "50\n"),
            ("memory/memory.limit_in_bytes", "90\n"),
            ("memory/memory.usage_in_bytes", "20\n"),
        ] {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(cgroup_room(mount.path(), "0::/jobs/one\n"), Some(400));
        assert_eq!(cgroup_room(mount.path(), "0::/jobs/slowed\n"), Some(150));
        assert_eq!(cgroup_room(mount.path(), "0::/only\n"), Some(30));
        assert_eq!(
            cgroup_room(mount.path(), "3:cpu:/x\n4:memory:/hidden/by/docker\n"),
            Some(70)
        );
        assert_eq!(cgroup_room(mount.path(), "0::/\n"), None);
    }
}
