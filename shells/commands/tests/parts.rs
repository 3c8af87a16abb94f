//! How a command line is split.

use flynn_core::{CommandPart, Risk};

fn parts(command: &str) -> Vec<CommandPart> {
    flynn_commands::parts(command, "/work/app", "/run/temp")
}

/// Commas part the words, `…` marks an open part and `!` one with a risk.
fn shown(command: &str) -> String {
    let show = |part: &CommandPart| {
        let (open, risk) = (if part.open { "…" } else { "" }, part.risk.map_or("", |_| "!"));
        format!("{}{open}{risk}", part.words.join(","))
    };
    parts(command).iter().map(show).collect::<Vec<_>>().join(" ; ")
}

#[test]
fn splits() {
    for (command, expected) in [
        ("# nothing", ""),
        ("git status | head; git status", "git,status ; head"),
        ("a 'b c' \"d\\\"\" e\\ f '*' '' HEAD~1 {}", "a,b c,d\",e f,*,,HEAD~1,{}"),
        ("l\\\ns \\\n -l\n\\b", "ls,-l ; b"),
        ("a \"$x\"; b *; c {1,2}; d ~; e [ab]", "a,\"$x\"… ; b,*… ; c,{1,2}… ; d,~… ; e,[ab]…"),
        ("PATH=. a > x 2>&1 2>/dev/null b >>y <z", "PATH=. ; >,x ; >>,y ; a,b"),
        ("{ a; } &> x; b >& y; c <> z", "a ; >,x ; >,y ; b ; >,z ; c"),
        ("f() { a; }; function g { b; }; f", "a ; b ; f"),
        ("for PATH in $(a); do b; done", "PATH=… ; a ; b"),
        ("x=$(a) y=(`b`)", "a ; x=$(a)… ; b ; y=(`b`)…"),
        (": ${x:-$(a)} \"${x#`b`}\"", "a ; b ; :,${x:-$(a)},\"${x#`b`}\"…"),
        (": \"${x:-'$(a)'}\"", "a ; :,\"${x:-'$(a)'}\"…"),
        (": $((1 + $(a))) $((b) | c)", "a ; b ; c… ; :,$((1 + $(a))),$((b) | c)…"),
        (": $(case x in x) a;; esac)", "a ; :,$(case x in x) a;; esac)…"),
        ("[[ -f $(a) ]]", "a ; [[,-f,$(a),]]…"),
        ("cat <<E && b\n  $(a) `c`\nE\nd", "cat ; b ; a ; c ; d"),
        ("cat <<'A'; cat <<-B\n$(a)\nA\n\t$(b)\n\tB\nc", "cat ; b ; c"),
        ("cat <<E\nE\\\n\na", "cat ; a"),
        (": $(cat <<'E'\n1) it's `\nE\n)", "cat ; :,$(cat <<'E'\n1) it's `\nE\n)…"),
        ("bash <<'E'\na $x\nE", "bash… ; a,$x…"),
        ("bash <<E\na $x\nE", "bash… ; a,$x…"),
        ("bash <<E\n$x\nE", "bash…!"),
        ("env -i A=1 nice -n 5 a", "env,-i,A=1,nice,-n,5,a ; A=1 ; nice,-n,5,a ; a"),
        ("xargs -n1 a", "xargs,-n1,a ; a…"),
        ("find -exec a {} \\; -exec b {} +", "find,-exec,a,{},;,-exec,b,{},+ ; a,{}… ; b,{}…"),
        ("eval 'a; b'; trap c EXIT", "eval,a; b ; a ; b ; trap,c,EXIT ; c"),
        ("time { a; }", "time ; a"),
    ] {
        assert_eq!(shown(command), expected, "{command}");
    }
}

#[test]
fn a_long_command_is_judged_whole_and_kept_short() {
    let [part] = &parts(&format!("rm -r {} {} /", "€".repeat(99), "a ".repeat(99)))[..] else {
        panic!("not one part")
    };
    assert_eq!((part.words.len(), part.words[2].len()), (32, 255));
    assert_eq!((part.open, part.risk), (true, Some(Risk::Destructive)));
}

#[test]
fn a_large_heredoc_is_ordinary() {
    let body = "if (a) { it's $x; }\n".repeat(25_000);
    assert_eq!(shown(&format!("cat > a <<E\n{body}E\n")), ">,a ; cat");
}

#[test]
fn past_a_limit_is_one_unparsed_part() {
    let nests = ["$(", "( ", "{ ", "${a:-", "$((", "\"$(", "a=(", "<(", "f() ", "if ", "env "];
    let mut commands = nests.map(|nest| nest.repeat(5000)).to_vec();
    commands.extend(["eval ".repeat(100), "cat <<E\n$(".repeat(2000), "a".repeat(2 << 20)]);
    commands.push((0..2000).map(|n| format!("a{n};")).collect());
    commands.push(format!("{}a{}", "trap \"$(".repeat(20), ")\" X".repeat(20)));
    for command in commands {
        let risks: Vec<_> = parts(&command).iter().map(|part| part.risk).collect();
        assert_eq!(risks, [Some(Risk::Unparsed)], "{command:.20}");
    }
}
