//! SigV4, with made-up keys. botocore checks every signature, in a server that stands before the scripted provider.

use std::path::Path;
use std::process::Command;

use reqwest::Method;
use tempfile::TempDir;

use crate::catalog::{QUESTION, omitted};
use crate::client::{Client, Reply, http};
use crate::provider::{CACHING, Provider};
use crate::rig::gateway::{Gateway, serve};
use crate::rig::process::Process;
use crate::rig::{APPEND, assert_trimmed, turn};
use crate::suites::operations::{assert_holds, complaint};
use crate::suites::sdks::{finishes_the_loop_at, python};
use crate::wire::{CHAT, CONVERSE};

/// As in `sigv4_front.py`.
const KEYS: &str = "\u{feff}[default]\r\naws_access_key_id = AKIAGATEWAY\r\nAWS_Secret_Access_Key=made-up\r\n";

struct Cloud {
    url: String,
    provider: Provider,
    home: TempDir,
    _front: Process,
}

impl Cloud {
    fn start() -> Self {
        let (provider, script) =
            (Provider::start(CACHING), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sdk/sigv4_front.py"));
        let mut front = Process::spawn(Command::new(python()).arg("-B").arg(script).arg(&provider.url)).unwrap();
        let url = front.wait_for("listening on ").expect("the front starts");
        Self { url, provider, home: TempDir::new().unwrap(), _front: front }
    }

    fn write(&self, file: &str, text: &str) {
        std::fs::write(self.home.path().join(file), text).unwrap();
    }

    fn serve(&self, flags: &[&str]) -> Command {
        let mut command = serve(&[APPEND, flags].concat());
        for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE"] {
            command.env_remove(name);
        }
        let files = [
            ("AWS_CONFIG_FILE", "config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
            ("TOOLSIEVE_STATE", "state"),
        ];
        command.envs(files.map(|(name, file)| (name, self.home.path().join(file))));
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }
}

/// Its signature is for the gateway's host, and so worth nothing at the provider.
fn sign(client: &mut Client, key_id: &str, service: &str) {
    client.key = format!(
        "AWS4-HMAC-SHA256 Credential={key_id}/20260101/eu-west-1/{service}/aws4_request, SignedHeaders=host, Signature=00"
    );
}

#[test]
fn the_real_clients_get_an_unseen_reroute() {
    let cloud = Cloud::start();
    cloud.write("credentials", KEYS);
    let gateway =
        Gateway::start(&mut cloud.serve(&["--bedrock-upstream", &cloud.url, "--aws-sign", "--keep-alive", "0.01"]));
    let cases = [
        ("boto3_converse.py", "whole"),
        ("boto3_converse.py", "stream"),
        ("anthropic_messages.py", "bedrock"),
        ("anthropic_messages.py", "bedrock stream"),
    ];
    for (script, variant) in cases {
        finishes_the_loop_at(&gateway.url, &cloud.provider, script, variant);
    }
    assert!(!gateway.process.log().contains("made-up"));
}

#[test]
fn only_signed_calls_to_bedrocks_models_are_signed_and_with_fresh_keys() {
    let (cloud, other) = (Cloud::start(), Provider::start(CACHING));
    let keys = cloud.home.path().join("keys.json");
    cloud.write("config", &format!("[profile work]\ncredential_process = cat '{}'\n", keys.display()));
    let printed = |token: &str| {
        format!(
            r#"{{"Version":1,"AccessKeyId":"AKIAGATEWAY","SecretAccessKey":"made-up","SessionToken":"{token}","Expiration":"2999-01-01T00:00:00+00:00"}}"#
        )
    };
    cloud.write("keys.json", &printed("expired"));
    let route = format!("elsewhere={}", other.url);
    let flags = ["--upstream", &cloud.url, "--bedrock-upstream", &cloud.url, "--aws-sign", "--route", &route];
    let gateway = Gateway::start(cloud.serve(&flags).env("AWS_PROFILE", "work"));

    let mut client = Client::new(&gateway.url, CONVERSE.model("arn%3Aaws%3Aprofile%2Fv1:0"));
    client.headers.extend([("x-amz-security-token", "theirs"), ("x-amz-date", "20260101T000000Z")]);
    client.headers.extend([("x-forwarded-for", "10.0.0.1"), ("connection", "x-amz-hop"), ("x-amz-hop", "1")]);
    sign(&mut client, "ASIAFIRST", "bedrock");
    assert_holds(&Reply::read(client.clone().say(QUESTION).open()).body, &["expired"]);
    cloud.write("keys.json", &printed("fresh"));
    turn(&cloud.provider, &mut client, QUESTION, &[omitted()]);
    sign(&mut client, "ASIASECOND", "bedrock");
    turn(&cloud.provider, &mut client, "Thanks.", &[]);
    cloud.provider.assert_append_only();
    assert_eq!(cloud.provider.last().headers["x-amz-security-token"], "fresh");

    let mut mantle = Client::new(&gateway.url, CHAT);
    sign(&mut mantle, "AKIACLIENT", "bedrock-mantle");
    mantle.ask(QUESTION);
    assert_trimmed(&cloud.provider.last().prompt);
    let mut bearer = Client::new(&gateway.url, CONVERSE);
    bearer.ask(QUESTION);
    assert_eq!(cloud.provider.last().headers["authorization"], format!("Bearer {}", bearer.key));

    let other_path = http::request(Method::POST, &format!("{}/guardrail/g/version/1/apply", gateway.url));
    assert_eq!(other_path.header("authorization", &client.key).send().unwrap().status(), 403);
    client.path = CONVERSE.model("elsewhere").path();
    client.ask("And now?");
    assert_eq!(other.last().headers["authorization"], client.key);
    client.path = CONVERSE.path();
    sign(&mut client, "ASIASECOND", "s3");
    assert_eq!(Reply::read(client.say("And now?").open()).status, 403);
}

#[test]
fn without_the_setting_a_signed_request_passes_untouched() {
    let (cloud, lenient) = (Cloud::start(), Provider::start(CACHING));
    let route = format!("lenient={}", lenient.url);
    let gateway = Gateway::start(&mut cloud.serve(&["--upstream", &cloud.url, "--route", &route, "--model", "none"]));
    let mut client = Client::new(&gateway.url, CONVERSE.model("lenient"));
    sign(&mut client, "AKIACLIENT", "bedrock");
    let body = format!("{:#}", client.say(QUESTION).body());
    assert_eq!(client.post(body.clone()).header("x-toolsieve-reason"), "aws-signature");
    assert_eq!(lenient.last().raw, body);
    assert_eq!(lenient.last().headers["authorization"], client.key);
    client.path = CONVERSE.path();
    assert_eq!(client.post(body).status, 403);
    assert_holds(&gateway.process.log(), &["refused a request that the client had signed", "--aws-sign"]);

    let signing = ["--model", "none", "--aws-sign", "--bedrock-upstream", &cloud.url];
    assert_holds(&complaint(&mut cloud.serve(&signing)), &["needs keys", "credential_process"]);
    cloud.write("credentials", KEYS);
    assert_holds(&complaint(&mut cloud.serve(&["--aws-sign", "--upstream", &cloud.url])), &["--bedrock-upstream"]);
    let mut exposed = crate::rig::gateway::toolsieve();
    exposed.args(["serve", "--listen", "0.0.0.0:0"]).args(signing);
    exposed.envs(cloud.serve(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_holds(&complaint(&mut exposed), &["beyond loopback", "--client-key"]);
}
