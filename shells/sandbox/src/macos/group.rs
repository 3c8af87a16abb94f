//! Starts a command as a process group that does not outlive the host.

use std::fs;
use std::io::{self, PipeReader, Write};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group, setsid, test_kill_process_group};

/// macOS has no signal for a parent's death, but a dead host's pipes close.
const KEEPER: &str = r#"read -r group || exit; read -r _; kill -s KILL -- "-$group""#;

/// How many descriptors other threads may open between the count and the fork.
const OPENED_MEANWHILE: RawFd = 256;

/// Dropping it kills the group.
pub struct Group {
    /// The command's shell.
    pub leader: Child,
    /// `None` once the group is empty, since its number could then be given to a stranger.
    id: Option<Pid>,
    _keeper: Keeper,
}

/// It runs outside the sandbox, where commands cannot signal it.
struct Keeper(Child);

impl Group {
    /// Also returns the pipe that has the command's stdout and stderr.
    pub fn start(mut command: Command) -> io::Result<(Self, PipeReader)> {
        let mut keeper = Keeper::start()?;
        let (pipe, output) = io::pipe()?;
        command.stdin(Stdio::null()).stderr(output.try_clone()?).stdout(output);
        let leader = spawn_apart(command)?;
        let id = Pid::from_child(&leader);
        let told = keeper.watch(id);
        let group = Self { leader, id: Some(id), _keeper: keeper };
        told.map(|()| (group, pipe))
    }

    pub fn kill(&self) {
        if let Some(id) = self.id {
            let _ = kill_process_group(id, Signal::KILL);
        }
    }

    /// Ask only once the leader has been waited for.
    pub fn is_empty(&mut self) -> bool {
        self.id = self.id.filter(|id| test_kill_process_group(*id).is_ok());
        self.id.is_none()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        let _ = self.leader.wait();
    }
}

impl Keeper {
    fn start() -> io::Result<Self> {
        #[expect(clippy::disallowed_methods, reason = "this crate starts processes")]
        let mut command = Command::new("/bin/sh");
        command.args(["-c", KEEPER, "sandbox-keeper"]).env_clear().current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        spawn_apart(command).map(Self)
    }

    fn watch(&mut self, group: Pid) -> io::Result<()> {
        let pipe = self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        pipe.write_all(format!("{}\n", group.as_raw_pid()).as_bytes())
    }
}

impl Drop for Keeper {
    /// It dies before its pipe closes, and so kills nothing.
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The child gets neither the user's terminal nor the host's descriptors, such as the log's.
#[expect(unsafe_code, reason = "only code between fork and exec can do either")]
fn spawn_apart(mut command: Command) -> io::Result<Child> {
    let open = fs::read_dir("/dev/fd")?.flatten();
    let numbers = open.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    let last = numbers.max().unwrap_or(0) + OPENED_MEANWHILE;
    let detach = move || {
        setsid()?;
        for number in 3..=last {
            // SAFETY: it touches no memory, and merely fails on a number that is not open.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        Ok(())
    };
    // SAFETY: `detach` makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(detach) }.spawn()
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    #[expect(clippy::disallowed_methods, reason = "this crate starts processes")]
    fn the_keeper_kills_the_group_when_its_pipe_closes() {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "sleep 20 & wait"]);
        let (mut group, pipe) = Group::start(command).unwrap();
        drop(group._keeper.0.stdin.take());
        assert_eq!(group.leader.wait().unwrap().signal(), Some(libc::SIGKILL));
        assert_eq!(io::read_to_string(pipe).unwrap(), "");
    }
}
