//! Upstreams by model.

use reqwest::Method;

use crate::catalog::{QUESTION, omitted};
use crate::client::{Reply, http};
use crate::provider::{Behaviour, CACHING, Provider};
use crate::rig::gateway::{serve, toolsieve};
use crate::rig::{APPEND, Rig, each, turn};
use crate::suites::operations::{assert_holds, complaint, output};
use crate::wire::{CHAT, CONVERSE, GEMINI, MESSAGES, OLLAMA, VERTEX};

#[test]
fn the_first_matching_route_wins_and_others_go_by_their_format() {
    let [first, second, local] = [(); 3].map(|()| Provider::start(CACHING));
    let routes =
        [format!("{{GPT-4,*profile/a}}*={}", first.url), format!("{{gpt,gemini,claude}}-[!5]*={}/v1", second.url)];
    let rig = Rig::start(
        CACHING,
        &["--model", "none", "--route", &routes[0], "--route", &routes[1], "--ollama-upstream", &local.url],
    );
    let cases = [
        (CHAT.model("gpt-4o"), &first),
        (CONVERSE.model("arn%3Aprofile%2Fabc"), &first),
        (CHAT.model("gpt-6").streamed(), &second),
        (GEMINI, &second),
        (VERTEX, &second),
        (CHAT, &rig.provider),
        (CHAT.model("http://elsewhere.invalid"), &rig.provider),
        (OLLAMA, &local),
    ];
    for (wire, provider) in cases {
        provider.reset();
        turn(provider, &mut rig.client(wire), QUESTION, &[omitted()]);
        assert_eq!(provider.count(), 3, "{wire:?}");
    }

    let mut client = rig.client(CHAT.model("gpt-4o"));
    client.headers.extend([("content-encoding", "zstd"), ("x-toolsieve-mode", "off")]);
    let packed = zstd::encode_all(client.say(QUESTION).body().to_string().as_bytes(), 1).unwrap();
    assert_eq!((client.post(packed.clone()).status, &first.last().raw[..]), (200, &packed[..]));
    for (path, provider) in [("/v1/models", &rig.provider), ("/api/tags", &local)] {
        Reply::read(http::request(Method::GET, &format!("{}{path}", rig.gateway.url)).send().unwrap());
        assert_eq!(provider.last().uri, path);
    }
}

#[test]
fn what_one_upstream_refuses_is_still_tried_on_another() {
    let refusing = Provider::start(Behaviour { refuses_native: true, ..CACHING });
    let route = format!("*-old={}", refusing.url);
    let alias = format!("*={}", MESSAGES.model);
    let rig = Rig::start(CACHING, &[APPEND, &["--model", "none", "--route", &route, "--model-alias", &alias]].concat());
    let defers = |provider: &Provider, model| {
        provider.reset();
        let mut client = rig.client(MESSAGES.model(model));
        client.key = "one tenant".into();
        client.ask(QUESTION);
        provider.first().body.to_string().contains("defer_loading")
    };
    assert_eq!([(); 3].map(|()| defers(&refusing, "mine-old")), [true, true, false]);
    assert!(defers(&rig.provider, "mine-new"));
}

#[test]
fn a_bad_route_is_explained() {
    let cases = [
        ("gpt-*", "then `=`"),
        ("=http://a.invalid", "then `=`"),
        ("gpt-*=a.invalid", "http://"),
        ("[a=http://a.invalid", "glob"),
    ];
    each(cases, |(route, advice)| assert_holds(&complaint(&mut serve(&["--route", route])), &["--route", advice]));
}

#[test]
fn run_points_the_clouds_clients_at_its_gateway() {
    let (provider, state) = (Provider::start(CACHING), tempfile::TempDir::new().unwrap());
    let mut command = toolsieve();
    command.args(["run", "--model", "none", "--upstream", &provider.url, "--bedrock-upstream", &provider.url]);
    command.args(["--route", &format!("gpt-*={}", provider.url), "--", "env"]).env("TOOLSIEVE_STATE", state.path());
    let variables = output(command.env_remove("OLLAMA_HOST"));
    assert_holds(&variables, &["AWS_ENDPOINT_URL_BEDROCK_RUNTIME=http://127.0.0.1:", "ANTHROPIC_BEDROCK_BASE_URL="]);
    assert!(!variables.contains("OLLAMA_HOST"));
}
