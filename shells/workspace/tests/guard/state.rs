//! Recovery, and doing without a state folder.

use flynn_workspace::Guard;

use crate::repository::Repository;

#[test]
fn recovery_reverts_only_if_the_guard_was_left_armed() {
    let Some(mut it) = Repository::new("") else { return };
    let recover = |it: &Repository| Guard::new(&it.root, Some(it.all.join("state"))).recover();
    assert_eq!(recover(&it).unwrap(), []);
    it.guard.arm().unwrap();
    it.guard.disarm();
    it.sh("cp $MARK .git/hooks/update");
    assert_eq!(recover(&it).unwrap(), []);

    it.guard.arm().unwrap();
    it.sh("cp $MARK .git/hooks/pre-commit");
    assert_eq!(recover(&it).unwrap().len(), 1);
    it.sh(
        "test -x .git/hooks/update; test ! -e .git/hooks/pre-commit; test ! -x ../state/reverted/*",
    );
    it.sh("cp $MARK .git/hooks/pre-commit");
    assert_eq!(recover(&it).unwrap(), []);

    it.sh("printf 1 > ../state/armed; echo damaged > ../state/baseline");
    assert!(recover(&it).is_err());
}

#[test]
fn without_a_state_folder_what_is_reverted_stays_beside_its_place() {
    let Some(mut it) = Repository::new("") else { return };
    it.guard = Guard::new(&it.root, None);
    let report = it.guarded("cp $MARK .git/hooks/pre-commit; git config core.fsmonitor $MARK");
    assert!(report.contains("kept as .git/hooks/pre-commit-"), "{report}");
    assert!(!it.leaves_mark("git commit --allow-empty -m x"));
}

#[test]
#[ignore = "a measurement, for --release --nocapture"]
#[expect(clippy::disallowed_methods, reason = "it measures time")]
fn cost_of_a_turn() {
    let setup =
        "git remote add origin https://example.invalid/a; git config branch.main.remote origin";
    let Some(Repository { guard, .. }) = &mut Repository::new(setup) else { return };
    let turn = |_| {
        let start = std::time::Instant::now();
        guard.arm().unwrap();
        guard.review(&[]).unwrap();
        guard.disarm();
        start.elapsed()
    };
    let mut times: Vec<_> = (0..5000).map(turn).collect();
    times.sort();
    println!("median {:?}", times[2500]);
}
