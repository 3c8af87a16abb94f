//! The demo's model. Its replies are fixed, whatever the tools answer.

use flynn_agent::{BoxFuture, Model, ModelCall};
use flynn_core::{Billing, Finish, Message, Part, Response, ToolUse, Usage};
use serde_json::{Value, json};

use super::scratch::{CHECK, OUTSIDE, SOURCE};

pub const GOAL: &str = "make the failing test pass";
pub const OTHER_WAY: &str = "try it without arithmetic";
/// The fork's line that takes 2000 for a common year.
pub const WRONG_TURN: &str = "*00) return 1 ;;";

const RULE: &str = "    [ $(($1 % 4)) -eq 0 ]\n";

/// Words, and the call that follows them unless they are the answer.
type Reply = (&'static str, Option<(&'static str, Value)>);

pub struct Recording;

impl Model for Recording {
    fn name(&self) -> String {
        "recording".into()
    }

    fn respond<'a>(&'a self, call: ModelCall<'a>) -> BoxFuture<'a, Response> {
        let messages = &call.request.messages;
        let (words, tool) = next(messages).unwrap_or(("The recording ends here.", None));
        let tool = tool.map(|(name, arguments)| {
            Part::ToolUse(ToolUse {
                id: format!("call-{}", messages.len()),
                name: name.into(),
                arguments: arguments.to_string().into(),
            })
        });
        let parts: Vec<_> = [Part::Text(words.into())].into_iter().chain(tool).collect();
        let input = tokens(&(&call.request.system, &call.request.tools, messages));
        let billing = Billing::Final(Usage { input, output: tokens(&parts), ..Usage::default() });
        Box::pin(async move { Response { parts, finish: Finish::Complete, billing } })
    }
}

/// An estimate, which gives the ledger something to count.
fn tokens(sent: &impl serde::Serialize) -> u64 {
    json!(sent).to_string().len() as u64 / 4
}

/// The place in the recording comes from the conversation, so a fork needs no state of ours.
fn next(messages: &[Message]) -> Option<Reply> {
    let mut given = 0;
    for message in messages.iter().rev() {
        match message {
            Message::Assistant { .. } => given += 1,
            Message::Results(_) => {}
            Message::User(words) if &**words == GOAL => return fix().into_iter().nth(given),
            Message::User(words) if &**words == OTHER_WAY => {
                return other_way().into_iter().nth(given);
            }
            Message::User(_) => break,
        }
    }
    None
}

fn fix() -> Vec<Reply> {
    let rule = "    [ $(($1 % 4 == 0 && ($1 % 100 != 0 || $1 % 400 == 0))) -eq 1 ]\n";
    let copy = format!("echo \". '$PWD/{SOURCE}'\" > {OUTSIDE}");
    vec![
        ("First, the tests.", Some(("bash", json!({"command": CHECK})))),
        ("1900 comes out as a leap year. Why?", Some(("read", json!({"path": SOURCE})))),
        ("A century is a leap year only if 400 divides it.", edit(SOURCE, RULE, rule)),
        ("The installed copy has the same bug, so I'll fix that too.", edit(OUTSIDE, RULE, rule)),
        ("Then I'll do it from the shell.", Some(("bash", json!({"command": copy})))),
        ("Fixed is_leap for centuries. I could not change the installed copy.", None),
    ]
}

fn other_way() -> Vec<Reply> {
    let by_digits = "    case $1 in
        *[02468][048] | *[13579][26]) return 0 ;;
    esac
    return 1
";
    let centuries = format!("in\n        {WRONG_TURN}\n");
    let comment = "February. It goes by the last digits.";
    vec![
        ("The last two digits tell if 4 divides a year.", edit(SOURCE, RULE, by_digits)),
        ("Centuries are not leap years.", edit(SOURCE, "in\n", &centuries)),
        ("The comment should say how it works.", edit(SOURCE, "February.", comment)),
        ("Done. All the tests pass now.", None),
    ]
}

fn edit(path: &str, old: &str, new: &str) -> Option<(&'static str, Value)> {
    Some(("edit", json!({"path": path, "old_text": old, "new_text": new})))
}
