//! The official SDKs, through toolsieve, to the real time, git and filesystem servers.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::client::{STATELESS, assert_says, front};
use crate::rig::each;
use crate::rig::process::Process;
use crate::suites::agents::bench::Folder;
use crate::suites::sdks::python;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn servers(work: &str) -> Value {
    let files = format!("{ROOT}/target/test-node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
    let patient = |mut server: Value| {
        server["startup_timeout_sec"] = 200.into();
        server
    };
    json!({
        "time": patient(json!({"command": python(), "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]})),
        "git": patient(json!({"command": python(), "args": ["-m", "mcp_server_git", "--repository", work]})),
        "files": {"command": "sh", "args": ["-c", "echo $$ > \"$1/pid\"; exec node \"$0\" \"$1\"", files, work]},
    })
}

/// Each step, whether it fails, and what its result holds.
fn steps(work: &str) -> Vec<(Value, bool, &'static str)> {
    let find = |query| json!({"tool": "find_tools", "arguments": {"query": query}});
    let call = |tool, name, arguments| json!({"tool": tool, "arguments": {"name": name, "arguments": arguments}});
    let (read, write, note) = ("call_read_only_tool", "call_tool", format!("{work}/note.txt"));
    let time = json!({"source_timezone": "Asia/Shanghai", "time": "09:30", "target_timezone": "Asia/Tokyo"});
    let mut killed = call(read, "read_text_file", json!({"path": format!("{work}/pipe")}));
    killed["kill"] = json!([format!("{work}/pipe"), format!("{work}/pid")]);
    vec![
        (find("convert a time between timezones"), false, r#"{"name":"convert_time""#),
        (call(read, "convert_time", time), false, "T10:30:00+09:00"),
        (find("write a file"), false, r#"{"name":"write_file""#),
        (call(read, "write_file", json!({"path": note, "content": "No."})), true, "not read-only"),
        (call(read, "read_text_file", json!({"path": note})), true, "ENOENT"),
        (call(write, "write_file", json!({"path": note, "content": "买牛奶"})), false, "wrote"),
        (find("stage changes"), false, "git_add"),
        (call(write, "git_add", json!({"repo_path": work, "files": ["note.txt"]})), false, "staged"),
        (killed, true, "was not repeated"),
        (call(read, "git_status", json!({"repo_path": work})), false, "new file:   note.txt"),
        (call(read, "read_text_file", json!({"path": note})), false, "买牛奶"),
    ]
}

#[test]
fn both_sdks_find_read_write_and_outlive_a_killed_server() {
    // Each SDK has both transports, and both eras.
    each(
        [("py", false, false), ("py", true, true), ("cjs", false, true), ("cjs", true, false)],
        |(sdk, http, stateless)| {
            let folder = Folder::new();
            let work = Path::new(&folder.write("task.json", "")).parent().unwrap().canonicalize().unwrap();
            let prepare = "git init -q && git -c user.name=t -c user.email=t@test commit -q --allow-empty -m first && mkfifo pipe";
            assert!(
                Command::new("sh")
                    .args(["-c", prepare])
                    .env("LC_ALL", "C")
                    .current_dir(&work)
                    .status()
                    .unwrap()
                    .success()
            );
            let work = work.to_str().unwrap();
            let mut command = front(&folder, servers(work), if http { &["--listen", "0"] } else { &[] });
            command.env("LC_ALL", "C.UTF-8");
            let mut server = http.then(|| Process::spawn(&mut command).unwrap());
            let steps = steps(work);
            let task = json!({
                "url": server.as_mut().map(|server| server.wait_for("listening on ").unwrap()),
                "command": command.get_program().to_str(),
                "args": command.get_args().map(|word| word.to_str()).collect::<Vec<_>>(),
                "stateless": stateless,
                "steps": steps.iter().map(|(step, ..)| step).collect::<Vec<_>>(),
            });
            let mut client = Command::new(if sdk == "py" { python() } else { "node".into() });
            client.arg(format!("{ROOT}/tests/sdk/mcp_client.{sdk}")).arg(folder.write("task.json", task.to_string()));
            for (name, value) in command.get_envs() {
                match value {
                    Some(value) => client.env(name, value),
                    None => client.env_remove(name),
                };
            }
            let mut client =
                Process::spawn(client.env("NODE_PATH", format!("{ROOT}/target/test-node/node_modules"))).unwrap();
            let report: Value =
                serde_json::from_str(&client.wait_for("report: ").expect("the client reports")).unwrap();
            assert_eq!(report["version"] == STATELESS, stateless);
            assert_eq!(report["listed"], json!(["find_tools", "call_read_only_tool", "call_tool"]));
            for (at, (step, fails, said)) in steps.iter().enumerate() {
                let result = &report["results"][at];
                assert_eq!(result["failed"], *fails, "{step}: {result}");
                assert_says(result["text"].as_str().unwrap(), &[said]);
            }
            if let Some(mut server) = server {
                server.terminate();
                assert!(server.succeeds());
            }
        },
    );
}
