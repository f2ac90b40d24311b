//! Downloading models, and running them: both languages, both runtimes.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use toolsieve::gateway::Server;
use toolsieve::{Embedder, Embedding, Error, Gateway, Model};

use crate::catalog::QUESTION;
use crate::client::Client;
use crate::json::list;
use crate::provider::{PLAIN, Provider};
use crate::rig::gateway::toolsieve;
use crate::rig::{PER_TURN, Rig};
use crate::suites::eval::{Folder, complaint, report};
use crate::wire::CHAT;

const TOOLS: &str = r#"[
    {"name": "read_file", "description": "Reads a text file."},
    {"name": "send_mail", "description": "Sends an e-mail."},
    {"name": "get_forecast", "description": "The weather for the coming days."},
    {"name": "refund_payment", "description": "Returns a payment to the customer."},
    {"name": "book_flight", "description": "Books a seat on a plane."}]"#;
const WEIGHTS: &str = "onnx/model_quantized.onnx";
/// What the hub gives for the settings files that only fastembed reads.
const SETTINGS: &str = r#"{"model_max_length": 512, "pad_token": "[PAD]"}"#;

/// `route` over the five tools, with a fresh cache unless the model has to come from the user's.
struct Trial {
    tools: Folder,
    cache: TempDir,
}

impl Trial {
    fn new() -> Self {
        Self { tools: Folder::with(&[("tools.json", TOOLS)]), cache: TempDir::new().unwrap() }
    }

    fn with_users_cache(&self, words: &str) -> Command {
        let mut command = toolsieve();
        command.args(["route", "--max-tools", "1", words, "--tools"]).arg(self.tools.path().join("tools.json"));
        command
    }

    fn route(&self, hub: &Hub) -> Command {
        let mut command = self.with_users_cache("Will it rain?");
        command.env("TOOLSIEVE_CACHE", self.cache.path()).env("HF_ENDPOINT", &hub.url);
        command
    }

    fn has_weights(&self) -> bool {
        let revisions = std::fs::read_dir(self.cache.path().join("models/english")).unwrap();
        revisions.flatten().any(|revision| revision.path().join(WEIGHTS).exists())
    }
}

fn english() -> PathBuf {
    Model::default().pull().unwrap()
}

#[track_caller]
fn first(command: &mut Command) -> Value {
    report(command)["tools"][0].clone()
}

#[derive(Clone, Copy)]
enum Serving {
    Whole,
    Half,
    Altered,
}

/// Serves the English model's files as any repository's.
struct Hub {
    url: String,
    serving: Arc<Mutex<Serving>>,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    fn start(serving: Serving) -> Self {
        let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), english());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let hub = Self { url, serving: Arc::new(Mutex::new(serving)), asked: Arc::default() };
        let (serving, asked) = (Arc::clone(&hub.serving), Arc::clone(&hub.asked));
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let head: Vec<String> =
                    BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                asked.lock().unwrap().push(path.to_owned());
                let mut bytes =
                    std::fs::read(folder.join(path.splitn(6, '/').last().unwrap())).unwrap_or(SETTINGS.into());
                let _left =
                    write!(socket, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", bytes.len());
                match *serving.lock().unwrap() {
                    Serving::Whole => {}
                    Serving::Half => bytes.truncate(bytes.len() / 2),
                    Serving::Altered => bytes[1000] ^= 1,
                }
                let _left = socket.write_all(&bytes);
            }
        });
        hub
    }

    fn requests(&self) -> usize {
        self.asked.lock().unwrap().len()
    }
}

#[test]
fn an_interrupted_download_leaves_no_model_and_the_next_run_completes_it() {
    let (trial, hub) = (Trial::new(), Hub::start(Serving::Half));
    assert!(complaint(&mut trial.route(&hub)).contains("cannot download"));
    assert!(!trial.has_weights());
    *hub.serving.lock().unwrap() = Serving::Whole;
    assert_eq!(first(&mut trial.route(&hub)), "get_forecast");
    let requests = hub.requests();
    assert_eq!(first(&mut trial.route(&hub)), "get_forecast");
    assert!(trial.has_weights() && hub.requests() == requests, "it was downloaded again");
}

#[test]
fn a_file_with_another_checksum_is_refused() {
    let (trial, hub) = (Trial::new(), Hub::start(Serving::Altered));
    assert!(complaint(&mut trial.route(&hub)).contains("not the pinned one"));
    assert!(!trial.has_weights());
}

#[test]
fn a_local_folder_needs_no_download_and_a_wrong_one_is_named() {
    let (trial, hub) = (Trial::new(), Hub::start(Serving::Whole));
    let with_model = |model: &Path| {
        let mut command = trial.route(&hub);
        command.arg("--model").arg(model);
        command
    };
    assert_eq!(first(&mut with_model(&english())), "get_forecast");
    assert!(complaint(&mut with_model(trial.tools.path())).contains("holds neither model.onnx nor model.safetensors"));
    assert!(
        complaint(&mut with_model(Folder::with(&[("model.onnx", "text")]).path())).contains("cannot load the model")
    );
    assert!(complaint(&mut with_model(Path::new("englsh"))).contains("unknown model `englsh`"));
    assert_eq!(hub.requests(), 0);
}

#[test]
fn the_multilingual_model_finds_english_tools_for_chinese_requests() {
    let cases = r#"{"messages": "外面会不会下雨？", "expected": "get_forecast"}
        {"messages": "把钱退给顾客", "expected": "refund_payment"}
        {"messages": "我要订去上海的机票", "expected": "book_flight"}
        {"messages": "给经理写封邮件", "expected": "send_mail"}"#;
    let suite = Folder::with(&[("tools.json", TOOLS), ("cases.jsonl", cases)]);
    let found = |model: &str| {
        let flags = ["--max-tools", "1", "--no-baselines", "--conversations", "0", "--model", model];
        report(toolsieve().arg("eval").arg(suite.path()).args(flags))["found"]["percent"].as_f64().unwrap()
    };
    assert_eq!(found("multilingual"), 100.0);
    assert!(found("english") <= 50.0);
}

#[test]
fn text_that_the_english_model_cannot_read_goes_by_its_words_with_one_warning() {
    let rig = Rig::start(PLAIN, PER_TURN);
    let warnings = || rig.gateway.process.log().matches("--model multilingual").count();
    rig.client(CHAT).ask("Translate 你好 for my colleague in the sales department.");
    assert_eq!(warnings(), 0);
    for words in ["帮我查一下去上海的高铁", "还有火车票吗"] {
        rig.client(CHAT).ask(words);
        assert!(rig.provider.last().prompt.offers("search_train_tickets"));
    }
    assert_eq!(warnings(), 1);
}

/// The English model, which notes each word and text that it is given.
struct Watched {
    model: Arc<dyn Embedder>,
    given: Mutex<Vec<String>>,
}

impl Embedder for Watched {
    fn id(&self) -> &str {
        self.model.id()
    }

    fn embed(&self, text: &str) -> Result<Embedding, Error> {
        self.given.lock().unwrap().push(text.to_owned());
        self.model.embed(text)
    }

    fn look_up(&self, word: &str) -> Option<Embedding> {
        self.given.lock().unwrap().push(word.to_owned());
        self.model.look_up(word)
    }
}

#[test]
fn of_a_changed_catalog_only_the_changed_tool_is_read_again() {
    let (runtime, provider) = (Runtime::new().unwrap(), Provider::start(PLAIN));
    let watched = Arc::new(Watched { model: Model::default().load().unwrap(), given: Mutex::default() });
    let builder = Gateway::builder().upstream(&provider.url).embedder(watched.clone());
    let gateway = runtime.block_on(builder.embed_wait(Duration::from_secs(600)).build()).unwrap();
    let server = runtime.block_on(Server::bind(([127, 0, 0, 1], 0).into(), gateway)).unwrap();
    let client = Client::new(&format!("http://{}", server.address()), CHAT);
    runtime.spawn(server.serve(std::future::pending()));
    let read_for = |description: &str| {
        let mut client = client.clone();
        client.tools[0].description = description.to_owned();
        client.ask(QUESTION);
        std::mem::take(&mut *watched.given.lock().unwrap()).join(" ")
    };

    assert!(read_for("Counts the herons.").contains("cookbook"));
    let again = read_for("Counts the storks.");
    assert!(again.contains("storks") && !again.contains("cookbook"), "{again}");
}

#[cfg(feature = "fastembed")]
mod fastembed {
    use super::*;
    use crate::suites::sdks::python;

    /// The library inside Microsoft's `onnxruntime` package.
    fn library() -> String {
        let find = "import importlib.util, pathlib; \
            folder = pathlib.Path(importlib.util.find_spec('onnxruntime').origin).with_name('capi'); \
            print(next(p for pattern in ('libonnxruntime.*', 'onnxruntime.dll') for p in folder.glob(pattern)))";
        let output = Command::new(python()).args(["-c", find]).output().expect("no Python: run scripts/test");
        assert!(output.status.success(), "no onnxruntime package: run scripts/test");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    #[test]
    fn it_picks_as_rten_does() {
        let (trial, library) = (Trial::new(), library());
        for words in ["Will it rain?", "Reimburse the buyer.", "Get me to Lisbon."] {
            let mut command = trial.with_users_cache(words);
            let ours = first(command.args(["--runtime", "fastembed"]).env("ORT_DYLIB_PATH", &library));
            assert_eq!(ours, first(&mut trial.with_users_cache(words)));
        }
    }

    #[test]
    fn a_model_on_its_list_is_downloaded_and_run() {
        let (trial, hub) = (Trial::new(), Hub::start(Serving::Whole));
        let suite = Folder::with(&[
            ("tools.json", TOOLS),
            ("cases.jsonl", r#"{"messages": "Reimburse the buyer.", "expected": "refund_payment"}"#),
        ]);
        let mut command = toolsieve();
        command.arg("eval").arg(suite.path()).args([
            "--runtime",
            "fastembed",
            "--model",
            "AllMiniLML6V2Q",
            "--max-tools",
            "1",
        ]);
        command
            .env("TOOLSIEVE_CACHE", trial.cache.path())
            .env("HF_ENDPOINT", &hub.url)
            .env("ORT_DYLIB_PATH", library());
        let report = report(&mut command);
        let alone = list(&report["suites"][0]["scores"]).iter().find(|score| score["strategy"] == "embeddings only");
        assert_eq!(alone.unwrap()["found"]["percent"], 100.0);
        assert!(hub.asked.lock().unwrap().contains(&format!("/Xenova/all-MiniLM-L6-v2/resolve/main/{WEIGHTS}")));
    }

    #[test]
    fn a_missing_library_is_named_with_the_remedy() {
        let trial = Trial::new();
        let mut command = trial.with_users_cache("Hello.");
        let said = complaint(
            command.args(["--runtime", "fastembed"]).env("ORT_DYLIB_PATH", trial.cache.path().join("none.so")),
        );
        assert!(
            said.contains("none.so") && said.contains("ORT_DYLIB_PATH") && said.contains("--runtime rten"),
            "{said}"
        );
    }
}
