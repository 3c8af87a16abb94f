//! Forks, dry runs, and the patches and merges that come of them.

use flynn_fake::{Fake, Protocol, Turn};
use serde_json::json;

use crate::files::files;
use crate::scene::{Ran, Scene, bash};
use crate::undo::commands;

#[test]
fn a_fork_goes_on_with_that_moment_s_conversation_and_leaves_its_parent_alone() {
    let turns = [
        bash("echo 1 > f; echo first"),
        bash("echo 2 > f; echo second"),
        Turn::text("Done."),
        bash("cat f; pwd; echo 3 > f"),
        Turn::text("Forked."),
    ];
    let scene = Scene::script(turns);
    let ran = scene.goal(&["--json", "--verify", "test -s f", "--label", "first try"]).exits(0);
    let (parent, at) = (ran.id(), ran.ends("tool").remove(0));
    let parent_log = || scene.run(&["replay", "first try", "--json"]).exits(0).stdout;
    assert_eq!(parent_log(), ran.stdout);

    let fork = scene
        .run(&[
            "fork",
            &parent,
            "--at",
            &at,
            "--into",
            "../fork",
            "Try again.",
            "--json",
            "--model",
            "openai:gpt-4o",
        ])
        .exits(0);
    let (first, result) = (fork.lines().remove(0), fork.json());
    assert_eq!(
        [&first["type"], &first["seq"]],
        [&json!("run.forked"), &json!(at.parse::<u64>().unwrap() + 1)]
    );
    assert_eq!([&result["status"], &result["turns"]], [&json!("verified"), &json!(2)]);
    let request = scene.last_request();
    assert_eq!(request.user_texts(), ["Do the job.", "Try again."]);
    let folder = scene.root.join("fork").display().to_string();
    assert_eq!(scene.results(), ["first", &format!("1\n{folder}")]);
    assert!(request.system.contains(&folder) && request.model == "gpt-4o");
    assert_eq!([scene.read("f"), scene.read("../fork/f")], ["2\n", "3\n"]);
    assert_eq!(parent_log(), ran.stdout);

    let listed = scene.run(&["runs"]).stdout;
    assert!(
        listed.contains("[first try] Do the job.\n")
            && listed.ends_with(&format!("└─ fork at {at}\n")),
        "{listed}"
    );
    let compared = scene.run(&["diff", &parent, &fork.id()]).exits(0).stdout;
    for part in [
        "after 2 shared actions",
        "bash: echo 2 > f",
        "user: Try again.",
        "f (modified)",
        "-2\n+3",
        "gpt-4o",
    ] {
        assert!(compared.contains(part), "no `{part}` in:\n{compared}");
    }
}

#[test]
fn a_fork_s_record_verifies_alone_and_its_parent_cannot_be_erased_first() {
    let scene = commands(&["echo 1 > f"]);
    let ran = scene.goal(&["--json"]);
    let fork = scene
        .run(&["fork", "--last", "--at", &ran.ends("tool")[0], "--json", "--max-turns", "0"])
        .exits(0);
    assert_eq!(fork.json()["status"], "parked");
    assert_eq!(scene.read(&format!("../project.fork-{}/f", fork.id())), "1\n");
    scene.run(&["resume", &fork.id()]).exits(4).says("turn limit of 0");
    scene.run(&["resume", &fork.id(), "--max-turns", "5"]).exits(0);
    let last = scene.run(&["replay", &fork.id(), "--json"]).ends("model").pop().unwrap();
    let second = scene.run(&["fork", &fork.id(), "--at", &last, "--json"]).exits(0).id();

    let key = scene.run(&["spine", "key"]).stdout;
    for (run, flags) in [(&fork.id(), &[][..]), (&second, &[]), (&second, &["--with-content"])] {
        scene.run(&[&["spine", "export", run, "--out", "../file"], flags].concat()).exits(0);
        scene.run(&["spine", "verify", "--file", "../file", "--key", &key]).exits(0);
    }
    scene.run(&["replay", "../file", "--check"]).exits(0);
    scene.run(&["spine", "erase", &ran.id()]).exits(1).says("erase that first");
    for run in [second, fork.id(), ran.id()] {
        scene.run(&["spine", "erase", &run]).exits(0);
    }
}

#[test]
fn a_fork_is_refused_a_bad_event_or_folder_and_nothing_is_made() {
    let scene = commands(&["echo 1 > f"]);
    scene.goal(&[]).exits(0);
    scene.write("../full/file", "");
    for (flags, why) in [
        (["--at", "0", "--into", "../new"], "has only events 1 to"),
        (["--at", "99", "--into", "../new"], "has only events 1 to"),
        (["--at", "2", "--into", "../full"], "not empty"),
        (["--at", "2", "--into", "sub/new"], "inside the run's own folder"),
        (["--at", "2", "--verify", "true"], "with a message"),
    ] {
        scene.run(&[&["fork", "--last"], &flags[..]].concat()).exits(2).says(why);
    }
    assert!(!scene.path("../new").exists() && !scene.path("sub").exists());
    assert_eq!(scene.run(&["runs"]).stdout.lines().count(), 2);
}

#[test]
fn a_rewind_in_place_takes_files_and_conversation_back_together() {
    let scene = Scene::script([
        bash("echo 1 > f; echo first"),
        bash("echo 2 > f"),
        Turn::text("Done."),
        Turn::text("Again."),
    ]);
    let at = scene.goal(&["--json"]).ends("tool").remove(0);
    scene.run(&["fork", "--last", "--at", &at, "--here", "Stop there."]).exits(2).says("--yes");
    scene
        .run(&["fork", "--last", "--at", &at, "--here", "--yes", "Stop there."])
        .exits(0)
        .says("requests sent to");
    assert_eq!((scene.read("f"), scene.results()), ("1\n".into(), vec!["first".into()]));
}

#[test]
fn twenty_forks_of_a_long_run_store_little() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|request| match request.replies() {
            40 => Turn::text("Done."),
            step => bash(&format!("head -c 6000 /dev/urandom | od -An -tx8; echo {step} > f")),
        }),
    );
    let ran = scene.goal(&["--json"]).exits(0);
    let stored = || {
        let usage = scene.run(&["gc", "--dry-run", "--json"]).json();
        ["event_bytes", "text_bytes", "snapshot_bytes"]
            .map(|part| usage[part].as_u64().unwrap())
            .iter()
            .sum::<u64>()
    };
    let before = stored();
    ran.ends("tool")[20..]
        .iter()
        .for_each(|at| _ = scene.run(&["fork", &ran.id(), "--at", at]).exits(0));
    assert!(before > 250_000 && stored() - before < 20 * 4_000, "{before} to {}", stored());
}

#[test]
fn a_run_s_diff_is_a_patch_that_git_takes_and_holds_no_secret() {
    let script = "sed -i s/1/one/ text; chmod +x text; rm gone; printf '\\0\\1' > binary; printf x > 'a b'; ln -s text link; echo hunter2 >> .env; mv id.pem moved";
    let scene = commands(&[script]);
    scene.sh("seq 9 > text; echo x > gone; echo swordfish > .env; echo swordfish key > id.pem");
    if !scene.commit() {
        return;
    }
    scene.sh("cp -a . ../other");
    scene.goal(&[]).exits(0);
    let patch = scene.run(&["diff", "--last"]).exits(0).says(".env (not in the patch").stdout;
    scene.write("../patch", &patch);
    scene.sh("cd ../other; git apply ../patch; echo hunter2 >> .env; mv id.pem moved");
    assert_eq!(files(&scene.path("../other")), scene.files());

    scene.run(&["spine", "export", "--last", "--out", "../bundle", "--with-content"]).exits(0);
    scene.run(&["replay", "--last", "--html", "../page"]).exits(0);
    for exported in ["../patch", "../bundle", "../page"] {
        let text =
            String::from_utf8_lossy(&std::fs::read(scene.path(exported)).unwrap()).into_owned();
        assert!(text.contains("one") && !text.contains("swordfish"), "{exported}");
    }
}

#[test]
fn a_dry_run_changes_nothing_until_it_is_merged() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|request| {
            let original = request.user_texts()[0];
            match request.replies() {
                0 => bash(&format!(
                    "sed -i s/1/one/ text; cat node_modules/dep/lib > new; echo x > {original}/out; echo x > node_modules/dep/lib"
                )),
                1 => {
                    Turn::call("write", json!({"path": format!("{original}/out"), "content": "x"}))
                }
                3 => bash("cat new > again"),
                _ => Turn::text("Done."),
            }
        }),
    );
    scene.write("text", "1\n2\n3\n4\n5\n6\n");
    scene.write("node_modules/dep/lib", "library\n");
    scene.write("../shared/file", "");
    scene.config(&format!("allow_write = ['{}']", scene.root.display().to_string() + "/shared"));
    let start = scene.files();
    let project = scene.path("").display().to_string();
    scene
        .run(&[
            "goal",
            &project,
            "--dry-run",
            "--verify",
            "test -s new && ! touch \"$HOME/../shared/x\"",
        ])
        .exits(0)
        .says("+one")
        .says("flynn merge");
    assert!(scene.results()[1].starts_with("Denied"));
    scene.run(&["resume", "--last", "More."]).exits(0).says("a copy of");
    assert_eq!(scene.files(), start);
    assert_eq!(scene.root.join("tmp").read_dir().unwrap().count(), 0);
    scene.run(&["undo", "--last", "--yes"]).exits(2).says("was not merged");

    scene.sh("sed -i s/6/mine/ text");
    let mine = scene.files();
    scene.run(&["merge", "--last"]).exits(0);
    assert_eq!(
        ["text", "new", "again"].map(|name| scene.read(name)),
        ["one\n2\n3\n4\n5\nmine\n", "library\n", "library\n"]
    );
    scene.run(&["undo", "--last", "--yes"]).exits(0);
    assert_eq!(scene.files(), mine);
}

#[test]
fn a_merge_never_overwrites_what_changed_at_home() {
    let scene = Scene::script([
        Turn::text("Done."),
        bash("echo fork > f; echo fork > g"),
        Turn::text("Done."),
    ]);
    scene.write("f", "start\n");
    let parent = scene.goal(&["--json"]).id();
    let fork = scene.run(&["fork", &parent, "--at", "1", "Change it.", "--json"]).exits(0).id();
    scene.write("f", "mine\n");
    scene.run(&["merge", &parent]).exits(2).says("here already");
    scene.run(&["merge", &fork]).exits(1).says("conflicts");
    assert_eq!([scene.read("f"), scene.read("g")], ["mine\n", "fork\n"]);
}

#[test]
fn a_label_names_one_run() {
    let scene = commands(&[]);
    let run = scene.goal(&["--json", "--label", "good"]).id();
    scene.goal(&["--label", "good"]).exits(2).says("already");
    scene.run(&["label", &run, "beef"]).exits(2).says("could be the start of a run's id");
    scene.run(&["label", "good", "better"]).exits(0);
    assert_eq!(scene.run(&["status", "better", "--json"]).exits(0).json()["id"], run);
    scene.run(&["label", "better"]).exits(0);
    scene.run(&["status", "better"]).exits(2);
}

#[test]
fn a_secret_stays_one_when_it_is_moved_copied_or_no_longer_ignored() {
    let steps = [
        "echo '*.orig' > .gitignore; cp open open.orig; echo more >> open",
        "echo x >> local.conf; rm -r notes",
        "mv .env env.bak; cp id.pem copy",
        "echo x >> env.bak",
    ];
    let scene = Scene::script(steps.map(bash).into_iter().chain([
        Turn::text("Done."),
        bash("rm copy; echo x | tee -a local.conf >> env.bak"),
        Turn::text("Done."),
    ]));
    scene.sh("printf 'local.conf\nnotes\n' > .gitignore; mkdir notes; echo public > open");
    for (number, name) in ["local.conf", "notes/a", ".env", "id.pem"].iter().enumerate() {
        scene.write(name, format!("swordfish {number}\n"));
    }
    scene.goal(&[]).exits(0);
    scene.run(&["resume", "--last", "More."]).exits(0);
    for shown in [&["diff", "--last"][..], &["replay", "--last", "--json"]] {
        let text = scene.run(shown).exits(0).stdout;
        assert!(text.contains("+more") && !text.contains("swordfish"), "{text}");
    }
}

#[test]
fn a_second_merge_brings_what_the_run_has_changed_or_dropped_since() {
    let scene = Scene::script([
        bash("echo draft > text; echo x > debug"),
        Turn::text("Done."),
        bash("echo final > text; rm debug"),
        Turn::text("Done."),
    ]);
    scene.write("sub/file", "");
    let run = scene.goal(&["--dry-run", "--json"]).id();
    scene.run(&["gc", "--drop-snapshots-older-than", "0"]).exits(0);
    let from = |folder, args: &[&str]| Ran::of(scene.command(args).current_dir(scene.path(folder)));
    from("..", &["merge", &run]).exits(2).says("did not come from");
    from("sub", &["merge", &run]).exits(0);
    assert_eq!([scene.read("text"), scene.read("sub/text")], ["draft\n", ""]);

    scene.run(&["resume", &run, "More."]).exits(0);
    scene.run(&["merge", &run]).exits(0);
    assert!(scene.read("text") == "final\n" && !scene.path("debug").exists());
    from("sub", &["undo", &run, "--yes"]).exits(0);
    assert_eq!(scene.files().len(), 2);
}

#[test]
fn a_merge_brings_hand_edits_and_what_a_fork_inherited_away_from_home() {
    let scene = Scene::script([
        bash("echo 1 > inherited"),
        Turn::text("Done."),
        bash("echo 2 > own"),
        Turn::text("Done."),
    ]);
    let at = scene.goal(&["--dry-run", "--json"]).ends("tool").remove(0);
    scene.run(&["fork", "--last", "--at", &at, "--here", "--yes"]).exits(2).says("dry run");
    let fork = scene
        .run(&["fork", "--last", "--at", &at, "--into", "../fork", "More.", "--json"])
        .exits(0)
        .id();
    scene.write("../fork/own", "by hand\n");
    scene.run(&["merge", &fork]).exits(0);
    assert_eq!([scene.read("inherited"), scene.read("own")], ["1\n", "by hand\n"]);
}

#[test]
fn a_rewind_in_place_that_would_conflict_changes_nothing() {
    let scene = commands(&["echo 1 > f; echo 1 > g"]);
    scene.goal(&[]).exits(0);
    scene.write("f", "mine\n");
    scene
        .run(&["fork", "--last", "--at", "1", "--here", "--yes"])
        .exits(1)
        .says("no fork was made");
    assert_eq!((scene.read("g"), scene.run(&["runs"]).stdout.lines().count()), ("1\n".into(), 2));

    scene.write("f", "1\n");
    let fork =
        scene.run(&["fork", "--last", "--at", "1", "--here", "--yes", "--json"]).exits(0).id();
    assert_eq!(scene.run(&["status", "--json"]).json()["id"], fork);
}

#[test]
fn a_check_on_a_copy_cannot_pass_on_the_original_s_files() {
    let scene = Scene::new(
        Protocol::Chat,
        Fake::with(|request| match request.replies() {
            0 => bash("echo broken > src/code"),
            _ => Turn::text("Done."),
        }),
    );
    scene.config("check_retries = 0");
    let source = scene.root.join("project/src").display().to_string();
    scene.write("src/code", "good\n");
    scene.write(".venv/pyvenv.cfg", "");
    scene.write(".venv/lib/python3.13/site-packages/_app.pth", &source);
    scene.write(".venv/lib/python3.13/site-packages/dep/code", "library\n");
    let installed = "cd .venv/lib/*/site-packages; grep library dep/code && cat \"$(cat _app.pth)/code\" | grep";
    scene.goal(&["--dry-run", "--verify", &format!("{installed} broken")]).exits(0);
    scene
        .goal(&["--dry-run", "--verify", &format!("grep good {source}/code")])
        .exits(3)
        .says("Permission denied");
}
