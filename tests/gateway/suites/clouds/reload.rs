//! Settings that change while the gateway runs.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::catalog::{QUESTION, also_omitted, omitted};
use crate::client::{Client, Reply};
use crate::provider::{CACHING, DONE, Gate, Provider, Step};
use crate::rig::gateway::{Gateway, serve};
use crate::rig::process::eventually;
use crate::rig::{APPEND, turn};
use crate::suites::operations::assert_holds;
use crate::wire::{CHAT, SIGNING};

const RELOADED: &str = "reloaded the settings";
const KEPT: &str = "stay as they were";

struct Running {
    gateway: Gateway,
    folder: TempDir,
}

impl Running {
    /// The file is a link into the folder `data`, itself a link, as in a ConfigMap.
    fn start(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::create_dir(path("first")).unwrap();
        std::fs::write(path("first/toolsieve.toml"), settings).unwrap();
        symlink("first", path("data")).unwrap();
        symlink("data/toolsieve.toml", path("toolsieve.toml")).unwrap();
        let mut command = serve(APPEND);
        command.arg("--config").arg(path("toolsieve.toml")).env("TOOLSIEVE_STATE", path("state"));
        Self { gateway: Gateway::start(&mut command), folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn save_by_rename(&self, name: &str, text: &str) {
        std::fs::write(self.path("draft"), text).unwrap();
        std::fs::rename(self.path("draft"), self.path(name)).unwrap();
    }

    /// Makes a `change`, and waits until the log says `words` once more.
    #[track_caller]
    fn after(&self, words: &str, change: impl FnOnce()) {
        let count = || self.gateway.process.log().matches(words).count();
        let before = count();
        change();
        eventually(words, || count() > before);
    }
}

#[test]
fn every_way_of_saving_counts_and_a_bad_file_changes_nothing() {
    let [first, second] = [(); 2].map(|()| Provider::start(CACHING));
    let to = |provider: &Provider, more: &str| format!("model = 'none'\nupstream = '{}'\n{more}", provider.url);
    let running = Running::start(&to(&first, ""));
    let is_served_by = |provider: &Provider| {
        provider.reset();
        Client::new(&running.gateway.url, CHAT).ask(QUESTION);
        assert_eq!(provider.count(), 1);
    };
    running.after(RELOADED, || {
        std::fs::create_dir(running.path("second")).unwrap();
        std::fs::write(running.path("second/toolsieve.toml"), to(&second, "")).unwrap();
        symlink("second", running.path("next")).unwrap();
        std::fs::rename(running.path("next"), running.path("data")).unwrap();
    });
    is_served_by(&second);
    running.after(RELOADED, || running.save_by_rename("toolsieve.toml", &to(&first, "")));
    is_served_by(&first);

    running.after("has become empty", || std::fs::write(running.path("toolsieve.toml"), "\n").unwrap());
    running.after("line 3", || running.save_by_rename("toolsieve.toml", &to(&second, "max-tool = 3")));
    running.after(KEPT, || std::fs::remove_file(running.path("toolsieve.toml")).unwrap());
    running.after("tools.toml", || running.save_by_rename("toolsieve.toml", &to(&second, "registry = 'tools.toml'")));
    is_served_by(&first);

    // The registry that was missing appears, and then a file that it imports changes.
    running.save_by_rename("more.toml", "version = 1");
    running.after(RELOADED, || running.save_by_rename("tools.toml", "import = ['more.toml']"));
    is_served_by(&second);
    assert!(!second.last().prompt.reaches(&also_omitted().name));
    let keyword = format!("[tools.{}]\nkeywords = ['invoices']", also_omitted().name);
    running.after(RELOADED, || running.save_by_rename("more.toml", &keyword));
    is_served_by(&second);
    assert!(second.last().prompt.reaches(&also_omitted().name));
    running.after(KEPT, || running.save_by_rename("more.toml", ""));

    let settings = to(&first, "max-requests = 1\nlisten = 1");
    running.after("needs a restart", || running.save_by_rename("toolsieve.toml", &settings));
    is_served_by(&first);
    let log = running.gateway.process.log();
    assert_holds(&log, &["`max-requests` has changed", "did you mean `max-tools`"]);
    assert!(!log.contains("`listen`"), "a flag outranks the file");
}

#[test]
fn under_load_no_request_is_lost_and_no_prefix_changes() {
    let [provider, busy] = [(); 2].map(|()| Provider::start(CACHING));
    let settings = |round: usize| {
        format!(
            "upstream = '{}'\nroute = ['gpt-*={}']\nmax-tools = {}\npin = ['dim_*']",
            provider.url,
            busy.url,
            8 + round
        )
    };
    let running = Running::start(&settings(0).replace("dim_*", "none"));
    let mut talker = Client::new(&running.gateway.url, SIGNING.streamed());
    turn(&provider, &mut talker, QUESTION, &[omitted()]);
    let gate = Gate::closed();
    provider.script([Step::Pause("A stream that outlasts its settings.", gate.clone())]);
    let open = talker.say("Go on.").open();

    let (is_over, answers) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let load = |wire| {
            while !is_over.load(Ordering::Relaxed) {
                assert_eq!(Client::new(&running.gateway.url, wire).ask(QUESTION).text, DONE);
                answers.fetch_add(1, Ordering::Relaxed);
            }
        };
        let clients = [CHAT, CHAT.streamed(), CHAT].map(|wire| scope.spawn(move || load(wire)));
        let reloads = scope.spawn(|| {
            for round in 1..=5 {
                let before = answers.load(Ordering::Relaxed);
                running.after(RELOADED, || {
                    running.save_by_rename("toolsieve.toml", &settings(round));
                    running.gateway.process.hang_up();
                });
                eventually("more answers", || answers.load(Ordering::Relaxed) > before + 3);
            }
            // Nothing has changed, so only the signal can do this.
            running.after(RELOADED, || running.gateway.process.hang_up());
        });
        let reloaded = reloads.join();
        is_over.store(true, Ordering::Relaxed);
        clients.into_iter().for_each(|client| client.join().unwrap());
        reloaded.unwrap();
    });
    assert_eq!(busy.count(), answers.into_inner());

    gate.open();
    assert_eq!(talker.accept(&talker.body(), Reply::read(open)).text, "A stream that outlasts its settings.");
    turn(&provider, &mut talker, "And the lights?", &[also_omitted()]);
    provider.assert_append_only();
}
