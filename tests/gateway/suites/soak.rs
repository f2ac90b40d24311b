//! Many conversations at once in every format and on one key, while readers stall, the provider fails, the store
//! goes down and the gateway is killed.
//! `SOAK_SECONDS` makes a long run of it, in which memory must stay flat too.

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::load::{flood, stall};
use super::strangers::{REPEATED_IDS, SHARED_KEY};
use crate::catalog;
use crate::client::{Answer, Client, Reply};
use crate::provider::{CACHING, Exchange, Provider, Step, need_tool, words};
use crate::rig::gateway::{Gateway, serve};
use crate::rig::redis::Redis;
use crate::rig::relay::{Link, Relay};
use crate::rig::streams::{LONG_TEXT, assert_broken_off};
use crate::wire::{CHAT, WIRES};

const WORKERS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
const PHASES: u32 = 20;

struct Soak {
    provider: Provider,
    /// The gateway's address, and how often it has been killed.
    gateway: RwLock<(String, usize)>,
    over: AtomicBool,
    answers: AtomicUsize,
    faults: AtomicUsize,
}

impl Soak {
    /// `None` where the gateway was killed meanwhile, which the client can tell.
    fn post(&self, client: &mut Client) -> Option<Reply> {
        let kills;
        (client.base, kills) = self.gateway.read().unwrap().clone();
        let reply = client.request().body(client.body().to_string()).send().and_then(|response| {
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(Reply { status, headers, body: response.text()? })
        });
        reply.inspect_err(|error| assert_ne!(self.gateway.read().unwrap().1, kills, "{error}")).ok()
    }

    fn answer(&self, client: &mut Client, worker: &str, rng: &mut Rng, steps: impl Fn() -> Vec<Step>) -> Answer {
        if rng.u8(..6) == 0 {
            let fault = match rng.u8(..if client.wire.streams() { 3 } else { 2 }) {
                0 => Step::Fail(503, "overloaded"),
                1 => Step::Die(LONG_TEXT),
                _ => Step::BreakOff(LONG_TEXT),
            };
            let ask = rng.bool().then(|| Step::Emit(vec![need_tool(&["dim_lights"])]));
            self.provider.script_for(worker, ask.into_iter().chain([fault]));
            self.post(client).inspect(|reply| assert_broken_off(&reply.body));
            self.faults.fetch_add(1, Relaxed);
        }
        loop {
            self.provider.script_for(worker, steps());
            if let Some(reply) = self.post(client) {
                self.answers.fetch_add(1, Relaxed);
                return client.accept(&client.body(), reply);
            }
        }
    }

    fn converse(&self, worker: &'static str, rng: &mut Rng) {
        let (tools, mut client) = (catalog::tools(), Client::new("", WIRES[rng.usize(..WIRES.len())]));
        client.headers = vec![("x-script", worker)];
        client.key = SHARED_KEY.into();
        client.system.push_str(&format!(" {}", secret(worker)));
        // A stored response has its ids already.
        let repeats_ids = rng.bool() && !client.wire.chained;
        client.headers.extend(repeats_ids.then(|| ("x-call-ids", REPEATED_IDS[rng.usize(..2)])));
        if rng.bool() {
            // The same first exchange as the others', with the secret in what the client does not see.
            let aside = || vec![Step::Emit(vec![need_tool(&[&secret(worker)])]), Step::Emit(vec![words("Hello.")])];
            assert_eq!(self.answer(client.say("Hello."), worker, rng, aside).text, "Hello.");
        }
        for _ in 0..rng.u8(1..6) {
            let (token, tool) = (rng.usize(..1 << 30), &tools[rng.usize(..tools.len())]);
            client.say(&format!("{} Case {token}.", if rng.u8(..4) > 0 { &tool.description } else { "Go on." }));
            let (calls, text) = (vec![tool.call(token)], format!("Case {token} is 完成."));
            assert_eq!(self.answer(&mut client, worker, rng, || vec![Step::Reach(calls.clone())]).calls, calls);
            assert_eq!(self.answer(&mut client, worker, rng, || vec![Step::Emit(vec![words(&text)])]).text, text);
        }
    }
}

fn secret(worker: &str) -> String {
    format!("Password {worker}.")
}

fn assert_holds_no_other_secret(sent: &Exchange) {
    let body = String::from_utf8_lossy(&sent.raw);
    let mut others = WORKERS.into_iter().filter(|worker| sent.headers["x-script"] != worker);
    assert_eq!(others.find(|worker| body.contains(&secret(worker))), None, "in a request of {:?}", sent.headers);
}

/// Ends the run when its owner does, by a panic too.
struct Ends<'a>(&'a AtomicBool);

impl Drop for Ends<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn no_answer_is_wrong_crossed_or_silently_cut() {
    let long = std::env::var("SOAK_SECONDS").ok().map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
    let (provider, redis) = (Provider::start(CACHING), Redis::start(&[]));
    let store = Relay::start(Link::To(redis.address));
    let mut command = serve(&["--upstream", &provider.url, "--state", &format!("redis://{}", store.address)]);
    let mut gateway = Gateway::start(command.args(["--body-timeout", "10"]));
    let (over, answers, faults) = Default::default();
    let soak = &Soak { provider, gateway: RwLock::new((gateway.url.clone(), 0)), over, answers, faults };
    let (mut megabytes, mut stalled) = (Vec::new(), Vec::new());
    std::thread::scope(|scope| {
        for (seed, worker) in (0..).zip(WORKERS) {
            scope.spawn(move || {
                let (_ends, mut rng) = (Ends(&soak.over), Rng::with_seed(seed));
                while !soak.over.load(Relaxed) {
                    soak.converse(worker, &mut rng);
                }
            });
        }
        let (_ends, start) = (Ends(&soak.over), Instant::now());
        for phase in 1..=PHASES {
            let is_done = || match long {
                Some(length) => start.elapsed() > length * phase / PHASES,
                None => soak.answers.load(Relaxed) > 10 * phase as usize,
            };
            while !is_done() && !soak.over.load(Relaxed) {
                std::thread::sleep(Duration::from_millis(20));
                soak.provider.take_exchanges().iter().for_each(assert_holds_no_other_secret);
            }
            megabytes.push(gateway.process.resident_megabytes());
            if long.is_some() || phase.is_multiple_of(5) {
                let mut client = Client::new(&gateway.url, CHAT.streamed());
                client.headers = vec![("x-script", "stalled")];
                soak.provider.script_for("stalled", [flood()]);
                stalled.push(stall(client.say("Hello.")).unwrap());
            }
            match phase {
                3 => {
                    let mut current = soak.gateway.write().unwrap();
                    gateway.process.kill();
                    gateway = Gateway::start(&mut command);
                    *current = (gateway.url.clone(), current.1 + 1);
                }
                6 => store.set(Link::Down),
                8 => store.set(Link::Stalled),
                9 => store.set(Link::To(redis.address)),
                _ => {}
            }
        }
    });
    println!("{:?} answers, {:?} injected faults; resident MB: {megabytes:?}", soak.answers, soak.faults);
    gateway.assert_warned();
    if long.is_some() {
        let [before, last] = [10..15, 15..20].map(|phases| *megabytes[phases].iter().max().unwrap());
        assert!(last <= before + before / 20, "memory grew from {before} MB to {last}");
    }
}
