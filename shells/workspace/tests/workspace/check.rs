use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use flynn_core::Change::{Deleted, Modified};
use flynn_workspace::{altered_since, check_baseline};
use proptest::prelude::*;

use crate::project::{Project, seeded};

/// The files that a baseline covers, found by holding it against an empty project.
fn guarded(project: &Project, command: &str) -> String {
    let baseline = check_baseline(&project.root, command, "");
    let gone = altered_since(&Project::new().root, &baseline);
    gone.into_iter().map(|(path, _)| path).collect::<Vec<_>>().join(" ")
}

#[test]
fn scripts_that_the_command_runs_are_guarded_and_its_data_is_not() {
    let project = Project::with("my check.sh", "");
    project.put_all("check.sh verify.py hello.txt Makefile ci.mk package.json ../out.sh", "");
    project.put_all("scripts/check.sh scripts/lint.py web/Makefile web/package.json", "");
    project.put("pyproject.toml", "[tool.pytest.ini_options]");
    project.put("setup.cfg", "[metadata]");
    project.put("app", b"\x7fELF\0");
    for (command, files) in [
        ("grep -q hi hello.txt", ""),
        ("test -x ./check.sh && cat verify.py # ; ./check.sh", ""),
        ("echo 'a; ./check.sh'", ""),
        ("sh -n check.sh", ""),
        ("python3 -c 'print(1)' hello.txt", ""),
        ("python3 missing.py hello.txt", ""),
        ("sh ../out.sh hello.txt", ""),
        ("./app hello.txt", ""),
        ("./check.sh hello.txt", "check.sh"),
        ("sh <check.sh", "check.sh"),
        (". ./check.sh", "check.sh"),
        ("2>hello.txt bash -eo pipefail scripts/check.sh -c x", "scripts/check.sh"),
        ("sh \"my check.sh\"", "my check.sh"),
        ("CI=1 timeout 60s .venv/bin/python3.12 -u verify.py hello.txt", "verify.py"),
        ("uv run verify.py", "verify.py"),
        ("python -m scripts.lint", "scripts/lint.py"),
        ("bash -lc 'cd scripts&&./check.sh' 2>&1|tail;./check.sh", "check.sh scripts/check.sh"),
        ("(cd scripts && ./check.sh) && ./check.sh", "check.sh scripts/check.sh"),
        ("test \"$(python3 verify.py)\" = ok", "verify.py"),
        ("make -j2 check", "Makefile"),
        ("make -C web", "web/Makefile"),
        ("make --file=ci.mk", "ci.mk"),
        ("cd web && npm test", "web/package.json"),
        ("python3 -m pytest -q", "pyproject.toml"),
    ] {
        assert_eq!(guarded(&project, command), files, "{command}");
    }
}

#[test]
fn tests_are_known_by_the_usual_names() {
    let tests = "FooTest.java a.test.ts conftest.py jest.config.js pkg/a_test.go spec/a_spec.rb \
        test_a.py tests/data/expected.txt tests/it.rs";
    let project = Project::with(".gitignore", "*.tmp");
    project.put_all(tests, "");
    project.put_all("src/lib.rs latest.py contest.go test_plan.md spec/api.md tests/a.tmp", "");
    project.put_all("node_modules/x/test/a.js tests/__pycache__/a.pyc", "");
    assert_eq!(guarded(&project, "true"), tests);
}

#[test]
fn an_edited_script_and_a_deleted_test_are_flagged() {
    let project = Project::new();
    project.put_all("check.sh test_a.py test_b.py main.py", "one");
    let baseline = check_baseline(&project.root, "./check.sh", "");
    project.put_all("check.sh main.py test_new.py", "two");
    project.put("test_b.py", "one");
    project.remove("test_a.py");
    let altered = [("check.sh".to_owned(), Modified), ("test_a.py".to_owned(), Deleted)];
    assert_eq!(altered_since(&project.root, &baseline), altered);

    let renewed = check_baseline(&project.root, "./check.sh", &baseline);
    assert_eq!(altered_since(&project.root, &renewed), altered);
    project.remove("test_new.py");
    assert_eq!(altered_since(&project.root, &renewed)[2], ("test_new.py".into(), Deleted));
}

#[test]
fn links_and_fifos_are_noticed_but_lead_nowhere() {
    let project = Project::new();
    project.put_all("real.sh tests/a tests/b ../private", "one");
    project.link("check.sh", "real.sh");
    project.link("tests/outside", "../../private");
    project.fifo("tests/pipe");
    let baseline = check_baseline(&project.root, "./check.sh; sh tests/pipe", "");

    project.put("real.sh", "two");
    project.remove("tests/a");
    project.fifo("tests/a");
    project.remove("tests/b");
    project.link("tests/b", "../../private");
    let altered = ["check.sh", "tests/a", "tests/b"].map(|path| (path.to_owned(), Modified));
    assert_eq!(altered_since(&project.root, &baseline), altered);
    project.put("../private", "two");
    assert_eq!(altered_since(&project.root, &baseline), altered);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_name_survives_a_baseline(
        name in prop::collection::vec(prop::sample::select(&b"nx41 \\\n\r\t\xE9\xC2\x85"[..]), 1..6),
        command in r#"(sh|cd|make|-c|-f|[ ;&()<>$'"`\\#]|語){0,12}"#,
    ) {
        let project = Project::new();
        let path = project.path("tests").join(OsStr::from_bytes(&name));
        project.put(&path, "one");
        let baseline = check_baseline(&project.root, &command, "");
        prop_assert_eq!(altered_since(&project.root, &baseline), []);
        project.put(&path, "two");
        prop_assert_eq!(altered_since(&project.root, &baseline)[0].1, Modified);
    }
}
