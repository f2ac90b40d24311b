//! Registry files and the builder: what they mean, and what is said of their mistakes.

use expect_test::{Expect, expect};
use toolsieve::registry::{Entry, Registry};
use toolsieve::{Catalog, ErrorKind, Tool};

use crate::catalog::{QUESTION, also_omitted, omitted};
use crate::provider::PLAIN;
use crate::rig::gateway::toolsieve;
use crate::rig::{PER_TURN, Rig, each};
use crate::suites::agents::bench::{Folder, TRAVEL};
use crate::wire::CHAT;

const TOML: &str = r#"version = 1

[agents.trip]
prompt = "You plan trips."

[tools.get_weather]
description = """
The forecast,
by day."""
keywords = ["weather", "天气"]
agent = "trip"
read_only = true
parameters = { type = "object", properties = { zone = { type = "string" }, days = { maximum = 1_000 } } }
"#;

const JSON: &str = r#"{
  "version": 1,
  "agents": {"trip": "You plan trips."},
  "tools": [{
    "name": "get_weather", "description": "The forecast,\nby day.", "summary": null,
    "keywords": ["weather", "天气"], "agent": "trip", "readOnly": true,
    "parameters": {"type": "object", "properties": {"zone": {"type": "string"}, "days": {"maximum": 1000}}}
  }]
}"#;

fn tools(catalog: &Catalog) -> Vec<Tool> {
    catalog.tools().cloned().collect()
}

#[test]
fn files_as_users_save_them_mean_what_the_builder_means() {
    let schema = r#"{"type":"object","properties":{"zone":{"type":"string"},"days":{"maximum":1000}}}"#;
    let tool = Tool::new("get_weather", "The forecast,\nby day.").with_parameters(schema).unwrap();
    let entry =
        Entry::new(tool.with_keywords(["weather"])).with_keywords(["天气"]).with_agent("trip").with_read_only(true);
    let built = Registry::builder().agent("trip", "You plan trips.").entry(entry).build().unwrap();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let typed = TOML.replace("read_only = true", "Read-Only = \"TRUE\"").replace("= \"trip\"", "= \" Trip \"");
    let files: [(&str, Vec<u8>); 7] = [
        ("plain.toml", TOML.into()),
        ("plain.json", JSON.into()),
        ("windows.toml", format!("\u{feff}{}", TOML.replace('\n', "\r\n")).into()),
        ("windows.JSON", utf16(JSON)),
        ("no-extension", format!("\n{JSON}").into()),
        ("typed.toml", typed.replace(r#"["weather", "天气"]"#, r#""weather，天气, ""#).into()),
        ("importing.toml", b"import = [\"plain.toml\", \"importing.toml\", \"./plain.toml\"]".into()),
    ];
    let folder = Folder::new();
    each(files.map(|(name, content)| folder.write(name, content)), |path| {
        assert_eq!(tools(&Registry::load(path).unwrap().catalog()), tools(&built.catalog()));
    });
}

#[track_caller]
pub fn assert_mistakes(name: &str, content: &str, expected: Expect) {
    let folder = Folder::new();
    let path = folder.write(name, content);
    let error = Registry::load(&path).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Registry);
    expected.assert_eq(&error.to_string().replace(path.trim_end_matches(name), ""));
}

#[test]
fn one_load_reports_every_mistake_with_its_line() {
    let toml = r#"model = "multilingal"
max_tools = 0
import = "missing.json"
[agents.hotel]
prompt = "You book hotels."
[agents.auto]
[tools.search_hotels]
description = "Finds hotels."
keyword = ["hotel"]
agent = "hotle"
read_only = "perhaps"
[tools."book hotel"]
description = "Books one."
[tools."git_*"]
description = "Git."
[tools."git_[a"]
[tools.cancel]
parameters = { type = "object", properties = { id = { type = "text" } } }
[tools.rate]
parameters = { type = "object", properties = { stars = {} }, required = ["star"] }
[tools.share]
parameters = "{ not json"
[tools.now]
handler = "clok/get_current_time"
[mcpServers.clock]
comand = "uvx"
"#;
    assert_mistakes(
        "r.toml",
        toml,
        expect![[r#"
        16 mistakes:
        r.toml: line 1: unknown model `multilingal`: use english, multilingual, none or a model's folder
        r.toml: line 2: `max_tools` must be a whole number, 1 or more
        r.toml: line 3: cannot read missing.json: No such file or directory (os error 2)
        r.toml: line 6: the agent `auto` needs a `prompt`
        r.toml: line 6: `auto` cannot name an agent: it asks the router to choose one
        r.toml: line 9: unknown key `keyword`; did you mean `keywords`?
        r.toml: line 10: `search_hotels` belongs to `hotle`, but there is no such agent; did you mean `hotel`?
        r.toml: line 11: `read_only` must be true or false
        r.toml: line 12: `book hotel` cannot name a tool: providers take 1 to 64 letters, digits, `_` and `-`
        r.toml: line 14: `git_*` is a glob, which can annotate tools, but cannot have a description, parameters or a handler
        r.toml: line 16: `git_[a` is not a valid glob: unclosed character class; missing ']'
        r.toml: line 17: `cancel` has invalid parameters: at /properties/id/type: "text" is not valid under any of the schemas listed in the 'anyOf' keyword
        r.toml: line 19: `rate` has invalid parameters: "star" is required, but is not among the properties
        r.toml: line 22: the parameters of `share` are not a JSON object: key must be a string at line 1 column 3
        r.toml: line 24: `now` is run by `clok`, but there is no such server; did you mean `clock`?
        r.toml: line 25: the server `clock` needs a `command` or a `url`"#]],
    );
    let json = "{\n  \"tools\": {\n    \"a\": {\"description\": \"A.\"},\n    \"a\": {\"description\": \"B.\",\n      \"examples\": {}}\n  },\n  \"agnts\": {}\n}";
    assert_mistakes(
        "r.json",
        json,
        expect![[r#"
        3 mistakes:
        r.json: line 4: the tool `a` is defined twice
        r.json: line 5: `examples` must be a text
        r.json: line 7: unknown key `agnts`; did you mean `agents`?"#]],
    );
}

#[test]
fn a_file_that_cannot_be_read_any_further_says_where() {
    assert_mistakes(
        "r.toml",
        "version = 1\n\n[tools.a\n",
        expect!["r.toml: line 3: not valid TOML: unclosed table, expected `]`"],
    );
    assert_mistakes(
        "r.json",
        "{\n\"tools\": {},\nagents: {}}",
        expect!["r.json: line 3: not valid JSON: key must be a string"],
    );
    assert_mistakes(
        "r.toml",
        "\nversion = 2\nfrom_the_future = true",
        expect!["r.toml: line 2: this toolsieve reads registries of version 1"],
    );
    assert_mistakes("r.toml", "", expect!["r.toml: line 1: the file declares nothing"]);
    assert_mistakes(
        "r.json",
        &format!("{}{}", "[".repeat(100_000), "]".repeat(100_000)),
        expect!["r.json: line 1: the file nests deeper than 100 levels"],
    );
}

#[test]
fn a_handler_for_a_misspelt_tool_is_a_mistake() {
    let entry = Entry::matching("get_wether").with_handler(|_| async { Ok("Sunny.") });
    let error = Registry::builder().file(TRAVEL).entry(entry).build().unwrap_err();
    assert_eq!(error.to_string(), "`get_wether` has a handler, but is no tool; did you mean `get_weather`?");
}

#[test]
fn an_entry_for_a_name_outranks_a_glob() {
    let file = r#"agents = { reader = "You read.", writer = "You write." }
tools.git_push = { description = "Pushes.", agent = "writer", read_only = false }
tools."GIT_*" = { agent = "reader", read_only = true }
tools.git_log = { description = "Shows the log." }
tools.ls = { description = "Lists files." }
"#;
    let catalog = Registry::load(Folder::new().write("r.toml", file)).unwrap().catalog();
    let read: Vec<_> = catalog.tools().map(|tool| (tool.name(), tool.agent(), tool.is_read_only())).collect();
    assert_eq!(read, [("git_push", Some("writer"), false), ("git_log", Some("reader"), true), ("ls", None, false)]);
}

#[test]
fn entries_annotate_the_tools_of_requests() {
    let folder = Folder::new();
    let file = folder
        .write("r.toml", "tools.\"dim_*\".keywords = [\"hygge\"]\ntools.get_weather_forecast.keywords = [\"brolly\"]");
    let rig = Rig::start(PLAIN, &[PER_TURN, &["--registry", &file]].concat());
    let offers = |words: &str| {
        rig.client(CHAT).ask(&format!("{QUESTION} {words}"));
        [also_omitted(), omitted()].map(|call| rig.provider.last().prompt.offers(&call.name))
    };
    assert_eq!([offers(""), offers("Hygge, brolly.")], [[false; 2], [true; 2]]);
}

#[test]
fn check_reports_on_each_file_and_starts_nothing() {
    let folder = Folder::new();
    let servers = folder
        .write("mcp.json", r#"{"theme": "dark", "mcpServers": {"git": {"command": "./absent", "alwaysAllow": []}}}"#);
    let output = toolsieve().args(["check", TRAVEL, &servers]).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && report.contains("agent hotel: search_hotels, book_hotel\n"), "{report}");
    assert!(report.ends_with("servers, not started: git\n"), "{report}");

    let broken = folder.write("broken.toml", "\n[tools.a]\nagent = \"nobody\"");
    let output = toolsieve().args(["check", &broken, TRAVEL]).output().unwrap();
    assert!(!output.status.success() && output.stderr.starts_with(format!("{broken}: line 3: ").as_bytes()));
}
