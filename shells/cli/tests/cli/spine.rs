//! Sealed records, as their owner and an auditor use them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use flynn_fake::{Fake, Protocol, Turn};
use serde_json::json;

use crate::scene::{Ran, Scene, bash, eventually};

/// In the objective, a command, a path, an output and the answer.
const PRIVATE: &str = "zanzibar";

fn private_run() -> (Scene, String) {
    let long = format!("for n in $(seq 300); do echo {PRIVATE} $n; done");
    let write = Turn::call("write", json!({"path": format!("{PRIVATE}.txt"), "content": "x"}));
    let scene = Scene::script([bash(&long), write, Turn::text(PRIVATE), Turn::text("Other.")]);
    let run = scene
        .run(&["goal", PRIVATE, "--json", "--verify", &format!("ls {PRIVATE}*")])
        .exits(0)
        .id();
    (scene, run)
}

fn key(scene: &Scene) -> String {
    scene.run(&["spine", "key"]).exits(0).stdout.trim().into()
}

fn export(scene: &Scene, name: &str, flags: &[&str]) -> Vec<u8> {
    scene.run(&[&["spine", "export", "--last", "--out", name], flags].concat()).exits(0);
    fs::read(scene.path(name)).unwrap()
}

fn verify(scene: &Scene, file: &str, key: &str) -> Ran {
    scene.run(&["spine", "verify", "--file", file, "--key", key, "--json"])
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

fn any_file_holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| any_file_holds(&entry.path(), text)),
        Err(_) => holds(&fs::read(path).unwrap(), text),
    }
}

/// Set `FLYNN_TEST_PROVETRAIL_PYTHON` to a Python that has the standard's package, to ask that too.
fn assert_accepted_everywhere(scene: &Scene, outcome: Option<&str>) {
    let (record, key) = (export(scene, "record", &[]), key(scene));
    for ran in [scene.run(&["spine", "verify", "--json"]), verify(scene, "record", &key)] {
        let report = ran.exits(0).json();
        assert_eq!(report["outcome"], json!(outcome));
        let tiers = report["tiers"].as_object().unwrap();
        assert!(
            tiers.len() == 4 && tiers.values().all(|tier| tier["status"] == "passed"),
            "{report}"
        );
    }
    provetrail::verify_run(&record, &hex::decode(&key).unwrap().try_into().unwrap()).unwrap();
    if let Some(python) = std::env::var_os("FLYNN_TEST_PROVETRAIL_PYTHON") {
        Ran::of(Command::new(python).args(["-m", "provetrail"]).arg(scene.path("record")).arg(key))
            .exits(0);
    }
}

#[test]
fn the_standard_s_verifiers_accept_a_run_however_it_stopped() {
    assert_accepted_everywhere(&private_run().0, Some("success"));

    let scene = Scene::new(Protocol::Chat, Fake::with(|_| Turn::text("Done.")));
    scene.goal(&["--verify", "false"]).exits(3);
    assert_accepted_everywhere(&scene, Some("check_failed"));
    scene.goal(&["--max-tokens", "10"]).exits(4);
    assert_accepted_everywhere(&scene, Some("out_of_budget"));

    let scene = Scene::script([bash("touch started; sleep 300"), Turn::text("Done.")]);
    let mut child = scene.spawn(&["goal", "Wait.", "--verify", "true"]);
    eventually("the command runs", || scene.path("started").exists());
    assert_accepted_everywhere(&scene, None);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_accepted_everywhere(&scene, None);
    scene.run(&["resume", "--last"]).exits(0);
    assert_accepted_everywhere(&scene, Some("success"));
}

#[test]
fn a_record_holds_no_content_and_a_bundle_all_of_it() {
    let (scene, _) = private_run();
    let (record, bundle) =
        (export(&scene, "record", &[]), export(&scene, "bundle", &["--with-content"]));
    for text in [PRIVATE, "seq 300", scene.root.to_str().unwrap(), "bash", "127.0.0.1", "gpt"] {
        assert!(!holds(&record, text) && holds(&bundle, text), "{text}");
    }
    assert!(holds(&bundle, &format!("{PRIVATE} 299")));
    assert_eq!(scene.path("bundle").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(verify(&scene, "bundle", &key(&scene)).exits(0).json()["kind"], "bundle");
}

#[test]
fn changing_any_byte_of_an_export_makes_it_fail() {
    let (scene, _) = private_run();
    let keyring = [key(&scene).parse().unwrap()].into_iter().collect();
    let fails = |bytes: &[u8]| flynn_verify::verify(bytes, &keyring).unwrap().failure().is_some();
    for (flags, stride) in [(&[][..], 1), (&["--with-content"], 7)] {
        let mut bytes = export(&scene, "file", flags);
        assert!(!fails(&bytes));
        let stride = if std::env::var_os("FLYNN_TEST_EVERY_BYTE").is_some() { 1 } else { stride };
        for at in (0..bytes.len()).step_by(stride) {
            bytes[at] ^= 1 << (at % 8);
            assert!(fails(&bytes), "byte {at} of {}", bytes.len());
            bytes[at] ^= 1 << (at % 8);
        }
    }
}

#[test]
fn an_export_overwrites_neither_the_store_nor_what_stdout_appends_to() {
    let (scene, _) = private_run();
    let out = |path| scene.command(&["spine", "export", "--last", "--out", path]);
    Ran::of(&mut out("../home/flynn/store/keys/secret")).exits(2).says("inside flynn's store");
    Ran::of(&mut out("no/such/folder")).exits(2).says("No such file");

    scene.write("log", "kept");
    let log = fs::File::options().append(true).open(scene.path("log")).unwrap();
    Ran::of(out("/dev/stdout").stdout(log)).exits(0);
    assert_eq!(
        fs::read(scene.path("log")).unwrap(),
        [b"kept", &export(&scene, "record", &[])[..]].concat()
    );
}

#[test]
fn a_changed_event_is_named() {
    let (scene, _) = private_run();
    let mut record = export(&scene, "record", &[]);
    let at = record.windows(7).position(|window| window == b"execute").unwrap();
    record[at] = b'E';
    scene.write("record", record);
    let report = verify(&scene, "record", &key(&scene)).exits(1).json();
    assert_eq!(
        [&report["ok"], &report["code"], &report["seq"]],
        [&json!(false), &json!("record.root_mismatch"), &json!(5)]
    );
}

#[test]
fn a_bill_past_the_ceiling_fails_the_budget_tier_alone() {
    let scene = Scene::script([Turn::text("Done.").usage(900_000, 10)]);
    scene.goal(&["--max-tokens", "50000"]).exits(0);
    let report = scene.run(&["spine", "verify", "--json"]).exits(1).json();
    assert_eq!([&report["tier"], &report["seq"]], [&json!("budget"), &json!(4)]);
    assert_eq!(report["tiers"]["governance"]["status"], "passed");
    scene.run(&["spine", "export", "--last", "--out", "record"]).exits(0).says("will not verify");
}

#[test]
fn only_a_given_key_counts_and_rotation_keeps_old_runs() {
    let (scene, run) = private_run();
    let old = key(&scene);
    export(&scene, "before", &[]);
    let new = scene.run(&["spine", "key", "--rotate"]).exits(0).stdout.trim().to_owned();
    assert_eq!(scene.run(&["spine", "key", "--list"]).stdout, format!("{new}\n{old}\n"));

    verify(&scene, "before", &old).exits(0);
    assert_eq!(verify(&scene, "before", &new).exits(1).json()["code"], "sign.unknown_key");
    scene.run(&["spine", "verify", "--file", "before"]).exits(2).says("--key");
    scene.run(&["spine", "verify", &run]).exits(0);
    scene.run(&["spine", "verify", &run, "--key", &new]).exits(1);

    scene.run(&["spine", "key", "--distrust", &new]).exits(2).says("--rotate");
    scene.run(&["spine", "key", "--distrust", &old]).exits(0);
    scene.run(&["spine", "verify", &run]).exits(1);
    scene.run(&["spine", "export", &run, "--out", "none"]).exits(1).says("nothing was written");
    assert!(!scene.path("none").exists());
    scene.run(&["resume", &run]).exits(1).says(&old).says("--trust");
    scene.run(&["spine", "key", "--trust", &old]).exits(0);
    scene.run(&["resume", &run]).exits(0);
    assert_eq!(scene.run(&["spine", "verify", &run, "--json"]).exits(0).json()["key"], new);
}

#[test]
fn the_key_is_its_owner_s_alone_and_a_damaged_one_is_not_replaced() {
    let read = Turn::call("read", json!({"path": "../home/flynn/store/keys/secret"}));
    let scene = Scene::script([bash("cat ~/flynn/store/keys/secret"), read, Turn::text("Done.")]);
    scene.goal(&[]).exits(0);
    let [command, tool] = &scene.results()[..] else { panic!("not two results") };
    assert!(command.contains("Permission denied") && tool.starts_with("Denied"), "{command}{tool}");
    let secret = scene.path("../home/flynn/store/keys/secret");
    assert_eq!(secret.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    fs::write(&secret, "cut sho").unwrap();
    scene.goal(&[]).exits(1).says("not 64 hexadecimal digits");
    assert_eq!(fs::read(&secret).unwrap(), b"cut sho");
}

#[test]
fn processes_that_start_together_make_one_key() {
    let scene = Scene::script([]);
    let children: Vec<_> = (0..8).map(|_| scene.spawn(&["spine", "key"])).collect();
    let keys: Vec<_> = children.into_iter().map(|child| Ran::wait(child).exits(0).stdout).collect();
    assert!(keys.iter().all(|it| it.trim() == key(&scene)), "{keys:?}");
}

#[test]
fn proofs_show_one_event_and_that_a_run_only_grew() {
    let (scene, run) = private_run();
    let key = key(&scene);
    export(&scene, "earlier", &[]);
    let stop = verify(&scene, "earlier", &key).json()["events"].to_string();
    scene.run(&["resume", &run]).exits(0);

    let prove =
        |claim: &[&str]| scene.run(&[&["spine", "prove", &run, "--out", "proof"], claim].concat());
    for (claim, shown) in [
        (["--event", "4"], "event 4 is among"),
        (["--since", &stop], &format!("extends the one over {stop},")),
        (["--since-file", "earlier"], &format!("extends the one over {stop},")),
    ] {
        prove(&claim).exits(0);
        let report = verify(&scene, "proof", &key).exits(0).stdout;
        assert!(report.contains(shown), "{report}");
    }
    scene
        .run(&["spine", "verify", "--file", "proof", "--key", &key, "--expect", "record"])
        .exits(1);
    let extends =
        |old| scene.run(&["spine", "verify", "--file", "proof", "--key", &key, "--extends", old]);
    extends("earlier").exits(0);
    export(&scene, "later", &[]);
    assert!(extends("later").exits(1).stdout.contains("starts from another seal"));
    prove(&["--event", "999"]).exits(2).says("has only events 1 to");
    prove(&["--since", "2"]).exits(2).says(&format!("only at these events: {stop}, "));

    scene.goal(&[]).exits(0);
    export(&scene, "another", &[]);
    prove(&["--since-file", "another"]).exits(1).says("merkle.consistency_invalid");
}

#[test]
fn an_erased_run_leaves_no_content_but_lists_and_verifies() {
    let (scene, run) = private_run();
    let record = export(&scene, "../record", &[]);
    fs::remove_file(scene.path(&format!("{PRIVATE}.txt"))).unwrap();
    let other = scene.goal(&["--json"]).exits(0).id();
    let home = scene.path("../home");
    assert!(any_file_holds(&home, PRIVATE));

    scene.run(&["spine", "erase", &run]).exits(0);
    assert!(!any_file_holds(&home, PRIVATE));
    let listed = scene.run(&["runs", "--json"]).json();
    assert_eq!([&listed[1]["status"], &listed[1]["erased"]], [&json!("verified"), &json!(true)]);
    assert!(scene.run(&["status", &run]).exits(0).stdout.contains("(erased)"));
    assert_eq!(scene.run(&["spine", "verify", &run, "--json"]).exits(0).json()["kind"], "record");
    scene.run(&["spine", "export", &run, "--out", "again"]).exits(0);
    assert_eq!(fs::read(scene.path("again")).unwrap(), record);

    scene
        .run(&["spine", "export", &run, "--out", "b", "--with-content"])
        .exits(1)
        .says("was erased");
    scene.run(&["resume", &run]).exits(1).says("was erased");
    assert_eq!(scene.run(&["spine", "verify", &other, "--json"]).exits(0).json()["kind"], "bundle");
}

#[test]
fn erasing_waits_for_the_owner_and_takes_the_temp_files_too() {
    let scene = Scene::script([bash("echo private > $TMPDIR/note; touch started; sleep 300")]);
    let mut child = scene.spawn(&["goal", "Wait."]);
    eventually("the command runs", || scene.path("started").exists());
    scene.run(&["spine", "erase", "--last", "-y"]).exits(1).says("in use");
    child.kill().unwrap();
    child.wait().unwrap();

    scene.run(&["spine", "erase", "--last", "--cwd", ".."]).exits(2).says("give a run's id");
    scene.run(&["spine", "erase", "--last"]).exits(2).says("--yes");
    let mut elsewhere = scene.command(&["resume", "--last", "--max-turns", "0"]);
    scene.write("../tmp2/file", "");
    Ran::of(elsewhere.env("TMPDIR", scene.root.join("tmp2"))).exits(4);
    Ran::of(
        scene.command(&["spine", "erase", "--last", "-y"]).env("TMPDIR", scene.root.join("tmp2")),
    )
    .exits(0);
    assert_eq!(scene.root.join("tmp").read_dir().unwrap().count(), 0);
}
