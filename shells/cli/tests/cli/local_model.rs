use crate::scene::{Ran, Scene};

/// `just local-model URL` runs this against a server such as llama.cpp's.
#[test]
#[ignore = "needs a real model at FLYNN_TEST_BASE_URL"]
fn a_real_model_reaches_a_verified_goal() {
    let url = std::env::var("FLYNN_TEST_BASE_URL").unwrap();
    let name = std::env::var("FLYNN_TEST_MODEL").unwrap_or("local".into());
    let scene = Scene::script([]);
    scene
        .config(&format!("model = 'openai-compatible:{name}'\nbase_url = '{url}'\nmax_turns = 12"));
    let args = ["goal", "create hello.txt containing hi", "--verify", "grep -q hi hello.txt"];
    let ran = Ran::of(&mut scene.bare(&args));
    println!("{}{}", ran.stderr, ran.stdout);
    ran.exits(0).says("verified: the check passed");
    assert!(scene.read("hello.txt").contains("hi"));
}
