//! Many people behind one key: nothing of one conversation enters another, or changes its prefix.

use fastrand::Rng;
use serde_json::json;

use crate::catalog::{QUESTION, Tool, also_omitted, omitted, picked};
use crate::client::Client;
use crate::provider::{CACHING, DONE, Prompt, Provider, Step, need_tool};
use crate::rig::gateway::{Gateway, serve};
use crate::rig::redis::Redis;
use crate::rig::{APPEND, NOTES, Rig, each};
use crate::wire::{CHAT, FORMATS, Format, GEMINI, Wire};

pub const SHARED_KEY: &str = "sk-the-whole-company";
/// What precedes the number of a call: an id that is plainly a counter, and one that only looks unique.
pub const REPEATED_IDS: [&str; 2] = ["call_", "call_7f3a9c1e5b2d84"];
const NAMES: [&str; 4] = ["Aurelia", "Bartholomew", "Cosima", "Dashiell"];

/// All say the same and get the same answers. What tells them apart is a secret, which the model repeats unseen.
struct User {
    secret: &'static str,
    client: Client,
    has_clock: bool,
    steps: usize,
    last: Option<Prompt>,
}

impl User {
    fn new(rig: &Rig, wire: Wire, secret: &'static str, ids: Option<&'static str>, rng: &mut Rng) -> Self {
        let mut client = rig.client(wire);
        client.key = SHARED_KEY.into();
        client.headers.extend(ids.map(|prefix| ("x-call-ids", prefix)));
        match rng.u8(..3) {
            0 => client.system.push_str(&format!(" You serve {secret}.")),
            1 => client.tools.push(Tool::new("whoami", &format!("Says that the user is {secret}."), &[], 0)),
            _ => drop(client.say(&format!("I am {secret}."))),
        }
        Self { secret, client, has_clock: rng.u8(..3) == 0, steps: 0, last: None }
    }

    /// One request: in turn a call, the answer after its result, and a plain answer.
    fn step(&mut self, provider: &Provider) {
        let wanted = [omitted(), also_omitted()][self.steps / 3 % 2].clone();
        let aside = Step::Emit(vec![need_tool(&[&wanted.name, self.secret])]);
        provider.reset();
        match self.steps % 3 {
            0 => provider.script([aside, Step::Reach(vec![wanted.clone()])]),
            1 => {}
            _ => provider.script([aside]),
        }
        if self.steps % 3 != 1 {
            self.client.say(QUESTION);
        }
        let mut client = self.client.clone();
        if self.has_clock {
            client.system.push_str(&format!(" It is minute {}.", self.steps));
        }
        assert_eq!(client.send().calls, Vec::from_iter(self.steps.is_multiple_of(3).then_some(wanted)));
        self.client.history = client.history;
        self.steps += 1;

        for sent in provider.exchanges() {
            let text = sent.body.to_string();
            assert_eq!(NAMES.iter().find(|name| **name != self.secret && text.contains(**name)), None);
            assert_eq!(sent.refusal, None);
            let departure = self.last.replace(sent.prompt.clone()).and_then(|last| sent.prompt.departure_from(&last));
            assert_eq!(departure.filter(|_| !self.has_clock), None, "{} in step {}", self.secret, self.steps);
        }
    }
}

fn interleave(format: Format) {
    let mut rig = Rig::start(CACHING, &[NOTES, &["--model", "none"]].concat());
    let wires: Vec<Wire> = format.wires().filter(|wire| !wire.chained && !wire.model.contains("opus")).collect();
    each(0..6, |seed| {
        let mut rng = Rng::with_seed(seed);
        let (wire, ids) = (wires[seed as usize % wires.len()], REPEATED_IDS.get(seed as usize / 2).copied());
        let mut users = NAMES.map(|secret| User::new(&rig, wire, secret, ids, &mut rng));
        users.iter_mut().for_each(|user| user.client.key.push_str(&seed.to_string()));
        let restart_at = rng.usize(4..20);
        for request in 0..24 {
            let user = &mut users[rng.usize(..NAMES.len())];
            if request == restart_at {
                rig.restart(&mut user.client);
            }
            user.client.base.clone_from(&rig.gateway.url);
            user.step(&rig.provider);
        }
    });
}

#[test]
fn interleaved_chat_conversations_never_cross() {
    interleave(Format::Chat);
}

#[test]
fn interleaved_responses_conversations_never_cross() {
    interleave(Format::Responses);
}

#[test]
fn interleaved_messages_conversations_never_cross() {
    interleave(Format::Messages);
}

#[test]
fn interleaved_gemini_conversations_never_cross() {
    interleave(Format::Gemini);
}

#[test]
fn an_equal_first_exchange_leaves_a_conversations_prefix_alone() {
    let rig = Rig::start(CACHING, NOTES);
    let wires = FORMATS.into_iter().chain([GEMINI.model("gemini-2.5-flash")]);
    rig.each(wires.flat_map(|wire| [(wire, None), (wire, Some(REPEATED_IDS[1]))]), |(wire, ids)| {
        let mut first = rig.client(wire);
        first.headers.extend(ids.map(|prefix| ("x-call-ids", prefix)));
        let mut twin = first.clone();
        rig.turn(&mut first, QUESTION, &[omitted()]);
        let before = rig.provider.last().prompt;
        rig.provider.script([Step::Emit(vec![need_tool(&["dim_lights"])]), Step::Reach(vec![omitted()])]);
        twin.ask(QUESTION);
        twin.send();
        rig.turn(&mut first, "Thanks.", &[]);
        assert_eq!(rig.provider.last().prompt.departure_from(&before), None);
    });
}

#[test]
fn the_speakers_name_tells_two_conversations_apart() {
    let rig = Rig::start(CACHING, NOTES);
    let blank = rig.client(CHAT);
    let mut clients = NAMES.map(|name| {
        let mut client = blank.clone();
        client.history.push(json!({"role": "user", "name": name, "content": QUESTION}));
        rig.provider.script([Step::Emit(vec![need_tool(&["dim_lights", name])])]);
        assert_eq!(client.send().text, DONE);
        client
    });
    for (client, own) in clients.iter_mut().zip(NAMES) {
        client.ask("Go on.");
        let sent = rig.provider.last().body.to_string();
        assert_eq!(NAMES.into_iter().filter(|name| sent.contains(name)).collect::<Vec<_>>(), [own]);
        assert!(rig.provider.last().prompt.calls.contains(&"need_tool".to_owned()), "{own}'s own entry is lost");
    }
}

#[test]
fn a_replica_does_not_take_a_repeated_id_for_the_conversation_that_it_remembers() {
    let (provider, redis) = (Provider::start(CACHING), Redis::start(&[]));
    let start = || Gateway::start(serve(NOTES).args(["--upstream", &provider.url, "--state", &redis.url()]));
    let replicas = [start(), start()];
    let [_, mut second] = [0, 1].map(|at| {
        let mut client = Client::new(&replicas[at].url, CHAT);
        (client.key, client.system) = (SHARED_KEY.into(), format!("You serve {}.", NAMES[at]));
        client.headers = vec![("x-call-ids", REPEATED_IDS[1])];
        provider.script([Step::Emit(vec![need_tool(&[&omitted().name, NAMES[at]])]), Step::Reach(vec![omitted()])]);
        client.ask(QUESTION);
        client
    });
    second.base.clone_from(&replicas[0].url);
    let before = provider.last().prompt;
    second.send();
    assert_eq!(provider.last().prompt.departure_from(&before), None);
    assert!(!provider.last().prompt.mentions(NAMES[0]));
}

#[test]
fn a_long_history_costs_no_more_look_ups_than_a_short_one() {
    let (provider, redis) = (Provider::start(CACHING), Redis::start(&[]));
    let gateway = Gateway::start(serve(APPEND).args(["--upstream", &provider.url, "--state", &redis.url()]));
    let look_ups = |answers: usize| {
        let mut client = Client::new(&gateway.url, CHAT);
        for number in 0..answers {
            client.say("Go on.").history.push(json!({"role": "assistant", "content": format!("Step {number}.")}));
        }
        let before = redis.statistic("keyspace_misses");
        crate::rig::turn(&provider, &mut client, QUESTION, &[picked()]);
        redis.statistic("keyspace_misses") - before
    };
    let short = look_ups(100);
    assert!(short > 0 && look_ups(3000) == short);
}

#[test]
fn an_old_hidden_exchange_outlives_many_answers_and_a_restart() {
    let mut rig = Rig::start(CACHING, &[NOTES, &["--model", "none"]].concat());
    let mut client = rig.client(CHAT);
    rig.turn(&mut client, QUESTION, &[omitted()]);
    (0..80).for_each(|_| drop(client.ask("Go on.")));
    rig.restart(&mut client);
    client.ask("Go on.");
    rig.provider.assert_append_only();
}
