use base64::prelude::{BASE64_STANDARD, Engine};
use flynn_workspace::FileTool::{Edit, Grep, Read, Write};
use proptest::prelude::*;
use serde_json::json;

use crate::project::{Project, assert_has, seeded};

fn read(content: impl AsRef<[u8]>) -> String {
    Project::with("a", content).ok(Read, json!({"path": "a"}))
}

fn png(width: u32, height: u32) -> Vec<u8> {
    [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes()].concat()
}

#[test]
fn lines_are_numbered_and_a_range_says_how_to_go_on() {
    let project = Project::with("a", "one\ntwo\nthree\nfour");
    let range = |offset, limit| json!({"path": "a", "offset": offset, "limit": limit});
    assert_eq!(
        project.ok(Read, range(2, 2)),
        "2\ttwo\n3\tthree\n[Lines 2-3 of 4. Continue with offset 4.]"
    );
    assert_eq!(project.ok(Read, range(4, 1)), "4\tfour");
    project.refused(Read, range(5, 1), "offset is 5, but it has 4 lines");
    assert_eq!(read(""), "[The file is empty.]");
}

#[test]
fn following_the_offsets_shows_every_line_once() {
    let lines: Vec<_> = (1..=3000).map(|number| format!("{number:040}")).collect();
    let project = Project::with("a", lines.join("\n"));
    let mut seen = Vec::new();
    loop {
        let text = project.ok(Read, json!({"path": "a", "offset": seen.len() + 1}));
        seen.extend(text.lines().filter_map(|line| Some(line.split_once('\t')?.1.to_owned())));
        if !text.ends_with(&format!("Continue with offset {}.]", seen.len() + 1)) {
            break;
        }
    }
    assert_eq!(seen, lines);
}

#[test]
fn marks_line_ends_and_invalid_bytes_are_hidden_but_mentioned() {
    assert_eq!(
        read("\u{feff}a\r\nb"),
        "1\ta\n2\tb\n[The file has CRLF line ends, which edit keeps.]"
    );
    assert_eq!(
        read(b"caf\xE9"),
        "1\tcaf\u{fffd}\n[Bytes that are not UTF-8 are shown as \u{fffd}.]"
    );
}

#[test]
fn a_3_mb_line_is_cut_and_the_next_is_still_shown() {
    let project = Project::with("a", "x".repeat(3_000_000) + "\nnext\n");
    assert_has(&project.ok(Read, json!({"path": "a"})), "x…[2998000 more bytes]\n2\tnext\n[Long");
    assert_has(&project.ok(Read, json!({"path": "a", "limit": 1})), &"x".repeat(9000));
    let invalid = Project::with("a", vec![0xFF; 100_000]);
    assert_has(&invalid.ok(Read, json!({"path": "a", "limit": 1})), "1\t\u{fffd}");
}

#[test]
fn a_2_gb_log_gives_a_bounded_answer() {
    let project = Project::new();
    project.put_sparse("log", &"started\n".repeat(2500));
    assert_has(&project.ok(Read, json!({"path": "log"})), "Lines 1-2000 of a very large file");
    assert_has(&project.ok(Read, json!({"path": "log", "offset": 2500})), "Line 2501 runs on");
    assert_has(
        &project.ok(Grep, json!({"pattern": "ended"})),
        "only up to a NUL byte or a huge line: log",
    );
    project.refused(Edit, json!({"path": "log", "old_text": "a", "new_text": "b"}), "over 16 MiB");
    project.ok(Write, json!({"path": "log", "content": ""}));
}

#[test]
fn a_binary_is_described_not_shown() {
    assert_has(&read(b"\x7fELF\0\0secret"), "a is not shown: its 12 bytes are binary");
    assert_eq!(read("GIF89a is a format"), "1\tGIF89a is a format");
}

#[test]
fn what_is_not_a_file_is_refused_without_blocking() {
    let project = Project::with("folder/a", "");
    project.fifo("pipe");
    project.refused(Read, json!({"path": "pipe"}), "FIFO");
    project.refused(Grep, json!({"path": "pipe", "pattern": "a"}), "FIFO");
    project.refused(Write, json!({"path": "pipe", "content": "a"}), "FIFO");
    project.refused(Edit, json!({"path": "pipe", "old_text": "a", "new_text": "b"}), "FIFO");
    project.refused(Read, json!({"path": "folder"}), "it is a folder");
    project.refused(Read, json!({"path": "folder/a/b"}), "not a folder");
    project.refused(Read, json!({"path": "gone"}), "Cannot read gone: it does not exist.");
}

#[test]
fn images_are_known_by_their_content() {
    for (media_type, bytes) in [
        ("image/png", &png(3, 2)[..]),
        ("image/gif", b"GIF89a\x03\0\x02\0\0\0\0"),
        ("image/jpeg", b"\xFF\xD8\xFF\xC0\0\x11\x08\0\x02\0\x03\x03"),
        ("image/webp", b"RIFF\x16\0\0\0WEBPVP8X\x0A\0\0\0\0\0\0\0\x02\0\0\x01\0\0"),
    ] {
        let result = Project::with("a.txt", bytes).call(Read, json!({"path": "a.txt"})).result;
        assert_eq!(*result.text, format!("a.txt: {media_type}, 3x2 pixels"));
        assert_eq!(result.images[0].media_type, media_type);
        assert_eq!(BASE64_STANDARD.decode(&*result.images[0].base64).unwrap(), bytes);
    }
}

#[test]
fn an_image_that_a_provider_would_reject_is_not_sent() {
    for (bytes, reason) in [
        (png(8001, 10), "8001x10 pixels"),
        ([png(10, 10), vec![0; 4 << 20]].concat(), "the limit is 3932160"),
        (png(10, 10)[..18].to_vec(), "damaged"),
    ] {
        Project::with("a.png", bytes).refused(Read, json!({"path": "a.png"}), reason);
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_cut_lands_between_characters(lead in 0..8usize, unit in "[日🦀éa]{1,3}") {
        let filler = unit.repeat(2100);
        let project = Project::with("a", format!("{}{filler}needle{filler}", "x".repeat(lead)));
        let near_miss = format!("{filler}noodle{filler}");
        for (tool, arguments) in [
            (Read, json!({"path": "a"})),
            (Grep, json!({"pattern": "needle"})),
            (Edit, json!({"path": "a", "old_text": near_miss, "new_text": ""})),
        ] {
            let text = project.call(tool, arguments).result.text;
            prop_assert!(text.contains("more bytes]") && !text.contains('\u{fffd}'), "{text}");
        }
    }
}
