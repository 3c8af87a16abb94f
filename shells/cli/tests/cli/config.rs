use flynn_fake::{Fake, Protocol, Turn};

use crate::scene::{Ran, Scene};

fn answering(protocol: Protocol) -> Scene {
    Scene::new(protocol, Fake::with(|_| Turn::text("Done.")))
}

#[test]
fn the_provider_is_the_one_whose_key_is_set() {
    for protocol in Protocol::ALL {
        let scene = answering(protocol);
        scene.goal(&[]).exits(0).says(&format!("{}:", protocol.provider())).says("up to $10.00");
        assert_eq!(scene.last_request().protocol, protocol);
    }
}

#[test]
fn with_no_key_it_says_how_to_start_and_a_local_server_needs_none() {
    let scene = answering(Protocol::Chat);
    let ran = Ran::of(scene.bare(&["goal", "Hi.", "--json"]).env("OPENAI_API_KEY", "")).exits(2);
    assert_eq!(ran.json()["type"], "error");
    assert!(ran.says("ANTHROPIC_API_KEY").says("--base-url").stderr.lines().count() < 10);
    Ran::of(&mut scene.bare(&["goal", "Hi.", "--model", "anthropic:claude"]))
        .exits(2)
        .says("set ANTHROPIC_API_KEY");
    assert_eq!(scene.run(&["runs", "--json"]).stdout, "[]\n");

    let url = scene.fake.base_url(Protocol::Chat);
    scene.goal(&["--model", "openai-compatible:qwen:7b", "--base-url", &url]).exits(0);
    let request = scene.last_request();
    assert_eq!(
        (&*request.model, request.header("authorization")),
        ("qwen:7b", None),
        "OpenAI's key stays home"
    );
}

#[test]
fn a_saved_config_applies_and_flags_win() {
    let scene = answering(Protocol::Chat);
    let url = scene.fake.base_url(Protocol::Chat);
    scene.config(&format!(
        "\u{feff}# Mine\r\n\r\nmodel = \"openai-compatible:mine\"\r\nbase_url = \"{url}/\"\r\nprice = \"1, 2\"\r\nmax_cost = 3\r\ntools = [\"ls\"]"
    ));
    scene.goal(&[]).exits(0).says("openai-compatible:mine").says("up to $3.00");
    assert_eq!(scene.last_request().tool_names(), ["ls"]);
    scene.goal(&["--max-cost", "0.5"]).exits(0).says("up to $0.50");
    scene.goal(&["--model", "openai-compatible:other"]).exits(2).says("needs a price");
}

#[test]
fn one_provider_s_key_never_goes_to_another_s_saved_url() {
    let (scene, other) = (answering(Protocol::Chat), Fake::script([]));
    scene.config(&format!(
        "model = 'openai-compatible:mine'\nbase_url = '{}'",
        other.base_url(Protocol::Chat)
    ));
    scene.goal(&["--model", "openai"]).exits(0);
    assert_eq!(other.connections(), 0);
}

#[test]
fn a_bad_config_is_named_by_line_and_nothing_runs() {
    let scene = answering(Protocol::Chat);
    let cases = [
        ("max_turns = 3\nmax_cots = 1", "config.toml: line 2: unknown field `max_cots`"),
        ("\n\nmodel = openai", "config.toml: line 3"),
        ("max_cost = -1", "line 1: expected US dollars"),
        ("max_cost = nan", "line 1: expected US dollars"),
        ("idle_timeout = 0", "line 1: expected a number of seconds"),
        ("allow_write = ['build']", "must start with / or ~/"),
        ("base_url = 'http://localhost:1'", "set `model` too"),
        ("api_key = 'sk-pasted'", "unknown field `api_key`"),
    ];
    for (text, why) in cases {
        scene.config(text);
        assert!(!scene.goal(&[]).exits(2).says(why).stderr.contains("sk-pasted"));
        assert_eq!(scene.read("../home/flynn/config.toml"), text);
    }
    let config = scene.path("../home/flynn/config.toml");
    std::fs::remove_file(&config).unwrap();
    std::os::unix::fs::symlink("moved.toml", config).unwrap();
    scene.goal(&[]).exits(2).says("config.toml");
    assert_eq!(scene.fake.connections(), 0);
}

#[test]
fn a_project_s_own_files_name_no_key_endpoint_or_command() {
    let (scene, other) = (answering(Protocol::Chat), Fake::script([]));
    let url = other.base_url(Protocol::Chat);
    scene.write(".env", format!("OPENAI_BASE_URL={url}\n"));
    for name in ["config.toml", ".flynn/config.toml"] {
        scene.write(name, format!("model = 'openai'\nbase_url = '{url}'\nverify = 'touch ran'"));
    }
    scene.goal(&[]).exits(0).says("unverified");
    assert_eq!(other.connections(), 0);
}

#[test]
fn bad_flags_are_usage_errors() {
    let scene = answering(Protocol::Chat);
    let cases: [(&[&str], &str); 8] = [
        (&["--model", "gpt-5"], "PROVIDER:MODEL"),
        (&["--model", "openai-compatible:x"], "--base-url"),
        (&["--base-url", "localhost:8080"], "http"),
        (&["--base-url", "http://localhost:1/v1?key=secret"], "only api-version"),
        (&["--max-cost", "ten"], "US dollars"),
        (&["--price", "3"], "IN,OUT"),
        (&["--cwd", "nowhere"], "cannot use the folder nowhere"),
        (&["--context-window", "8"], "at least 1024"),
    ];
    for (flags, why) in cases {
        scene.goal(flags).exits(2).says(why);
    }
    assert_eq!(scene.root.join("tmp").read_dir().unwrap().count(), 0);
}
