use flynn_sandbox::{Exit, Job, JobId, JobState, MAX_JOBS, SandboxError};

use crate::fixture::{DAEMON, NO_EXTRAS, World, block_on, eventually, exists, is_running};

#[test]
fn a_job_is_listed_read_in_parts_and_ends() {
    let world = World::new();
    let shell = world.shell();
    // The pause falls inside a character.
    let command = r"printf 'a\346\227'; echo $$ > paused
        until [ -e go ]; do sleep 0.01; done; printf '\245b'; exit 4";
    let id = block_on(shell.start_job(command, &NO_EXTRAS)).unwrap();
    let running = Job { id: JobId(1), command: command.into(), state: JobState::Running };
    assert_eq!(shell.jobs(), [running]);

    world.pid("paused");
    assert_eq!(shell.read_job(id).unwrap().1.text, "a");
    assert_eq!(shell.read_job(id).unwrap().1.text, "");
    world.write("work/go", "");
    eventually("the job ends", || shell.jobs()[0].state != JobState::Running);
    let (state, output) = shell.read_job(id).unwrap();
    assert_eq!((state, output.text.as_str()), (JobState::Ended(Exit::Code(4)), "日b"));
}

#[test]
fn stopping_a_job_kills_its_tree_alone() {
    let world = World::with_probe();
    let shell = world.shell();
    let start = |name| {
        block_on(shell.start_job(&format!("echo up; {DAEMON} {name}; sleep 300"), &NO_EXTRAS))
    };
    let (first, second) = (start("first").unwrap(), start("second").unwrap());
    let pids = [world.pid("first"), world.pid("second")];

    let (state, output) = block_on(shell.stop_job(first)).unwrap();
    assert_eq!((state, output.text.as_str()), (JobState::Ended(Exit::Stopped), "up\n"));
    assert!(!exists(pids[0]) && is_running(pids[1]));

    block_on(shell.stop_all());
    assert!(!exists(pids[1]));
    assert_eq!(shell.read_job(second).unwrap().0, JobState::Ended(Exit::Stopped));
}

#[test]
fn stopping_an_ended_job_kills_what_it_left() {
    let world = World::with_probe();
    let shell = world.shell();
    let id = block_on(shell.start_job(&format!("{DAEMON} daemon"), &NO_EXTRAS)).unwrap();
    let daemon = world.pid("daemon");
    eventually("the job ends", || shell.jobs()[0].state != JobState::Running);
    assert_eq!(block_on(shell.stop_job(id)).unwrap().0, JobState::Ended(Exit::Code(0)));
    assert!(!exists(daemon));
}

#[test]
fn an_unknown_job_is_none() {
    let world = World::new();
    let shell = world.shell();
    assert_eq!(shell.read_job(JobId(1)), None);
    assert_eq!(block_on(shell.stop_job(JobId(0))), None);
}

#[test]
fn running_and_listed_jobs_are_capped() {
    let world = World::new();
    let shell = world.shell();
    let start = || block_on(shell.start_job("sleep 300", &NO_EXTRAS));
    let mut newest = (0..MAX_JOBS).map(|_| start().unwrap()).max().unwrap();
    assert!(matches!(start(), Err(SandboxError::TooManyJobs)));
    for _ in 0..70 {
        block_on(shell.stop_job(newest)).unwrap();
        newest = start().unwrap();
    }
    let jobs = shell.jobs();
    assert_eq!(jobs.len(), 64);
    assert_eq!(jobs.iter().filter(|job| job.state == JobState::Running).count(), MAX_JOBS);
}
