//! The deny list.

use flynn_tree::{Omission, omissions};
use flynn_workspace::Tracker;

use crate::project::{Project, settle};

#[test]
fn what_is_denied_is_left_out_though_an_index_knows_it() {
    for mut project in Project::both() {
        project.write(".env", "file");
        project.write("keys/a", "file");
        settle();
        project.try_snapshot().unwrap();

        let denied = [".env", "keys", "later"].map(|it| project.path(it));
        project.tracker = Tracker::new(project.root.clone()).denying(denied.iter().collect());
        let first = project.try_snapshot().unwrap();
        project.write(".env", "file, changed");
        project.write("keys/b", "file");
        assert_eq!(project.reads(), 0);
        assert_eq!(project.try_snapshot().unwrap(), first);

        project.write("later", "file");
        let tree = project.try_snapshot().unwrap();
        let omitted = omissions(&project.store, tree).unwrap();
        assert_eq!(omitted, [".env", "keys", "later"].map(|it| (it.into(), Omission::Denied)));
    }
}
