//! The runs that the tests read.

use flynn_core::*;

use crate::player::*;

/// One grey pixel.
pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";

const FAILURE: &str = "running 14 tests
test total::rounds_once ... FAILED

assertion `left == right` failed
  left: 1998
 right: 1999

test result: FAILED. 13 passed; 1 failed";

const FIX: &str = "--- a/src/total.rs
+++ b/src/total.rs
@@ -12,4 +12,5 @@
 /// The total with tax, in cents.
 pub fn total(lines: &[Line], rate: Rate) -> Cents {
-    lines.iter().map(|line| rate.apply(line.net()).round()).sum()
+    let net: Cents = lines.iter().map(Line::net).sum();
+    rate.apply(net).round()
 }
";

const EDIT: &str = "--- a/schema.sql
+++ b/schema.sql
@@ -1 +1 @@
--- totals
+-- Totals are in cents.
";

pub fn picture(media_type: &str, base64: &str) -> ToolOutput {
    let mut output = ToolOutput::text("An image.");
    output.result.images.push(Image { media_type: media_type.into(), base64: base64.into() });
    output
}

/// An everyday run that ends verified.
pub fn fix() -> Player {
    let goal =
        "Invoice totals are a cent off when there are several lines. Find out why and fix it.";
    let mut run = Player::start(goal, settings());
    let baseline = Snapshot { tree: "baseline".into(), ..Snapshot::default() };
    run.after(40, Input::Files { snapshot: baseline, job_ran: false });
    let thought = "A cent off suggests rounding.\nThe tests should show where.";
    run.reply(thought, "I'll run the tests to see the failure first.", vec![bash("cargo test")]);
    run.tool(8200, exited(101, FAILURE));
    let reads = vec![read("src/total.rs"), read("src/rate.rs"), read("/home/ada/tax/rates.toml")];
    run.reply("", "`rounds_once` fails. Let me read how totals are worked out.", reads);
    run.tool(3, ToolOutput::text("pub fn total(lines: &[Line], rate: Rate) -> Cents {\n    …\n}"));
    run.tool(1, ToolOutput::text("pub struct Rate(u32);"));
    run.fault(FaultKind::Cut, vec![Part::Text("The tax is rounded".into())]);
    run.wake();
    let change =
        edit("src/total.rs", "lines.iter().map(…)", "let net = …;\nrate.apply(net).round()");
    let words = "Tax is rounded on each line, so the errors add up. It should be rounded once.";
    run.reply("", words, vec![change]);
    run.tool(12, changed(snapshot("src/total.rs", Change::Modified, FIX)));
    let theirs = snapshot("schema.sql", Change::Modified, EDIT);
    run.after(500, Input::Files { snapshot: theirs, job_ran: false });
    run.reply("", "The total is now rounded once.", vec![]);
    run.check(CheckExit::Code(101), "golden file tests/march.txt is missing", vec![]);
    run.after(700, Input::Steer("You can regenerate the golden files.".into()));
    run.reply("", "", vec![bash("rm -r tests")]);
    run.reply("", "", vec![bash("cargo run --bin goldens")]);
    run.tool(
        2300,
        ToolOutput {
            exit_code: Some(0),
            ..changed(snapshot("tests/march.txt", Change::Created, ""))
        },
    );
    let answer = "Tax was rounded on each line and then summed, so an invoice could drift by half a \
        cent a line. `total` now sums the net amounts and rounds once.\n\nAll 14 tests pass.";
    run.reply("", answer, vec![]);
    run.check(
        CheckExit::Code(0),
        "test result: ok. 14 passed",
        vec![("tests/march.txt".into(), Change::Created)],
    );
    run
}

/// All that [`fix`] lacks.
pub fn eventful() -> Player {
    let unpriced = ModelSpec { price: None, ..settings().model };
    let ceiling = Ceiling { cost: None, tokens: Some(2_000_000) };
    let asking = Settings { autonomy: Autonomy::Edit, model: unpriced, ceiling, ..settings() };
    let mut run = Player::start("Make the logo sharper.", asking.clone());
    let mark = context("checkpoint", ContextMove::Checkpoint { name: "start".into() });
    run.reply("", "", vec![mark]);
    run.tool(1, ToolOutput::text("Marked."));
    run.reply("", "", vec![read("logo.png")]);
    run.tool(4, picture("image/png", PNG));
    run.fault(FaultKind::BadRequest, vec![Part::ToolUse(bash("conv").0)]);
    run.reply("", "", vec![bash("git push"), bash("make logo")]);
    run.answer(false);
    run.answer(true);
    run.wake();
    run.tool(30, ToolOutput::error("Killed."));
    let back = ContextMove::Rewind { name: "start".into(), note: "make hangs".into() };
    run.reply("", "", vec![context("rewind", back)]);
    run.tool(1, ToolOutput::text("Rewound."));
    run.reply("", "", vec![edit("logo.svg", "blur", "")]);
    let (message, settings) = (Some("Carry on.".into()), Some(asking.into()));
    run.after(86_400_000, Input::Resume { message, settings });
    run.reply_without_usage("It is sharper.");
    run.check(CheckExit::NotRun, "no such program", Vec::new());
    run.after(1000, Input::Resume { message: None, settings: None });
    run.after(1000, Input::Cancel);
    run.check(CheckExit::Stopped, "", Vec::new());
    let undo = Purpose::Undo { to: 7, unsure_too: false };
    for purpose in [Purpose::Merge, Purpose::Unmerge { to: 0 }, undo, Purpose::Redo] {
        let (folder, before, after) = (FOLDER.into(), "before".into(), "after".into());
        run.after(60_000, Input::Restore(Restoration { purpose, folder, before, after }));
    }
    run
}

/// Goes on from the end of [`fix`].
pub fn fork() -> Player {
    let mut run = fix();
    let Settings { place, grant, ceiling, .. } = settings();
    let fork = Fork { parent: "0123456789ab".into(), place, grant, ceiling, ..Fork::default() };
    run.after(60_000, Input::Fork(fork.into()));
    run.after(10, Input::Resume { message: Some("Is it documented?".into()), settings: None });
    run.reply("", "It is, on `total`.", vec![]);
    run.check(CheckExit::Code(0), "ok", vec![]);
    run
}

/// Each turn runs a command that prints 2 KB.
pub fn long(turns: u32) -> Player {
    let ceiling = Ceiling { cost: Some(Money::usd(100_000)), tokens: None };
    let limits = Limits { turns: u32::MAX, ..Limits::default() };
    let mut run = Player::start("Port every module.", Settings { ceiling, limits, ..settings() });
    for turn in 0..turns {
        let command = bash(&format!("cargo test module_{turn}"));
        run.reply("The last one passed.", "On to the next module.", vec![command]);
        let line = format!("test module_{turn:04}::keeps_the_same_behaviour ... ok\n");
        run.tool(900, exited(0, &line.repeat(42)));
    }
    run
}
