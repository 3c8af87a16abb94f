//! Which users and groups exist in the full tier's user namespace.

use std::{fs, io};

use rustix::process::{Pid, getegid, geteuid};
use rustix::thread::{self, CapabilitySet};

const NEEDED_TO_MAP_ALL: CapabilitySet = CapabilitySet::SETUID
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETFCAP)
    .union(CapabilitySet::CHOWN);

/// Every id keeps its number. Root maps them all, so that it can work in another user's files.
pub struct Ids {
    users: Vec<Range>,
    groups: Vec<Range>,
    /// One group that root leaves out. Its capabilities then do not open that group's files.
    pub foreign_group: Option<u32>,
}

/// The first id, and how many.
type Range = (u32, u32);

impl Ids {
    pub fn of_host() -> io::Result<Self> {
        let (user, group) = (geteuid(), getegid().as_raw());
        if user.is_root() && thread::capabilities(None)?.effective.contains(NEEDED_TO_MAP_ALL) {
            let mut groups = ranges("/proc/self/gid_map")?;
            if let Some((first, count @ 2..)) = groups.last_mut() {
                *count -= 1;
                let foreign_group = Some(*first + *count);
                return Ok(Self { users: ranges("/proc/self/uid_map")?, groups, foreign_group });
            }
        }
        Ok(Self { users: vec![(user.as_raw(), 1)], groups: vec![(group, 1)], foreign_group: None })
    }

    pub fn give_to(&self, pid: Pid) -> io::Result<()> {
        let write =
            |name, text: &str| fs::write(format!("/proc/{}/{name}", pid.as_raw_pid()), text);
        let line = |&(first, count): &Range| format!("{first} {first} {count}\n");
        write("setgroups", "deny")?;
        write("uid_map", &self.users.iter().map(line).collect::<String>())?;
        write("gid_map", &self.groups.iter().map(line).collect::<String>())
    }
}

fn ranges(map: &str) -> io::Result<Vec<Range>> {
    let range = |line: &str| {
        let mut numbers = line.split_whitespace().map(str::parse);
        Some((numbers.next()?.ok()?, numbers.nth(1)?.ok()?))
    };
    Ok(fs::read_to_string(map)?.lines().filter_map(range).collect())
}
