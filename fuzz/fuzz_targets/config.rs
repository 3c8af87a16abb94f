//! Any text through every parser of what a person writes: configs, prices, scenarios and cases.

#![no_main]

use arbitrary::{Arbitrary, Unstructured};
use flynn_agent::{Config, parse_price};
use flynn_core::Money;
use flynn_fuzz::{Any, Damage, any, fill, pick};
use flynn_sim::{Case, Scenario};

const CONFIG: &[&str] = &[
    "model = $",
    "base_url = $",
    "price = $",
    "price = '#,#.#'",
    "max_output = #",
    "max_turns = #",
    "max_cost = #",
    "max_cost = #.#e-#",
    "tools = [$, $]",
    "allow_write = [$]",
    "deny = [$, 'command:a #']",
    "max_memory = '#.#G'",
    "connect_timeout = #",
    "tool_timeout = #.#e-#",
    "check_timeout = #e#",
];

const SCENARIO: &[&str] = &[
    "moves = #",
    "only_listed = true",
    "faults = { cut = #, crash = #.# }",
    "model.repeat = #e#",
    "model.empty = nan",
    "limits.provider = $",
    "limits.price = [#, #]",
    "limits.max_cents = #",
    "limits.timeout_ms = #",
    "policy.grant = ['execute', { write = $ }]",
    "policy.allow = [{ command = [$, $] }, { host = $ }]",
    "policy.deny = [{ exact = [$] }, { tier = 'write' }]",
    "policy.sandbox = 'unconfined'",
    "policy.ask = [{ tool = $ }]",
];

const CASE: &[&str] = &[
    r#""about":$"#,
    r#""jitter":#"#,
    r#""dense_tokens":true"#,
    r#""terms":{"provider":$,"price":[#,#],"max_cents":#,"retries":#,"verify":true}"#,
    r#""terms":{"policy":{"grant":[{"read":$}],"ask":[{"tool":$}]}}"#,
    r#""terms":{"policy":{"grant":[]},"max_output":#,"timeout_ms":#}"#,
    r#""moves":[{"launch":{"message":true,"change":{"revoke":#}}},{"wait":#},{"jump_clock":-#}]"#,
    r#""moves":[{"reject":{"status":#}},{"tool_ends":[#,"ok"]},"crash",{"answer":"deny"}]"#,
    r#""moves":[{"reply":{"words":#,"calls":[{"read":$},{"raw":[$,$]}],"call_id":$}}]"#,
    r#""moves":[{"reply":{"calls":[{"command":[$,[{"secret":$}]]}]}},{"post":"steer"}]"#,
    r#""moves":[{"launch":{"change":{"deny":{"command":[$]}}}},"read_letter"]"#,
    r#""moves":[{"reply":{"reasoning":true,"end":{"cut":#},"usage":"high","split":#}}]"#,
];

const WORDS: &[&str] = &[
    "anthropic",
    "bash",
    "read:",
    "host:",
    "exact:",
    "'",
    "/",
    "~",
    "a",
    "..",
    "1",
    ",",
    "$",
    "\"",
    "\n",
    "\\",
];

/// Text from nowhere is hardly ever valid, so this starts from fields of the right names.
#[derive(Arbitrary, Debug)]
struct Script {
    #[arbitrary(with = text)]
    text: String,
    money: Any<Money>,
    damage: Vec<Damage>,
}

fn text(u: &mut Unstructured<'_>) -> arbitrary::Result<String> {
    Ok(match any::<u8>(u) % 4 {
        0 => fields(u, CONFIG).join("\n"),
        1 => fields(u, SCENARIO).join("\n"),
        2 => format!("{{{}}}", fields(u, CASE).join(",")),
        _ => fields(u, &["#", "#.#", " .#"]).join(","),
    })
}

fn fields(u: &mut Unstructured<'_>, templates: &[&str]) -> Vec<String> {
    let mut fields = Vec::new();
    while any(u) {
        let template = pick(u, templates);
        fields.push(fill(u, template, WORDS));
    }
    fields
}

libfuzzer_sys::fuzz_target!(|script: Script| {
    show_money(script.money.0);
    let text = &Damage::text(script.text, &script.damage);
    money(text);
    price(text);
    config(text);
    scenario(text);
    case(text);
});

fn show_money(money: Money) {
    assert_eq!(money.to_string().parse(), Ok(money));
    // Rounding up can pass the largest amount.
    let next_cent = money.0.checked_next_multiple_of(Money::usd(1).0 / 100).map(Money);
    assert_eq!(format!("{money:.2}").parse().ok(), next_cent);
}

fn money(text: &str) {
    let Ok(money) = text.parse::<Money>() else { return };
    let dollars: f64 = text.trim().trim_start_matches('$').parse().unwrap();
    assert!((money.0 as f64 / 1e9 - dollars).abs() <= dollars * 1e-12, "it was read as {money}");
}

fn price(text: &str) {
    let Ok(price) = parse_price(text) else { return };
    let rates = price.rates;
    assert_eq!(parse_price(&format!("{},{}", rates.input, rates.output)).ok(), Some(price));
    assert!(rates.cache_write >= rates.input, "cached tokens are not priced from above");
}

fn config(text: &str) {
    let config = match text.parse::<Config>() {
        Ok(config) => config,
        Err(error) => {
            let message = error.to_string();
            let line = message.strip_prefix("line ").and_then(|rest| rest.split_once(':'));
            let line = line.map_or(1, |(number, _)| number.parse().unwrap());
            return assert!(line <= text.split('\n').count(), "no such line: {message}");
        }
    };
    assert!(config.allow_write.iter().all(|folder| folder.is_absolute()));
    assert!(config.model.is_some() || (config.base_url.is_none() && config.price.is_none()));
    let Config {
        connect_timeout, idle_timeout, model_timeout, tool_timeout, check_timeout, ..
    } = config;
    let timeouts = [connect_timeout, idle_timeout, model_timeout, tool_timeout, check_timeout];
    assert!(timeouts.iter().flatten().all(|timeout| !timeout.is_zero()));
    assert_eq!(config.clone().or(Config::default()), config);
    assert_eq!(Config::default().or(config.clone()), config);
}

fn scenario(text: &str) {
    let Ok(scenario) = text.parse::<Scenario>() else { return };
    let mut chances = scenario.faults.values().chain(scenario.model.values());
    assert!(chances.all(|chance| (0.0..=100.0).contains(chance)));
}

fn case(text: &str) {
    let Ok(case) = text.parse::<Case>() else { return };
    assert_eq!(case.to_string().parse::<Case>().unwrap(), case);
}
