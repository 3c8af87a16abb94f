//! The names that people give to runs.

use flynn_store::LabelTaken;

use crate::*;

#[test]
fn a_label_names_one_run_until_it_is_changed_or_removed() {
    let (_dir, store) = new_store();
    (1..=2).for_each(|number| store.append(batch(run(number), "/", 0, 1)).unwrap());
    let (_working, long) = (store.lease(run(1)).unwrap(), "é".repeat(999));
    for label in ["old", "new", "new"] {
        store.set_label(run(1), Some(label)).unwrap();
    }
    store.set_label(run(2), Some(&long)).unwrap();

    let Err(LogError::Storage(error)) = store.set_label(run(2), Some("new")) else { panic!() };
    assert_eq!(error.downcast_ref(), Some(&LabelTaken { label: "new".into(), holder: run(1) }));
    assert!(error.to_string().contains(&run(1).to_string()));
    store.collect(&[]).unwrap();
    let holders = ["old", "new", &long].map(|label| store.labelled(label).unwrap());
    assert_eq!(holders, [None, Some(run(1)), Some(run(2))]);
    assert_eq!(store.label(run(2)).unwrap(), Some(long));

    store.set_label(run(1), None).unwrap();
    assert_eq!((store.label(run(1)).unwrap(), store.labelled("new").unwrap()), (None, None));
    store.set_label(run(2), Some("new")).unwrap();
}

#[test]
fn an_absent_or_erased_run_has_no_label() {
    let (dir, store) = new_store();
    assert!(matches!(store.set_label(run(1), Some("a")), Err(LogError::NotFound(_))));
    for (number, label) in [(1, "secret"), (2, "kept")] {
        store.append(batch(run(number), "/", 0, 1)).unwrap();
        store.set_label(run(number), Some(label)).unwrap();
    }
    store.erase(run(1)).unwrap();
    assert!(!on_disk(dir.path(), b"secret"));
    assert_eq!(["secret", "kept"].map(|it| store.labelled(it).unwrap()), [None, Some(run(2))]);
    assert!(matches!(store.set_label(run(1), Some("a")), Err(LogError::Erased(_))));
}
