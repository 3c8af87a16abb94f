//! The `flynn-verify` command.

#![expect(clippy::disallowed_methods, reason = "these tests start the binary")]

use std::fs::{self, File};
use std::process::Command;

use flynn_verify::proof;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::build::*;

const HOSTILE: &str = "\u{1b}[2J\u{9b}2J\u{7f}\r\u{202e}\u{e0001}\"\\é";

struct Scene(TempDir);

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Scene {
    /// A folder that has `input` in the file `f`, which is also stdin.
    fn with(input: &[u8]) -> Self {
        let scene = Self(TempDir::new().unwrap());
        scene.write("f", input);
        scene
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// `KEY` stands for the signer's.
    fn run(&self, args: &str) -> Ran {
        let output = Command::new(env!("CARGO_BIN_EXE_flynn-verify"))
            .args(args.replace("KEY", &key().public().to_string()).split_whitespace())
            .current_dir(&self.0)
            .env_clear()
            .stdin(File::open(self.0.path().join("f")).unwrap())
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Ran { code: output.status.code().unwrap(), stdout, stderr }
    }

    fn json(&self, args: &str) -> (i32, Value) {
        let ran = self.run(&format!("{args} --json"));
        (ran.code, serde_json::from_str(&ran.stdout).unwrap())
    }

    /// A suite whose last vector is as given.
    fn suite(&self, last: Value) {
        let events = events(2);
        self.write("structural/1", &events[0]);
        self.write("structural/2", &events[1]);
        self.write("crypto/run", record(&events));
        let structural = json!({"suite_version": "9", "vectors": [
            {"id": "a", "expect": "accept", "events": ["1", "2"]},
            {"id": "b", "expect": "reject", "failure_code": "chain.non_monotonic_seq", "events": ["2", "1"]},
            {"id": "c", "expect": "reject", "failure_code": "chain.empty", "events": []},
        ]});
        let keyring = json!([{"key_id": key().public(), "public_key_hex": key().public()}]);
        let last = with(last, "artifact", json!("run"));
        let crypto = json!({"suite_version": "9", "keyring": keyring, "vectors": [last]});
        self.write("structural/manifest.json", structural.to_string());
        self.write("crypto/manifest.json", crypto.to_string());
    }
}

#[test]
fn the_exit_code_is_the_verdict() {
    let good = record(&events(2));
    let scene = Scene::with(&good);
    scene.write("cut", &good[..good.len() - 1]);
    for (args, code, start) in [
        ("f --key KEY", 0, "verified: record\n"),
        ("- --key KEY", 0, "verified: record\n"),
        ("f --key id=KEY --key KEY", 0, "verified: record\n"),
        ("f --key id=KEY", 1, "NOT VERIFIED: sign.unknown_key\n"),
        ("cut --key KEY", 1, "NOT VERIFIED: record.decode\n"),
    ] {
        let ran = scene.run(args);
        assert_eq!((ran.code, &*ran.stderr), (code, ""), "{args}");
        assert!(ran.stdout.starts_with(start), "{args}: {}", ran.stdout);
    }
    for args in [
        "",
        "f",
        "--key KEY",
        "f --key 00",
        "gone --key KEY",
        ". --key KEY",
        "f --key KEY --expect x",
        "conformance gone",
    ] {
        let ran = scene.run(args);
        assert_eq!((ran.code, &*ran.stdout, ran.stderr.is_empty()), (2, "", false), "{args}");
    }
}

#[test]
fn json_has_ok_and_a_failure_has_its_code() {
    let (code, good) = Scene::with(&record(&events(2))).json("f --key KEY");
    assert_eq!((code, &good["tiers"]["integrity"]["status"]), (0, &json!("passed")));
    let root = hex::encode(flynn_verify::tree::root(&leaves(&events(2))));
    let expected = json!({"ok": true, "kind": "record", "stream": "s", "events": 2, "root": root, "key": key().public(), "outcome": null});
    assert_eq!(without(good, "tiers"), expected);

    let scene = Scene::with(&record(&[cbor(&with(event(4), "type", json!("dispatch.end")))]));
    let (code, bad) = scene.json("f --key KEY");
    let shown = json!([
        code,
        bad["ok"],
        bad["code"],
        bad["seq"],
        bad["tier"],
        bad["tiers"]["governance"]["status"]
    ]);
    assert_eq!(shown, json!([1, false, "gov.unadmitted_action", 4, "governance", "failed"]));

    let (code, unread) = scene.json("gone --key KEY");
    assert_eq!((code, without(unread, "message")), (2, json!({"ok": false})));
}

#[test]
fn expect_refuses_every_other_kind() {
    let samples = samples();
    for (kind, sample) in &samples {
        let scene = Scene::with(sample);
        assert_eq!(scene.json("f --key KEY").1["kind"], *kind);
        for (expected, _) in &samples {
            let ran = scene.run(&format!("f --key KEY --expect {expected}"));
            assert_eq!(ran.code, i32::from(kind != expected), "{kind} as {expected}");
        }
    }
}

#[test]
fn conformance_needs_each_verdict_and_each_code() {
    let scene = Scene::with(b"");
    let missed = "3 of 4 vectors pass\n";
    for (kind, failure, code, stdout) in [
        ("run", None, 0, "4 of 4 vectors pass: Provetrail L4, suite 9\n".into()),
        ("run", Some("record.empty"), 1, format!("d: expected record.empty, got accept\n{missed}")),
        ("consistency", None, 1, format!("d: expected accept, got record.non_canonical\n{missed}")),
        (
            "consistency",
            Some("record.empty"),
            1,
            format!("d: expected record.empty, got record.non_canonical\n{missed}"),
        ),
    ] {
        let expect = if failure.is_some() { "reject" } else { "accept" };
        scene.suite(json!({"id": "d", "kind": kind, "expect": expect, "failure_code": failure}));
        let ran = scene.run("conformance .");
        assert_eq!((ran.code, ran.stdout), (code, stdout));
        assert_eq!(scene.json("conformance .").1["ok"], code == 0);
    }
}

#[test]
fn nothing_from_the_input_can_act_on_a_terminal() {
    let assert_inert = |scene: &Scene, args: &str| {
        for flag in ["", "--json"] {
            let Ran { stdout, stderr, .. } = scene.run(&format!("{args} {flag}"));
            let shown = stdout + &stderr;
            assert!(shown.contains("2J"), "{shown:?}");
            assert!(shown.chars().all(|it| matches!(it, ' '..='~' | '\n' | 'é')), "{shown:?}");
        }
    };
    let hostile = |seq, key| cbor(&with(event(seq), key, json!(HOSTILE)));
    let result = with(event(1), "payload", json!({"result": HOSTILE, HOSTILE: 1}));
    let result = [cbor(&with(result, "type", json!("outcome.recorded")))];
    let id = key().public().to_string();
    for input in [
        record(&[hostile(1, "stream")]),
        record(&[hostile(1, "actor")]),
        record(&[cbor(&event(1)), hostile(2, "stream")]),
        record(&result),
        proof::of_event(&leaves(&result), 0, &result[0], &seal(&result)).unwrap(),
        replaced(&seal(&result), &id.as_bytes()[..HOSTILE.len()], HOSTILE.as_bytes()),
    ] {
        assert_inert(&Scene::with(&input), "f --key KEY");
    }

    let scene = Scene::with(&record(&[hostile(1, "stream")]));
    assert_eq!(scene.json("f --key KEY").1["stream"], HOSTILE);
    for (id, expect) in [(HOSTILE, "reject"), ("d", HOSTILE)] {
        scene.suite(json!({"id": id, "kind": "run", "expect": expect}));
        assert_inert(&scene, "conformance .");
    }
}
