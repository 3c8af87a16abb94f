//! The risk of one simple command.

use flynn_core::Risk;

use crate::args::{Args, fits};
use crate::place::Place;
use crate::word::{Input, Word};
use crate::{remote, rules};

pub fn of(words: &[Word], input: &Input, place: &Place<'_>) -> Option<Risk> {
    let (program, words) = words.split_first()?;
    let program = program.program();
    match program {
        "ssh" => return remote::ssh_leaves(words).then_some(Risk::Outward),
        "find" => return find(words, place),
        _ => {}
    }
    let valued = rules::VALUED.iter().find(|(programs, _)| fits(programs, program));
    let mut args = Args::all(words, valued.map_or("", |(_, valued)| valued));
    if only_shows(&args, words) {
        return None;
    }
    if program == "cargo" && args.operand(0).starts_with('+') {
        args.operands.remove(0);
    }
    let tables = [
        (rules::OUTWARD, Risk::Outward),
        (rules::DESTRUCTIVE, Risk::Destructive),
        (rules::ERASES, Risk::Erases),
    ];
    let applies = |&(programs, pattern): &_| fits(programs, program) && matches(pattern, &args);
    let listed = tables.iter().find(|(rules, _)| rules.iter().any(applies)).map(|&(_, risk)| risk);
    let sent = remote::sends(program, &args).then_some(Risk::Outward);
    listed.max(sent).max(by_operands(program, &args, words, input, place))
}

fn only_shows(args: &Args<'_>, words: &[Word]) -> bool {
    let dry = args.has("--dry-run --dryrun")
        && !args.values("--dry-run").any(|value| fits("none|false", value));
    dry || args.has("--help")
        || matches!(words, [word] if word.text == "--version")
        || words.last().is_some_and(|word| word.text == "-help")
        || (words.len() > 1 && words.last().is_some_and(|word| word.text == "-h"))
}

fn matches(pattern: &str, args: &Args<'_>) -> bool {
    let mut operands = args.operands.iter();
    pattern.split_ascii_whitespace().all(|term| match term.strip_prefix('!') {
        Some(options) => !args.has(options),
        None if term.starts_with('-') => args.has(term),
        None => operands.next().is_some_and(|operand| fits(term, &operand.text)),
    })
}

/// What a pattern cannot say.
fn by_operands(
    program: &str,
    args: &Args<'_>,
    words: &[Word],
    input: &Input,
    place: &Place<'_>,
) -> Option<Risk> {
    let mut operands = args.operands.iter().map(|word| word.text.as_str());
    match program {
        "rm" | "rimraf" if program == "rimraf" || args.has("-r -R --recursive") => {
            operands.map(|path| place.removing(path)).max()?
        }
        "mv" => operands.rev().skip(1).find_map(|path| place.moving(path)),
        "git" => git(args, words),
        "dd" => operands.find_map(|operand| writing(operand.strip_prefix("of=")?)),
        "tee" => operands.find_map(writing),
        "gcloud" | "az" if !fits("config|components|auth|extension|help", args.operand(0)) => {
            operands.any(|verb| fits(rules::CLOUD_VERBS, verb)).then_some(Risk::Outward)
        }
        "vercel" => (words.is_empty() || (args.operands.is_empty() && args.has("--prod")))
            .then_some(Risk::Outward),
        "psql" | "mysql" | "mariadb" | "mongo" | "mongosh" => {
            let fed = matches!(input, Input::Text(text) if drops_database(text));
            (fed || words.iter().any(drops_database)).then_some(Risk::Destructive)
        }
        _ => None,
    }
}

/// The risk of writing to `path`.
pub fn writing(path: &str) -> Option<Risk> {
    let device = path.strip_prefix("/dev/")?;
    let disks = "sd*|hd*|vd*|xvd*|nvme*|mmcblk*|disk*|rdisk*|mapper/*|md*|dm-*|loop*|mem";
    fits(disks, device).then_some(Risk::Destructive)
}

fn git(args: &Args<'_>, words: &[Word]) -> Option<Risk> {
    match args.operand(0) {
        "reset" if args.has("--hard") => {
            Some(if fits("|HEAD|@", args.operand(1)) { Risk::Erases } else { Risk::Destructive })
        }
        "checkout" => {
            let paths = args.operands.len() > 2 || words.iter().any(|w| fits("--|.", &w.text));
            paths.then_some(Risk::Erases)
        }
        "gc" => args.values("--prune").any(|age| fits("now|all", age)).then_some(Risk::Destructive),
        _ => None,
    }
}

fn find(words: &[Word], place: &Place<'_>) -> Option<Risk> {
    let texts = || words.iter().map(|word| word.text.as_str());
    let removes =
        |pair: &[Word]| matches!(pair, [a, b] if fits("-exec*", &a.text) && b.program() == "rm");
    if !texts().any(|text| text == "-delete") && !words.windows(2).any(removes) {
        return None;
    }
    let start = || texts().skip_while(|text| fits("-H|-L|-P", text));
    let mut roots: Vec<_> = start().take_while(|text| !fits("-*|(|!", text)).collect();
    let selects = start().any(|text| {
        fits("-name|-iname|-path|-ipath|-regex|-iregex|-wholename|-empty|-size|-newer*", text)
            || fits("-mtime|-mmin|-atime|-ctime|-xtype|-perm|-user|-lname|l", text)
    });
    if roots.is_empty() {
        roots.push(".");
    }
    let risk = |root| if selects { place.thinning(root) } else { place.removing(root) };
    roots.into_iter().map(risk).max()?
}

fn drops_database(word: &Word) -> bool {
    let text = word.text.to_ascii_lowercase();
    let follows = |(at, _)| fits("database*|schema*", text[at + "drop".len()..].trim_start());
    text.match_indices("drop").any(follows)
}
