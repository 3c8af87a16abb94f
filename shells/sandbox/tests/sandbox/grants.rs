//! What a policy and one command's extras open and close, and what a denial says.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{fs, future};

use flynn_sandbox::{Exit, Extras, Policy, Refusal, SandboxError, Shell, Tier, Veil};

use crate::fixture::{NO_EXTRAS, World, block_on, run, run_with, skip, text, text_with, tier};

fn readable(path: PathBuf) -> Extras {
    Extras { readable: vec![path], ..Extras::default() }
}

fn writable(path: PathBuf) -> Extras {
    Extras { writable: vec![path], ..Extras::default() }
}

#[track_caller]
fn assert_unreadable(shell: &Shell, path: &str, extras: &Extras) {
    let said = run_with(shell, &format!("LC_ALL=C cat {path}"), extras).output.text;
    assert_eq!(said, format!("cat: {path}: Permission denied\n"));
}

#[test]
fn an_extra_root_may_be_a_folder_or_a_file() {
    let world = World::new();
    fs::create_dir(world.path("extra")).unwrap();
    let writable = vec![world.path("extra"), world.path("home/notes")];
    let shell = Shell::new(Policy { writable, ..world.policy() }).unwrap();
    let command = "echo a > a && mv a ../extra && cp ../extra/a ../home/notes && cat ../home/notes";
    assert_eq!(text(&shell, command), "a\n");
    assert_eq!(run(&shell, "touch ../home/beside").exit, Exit::Code(1));
}

#[test]
fn a_writable_extra_lasts_for_one_command() {
    let (world, apart) = (World::new(), World::new());
    let shell = world.shell();
    for file in [world.path("home/notes"), apart.path("home/notes")] {
        let (write, extras) = (format!("echo x > {}", file.display()), writable(file.clone()));
        assert_eq!(shell.refusal(&file, &NO_EXTRAS), Some(Refusal::ReadOnly));
        assert_eq!(shell.refusal(&file, &extras), None);
        text_with(&shell, &format!("{write} && touch here $TMPDIR/there"), &extras);
        assert_eq!(fs::read_to_string(&file).unwrap(), "x\n");
        assert_unreadable(&shell, "../home/.ssh/key", &extras);
        assert_eq!(run(&shell, &write).exit, Exit::Code(1));
    }
    let attempt =
        |name| block_on(shell.run("true", &writable(world.path(name)), future::pending()));
    assert!(matches!(attempt("missing"), Err(SandboxError::Path { .. })));
    for name in ["home", "home/.ssh/key", "/"] {
        assert!(matches!(attempt(name), Err(SandboxError::Overlap { .. })), "{name}");
    }
}

#[test]
fn a_readable_extra_opens_what_it_names_unless_that_is_denied() {
    let world = World::new();
    world.write("home/.ssh/hosts", "hosts");
    world.write("home/.ssh/never", "secret");
    let [folder, key, never] =
        ["", "/key", "/never"].map(|it| world.path(&format!("home/.ssh{it}")));
    let shell = Shell::new(Policy { denied: vec![never.clone()], ..world.policy() }).unwrap();

    let one_file = readable(world.path("home/.ssh/hosts"));
    assert_eq!(text_with(&shell, "cat ../home/.ssh/hosts", &one_file), "hosts");
    for extras in [&one_file, &readable(world.path("home")), &NO_EXTRAS] {
        assert_unreadable(&shell, "../home/.ssh/key", extras);
        assert_eq!(shell.refusal(&key, extras), Some(Refusal::Hidden(folder.clone())));
    }
    let whole = readable(folder);
    assert_eq!(text_with(&shell, "cat ../home/.ssh/key", &whole), "secret");
    assert_eq!(run_with(&shell, "echo x > ../home/.ssh/key", &whole).exit, Exit::Code(1));
    assert_eq!(shell.refusal(&key, &whole), Some(Refusal::ReadOnly));
    for extras in [&whole, &readable(never.clone())] {
        assert_unreadable(&shell, "../home/.ssh/never", extras);
        assert_eq!(shell.refusal(&never, extras), Some(Refusal::Denied(never.clone())));
    }
}

#[test]
fn one_commands_extras_cannot_be_borrowed_by_another() {
    let world = World::new();
    let shell = world.shell();
    let holder = "exec 3< ../home/.ssh/key; sleep 300 &> /dev/null & printf $!";
    let pid = text_with(&shell, holder, &readable(world.path("home/.ssh")));
    for path in ["fd/3", "cwd/../home/.ssh/key"] {
        assert_unreadable(&shell, &format!("/proc/{pid}/{path}"), &NO_EXTRAS);
    }
}

#[test]
fn extra_variables_replace_the_usual_ones() {
    let world = World::new();
    let shell = world.shell();
    let set = |name: &str| Extras { env: vec![(name.into(), "a b".into())], ..Extras::default() };
    assert_eq!(text_with(&shell, "env | grep ^PAGER=", &set("PAGER")), "PAGER=a b\n");
    assert_eq!(text(&shell, "echo $PAGER"), "cat\n");
    for name in ["", "A=B", "A\0B"] {
        assert!(block_on(shell.run("true", &set(name), future::pending())).is_err());
    }
}

#[test]
fn a_veil_shows_only_its_exceptions() {
    let world = World::new();
    fs::create_dir_all(world.path("original/sub/modules")).unwrap();
    for name in ["code", "sub/code", "sub/modules/library"] {
        world.write(&format!("original/{name}"), "text");
    }
    let veil =
        Veil { folder: world.path("original"), except: vec![world.path("original/sub/modules")] };
    let shell = Shell::new(Policy { veil: Some(veil), ..world.policy() }).unwrap();
    world.write("original/later", "text");
    assert_eq!(text(&shell, "cat ../original/sub/modules/library"), "text");
    for name in ["code", "sub/code", "later"] {
        assert_unreadable(&shell, &format!("../original/{name}"), &NO_EXTRAS);
    }
}

#[test]
fn paths_in_the_workspace_are_protected_or_the_policy_is_refused() {
    let world = World::new();
    let (denied, read_only) = (vec![world.path("work/.env")], vec![world.path("work/a/settings")]);
    for tier in [Tier::Basic, Tier::Unconfined] {
        let policy = Policy { tier: Some(tier), ..world.policy() };
        let denying = Policy { denied: denied.clone(), ..policy.clone() };
        for policy in [denying, Policy { read_only: read_only.clone(), ..policy }] {
            assert!(matches!(Shell::new(policy), Err(SandboxError::Unenforceable { .. })));
        }
    }
    if tier() != Tier::Full {
        return;
    }
    let shell = Shell::new(Policy { denied, read_only, ..world.policy() }).unwrap();
    assert_eq!(text(&shell, "ls -A"), "");
    assert_eq!(fs::read_dir(world.path("work")).unwrap().count(), 0);

    world.write("work/.env", "secret");
    fs::create_dir(world.path("work/a")).unwrap();
    world.write("work/a/settings", "kept");
    assert_unreadable(&shell, ".env", &NO_EXTRAS);
    assert_unreadable(&shell, ".env", &writable(world.path("work")));
    assert!(!run(&shell, "grep -r secret .").output.text.contains("secret"));
    run(&shell, "echo x > a/settings; rm a/settings; mv a b");
    assert_eq!(text(&shell, "touch a/beside && cat a/settings"), "kept");
    assert_eq!(shell.refusal(&world.path("work/a/settings"), &NO_EXTRAS), Some(Refusal::ReadOnly));
    assert_eq!(shell.refusal(&world.path("work/a/beside"), &NO_EXTRAS), None);
}

#[test]
fn a_protected_symlink_stays_and_so_does_what_it_leads_to() {
    if tier() != Tier::Full {
        return;
    }
    let world = World::new();
    world.write("work/real", "kept");
    symlink("real", world.path("work/link")).unwrap();
    let read_only = vec![world.path("work/link")];
    let shell = Shell::new(Policy { read_only, ..world.policy() }).unwrap();
    run(&shell, "echo x > link; echo x > real; rm link; echo x > link");
    assert_eq!(text(&shell, "readlink link; cat link"), "real\nkept");
}

#[test]
fn the_full_tiers_tmp_is_private_and_lasts_for_the_run() {
    if tier() != Tier::Full {
        return;
    }
    let (world, apart) = (World::new(), World::within("/tmp".as_ref()));
    let file = format!("{}-new", apart.root.display());
    let shell = world.shell();
    text(
        &shell,
        &format!("echo kept > {file}; echo x > /dev/shm/x; ! test -e {}", apart.root.display()),
    );
    assert!(!fs::exists(&file).unwrap());
    // A second shell that comes and goes takes nothing away.
    drop(world.shell());
    assert_eq!(
        text(&shell, &format!("cat /dev/shm/x {file}; ls -A $TMPDIR/.sandbox")),
        "x\nkept\n"
    );
    drop(shell);
    assert_eq!(text(&world.shell(), &format!("cat {file}")), "kept\n");
}

#[test]
fn a_link_planted_among_the_sandboxs_own_files_is_not_followed() {
    if tier() != Tier::Full {
        return;
    }
    for name in [".sandbox", ".sandbox/tmp", ".sandbox/layers"] {
        let world = World::new();
        let link = world.path("temp").join(name);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(world.path("home"), link).unwrap();
        assert!(Shell::new(world.policy()).is_err());
        assert_eq!(fs::read_dir(world.path("home")).unwrap().count(), 2);
    }
}

#[test]
fn a_secret_replaced_while_a_command_runs_stays_hidden() {
    // Under /tmp only the mask hides it, and that goes with the old file.
    let Ok(folder) = tempfile::tempdir_in("/var/tmp") else {
        return skip("/var/tmp cannot be used");
    };
    let world = World::within(folder.path());
    world.write("home/.netrc", "old");
    let shell = world.shell();
    let replace = async {
        world.pid_in("ready").await;
        world.write("new", "secret");
        fs::rename(world.path("new"), world.path("home/.netrc")).unwrap();
        world.write("work/go", "");
        future::pending().await
    };
    let command = "echo $$ > ready; until [ -e go ]; do sleep 0.01; done; cat ../home/.netrc";
    assert_eq!(block_on(shell.run(command, &NO_EXTRAS, replace)).unwrap().exit, Exit::Code(1));
}

#[test]
fn granting_all_of_tmp_shows_the_hosts() {
    let (world, apart) = (World::new(), World::within("/tmp".as_ref()));
    let shell = Shell::new(Policy { hidden: Vec::new(), ..world.policy() }).unwrap();
    let command = format!("touch here {}", apart.path("new").display());
    text_with(&shell, &command, &writable("/tmp".into()));
    assert!(apart.path("new").exists());
}
