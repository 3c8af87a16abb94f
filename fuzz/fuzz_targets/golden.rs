//! Any golden, well formed or damaged, through the parser and the player.

#![no_main]

use arbitrary::{Arbitrary, Unstructured};
use flynn_fuzz::{Damage, any, fill, pick};
use flynn_golden::{Fixture, Goldens, transcript};

const HEADS: &[&str] = &[
    "model = { id = $, max_output = 4096 }",
    "model = { id = 'a:b', max_output = #, price = [#.5, 1e#, nan, -1.0] }\nflags.max_cost = #",
    "model = { id = 'a:b', max_output = 99 }\nflags = { verify = $, autonomy = 'edit', retries = # }",
    "model = { id = 'a:b', max_output = 99 }\nconfig = { tools = [$], tool_timeout = # }",
];

const STEPS: &[&str] = &[
    "kind = 'reply'\ntext = $\ntokens = [#, 5, 0, 0]",
    "kind = 'reply'\ntruncated = true\noverran = true\ntokens = [#, #, #, #]",
    "kind = 'reply'\nfault = 'rate_limited'\nretry_after_ms = #",
    "kind = 'reply'\nfault = 'bad_request'\nunconfirmed = true\nreasoning_bytes = 9",
    "kind = 'reply'\ncall = [{ id = 1, tool = 'bash', arguments = '{\"command\":\"ls\"}' }]",
    "kind = 'reply'\ncall = [{ id = 2, tool = 'ls', arguments = '{}' }, { id = #, tool = $, arguments = $ }]",
    "kind = 'result'\nid = 1\nbytes = 70\nchanged = [$]",
    "kind = 'result'\nid = 2\nfailed = true\nimages = 1\nsame_as = #",
    "kind = 'check'\nexit = #",
    "kind = 'check'\nnot_run = true",
    "kind = 'steer'\nmessage = $",
    "kind = 'edit'\nchanged = [$]",
    "kind = 'resume'\nmessage = $\nflags.max_turns = #",
    "kind = 'fork'\nmodel = { id = $, max_output = # }",
    "kind = 'resume'",
    "kind = 'wait'",
    "kind = 'timeout'",
    "kind = 'cancel'",
    "kind = 'approve'",
    "kind = 'decline'",
    "kind = 'undo'",
    "kind = 'crash'",
];

const WORDS: &[&str] =
    &["bash", "read", "{}", "/__project__", "\r\n", "\n", "\u{1b}", "'''", "\"", " "];

#[derive(Arbitrary, Debug)]
struct Script {
    #[arbitrary(with = text)]
    text: String,
    damage: Vec<Damage>,
}

fn text(u: &mut Unstructured<'_>) -> arbitrary::Result<String> {
    let mut template = format!("version = 1\ngoal = $\n{}\n", pick(u, HEADS));
    for _ in 0..any::<u8>(u) % 24 {
        template += &format!("[[step]]\n{}\n", pick(u, STEPS));
    }
    Ok(fill(u, &template, WORDS))
}

libfuzzer_sys::fuzz_target!(|script: Script| {
    let Ok(fixture) = Damage::text(script.text, &script.damage).parse::<Fixture>() else { return };
    let Ok(records) = Goldens::at("").play(&fixture) else { return };
    let lines = transcript(&records);
    let is_one_line = |line: &String| !line.is_empty() && !line.contains(char::is_control);
    assert!(lines.iter().all(is_one_line), "{lines:?}");

    let checked_out = fixture.to_toml().unwrap().replace('\n', "\r\n");
    let text = flynn_workspace::read_text_from(checked_out.as_bytes(), "").unwrap();
    assert_eq!(Goldens::at("").play(&text.parse().unwrap()).unwrap(), records);
});
