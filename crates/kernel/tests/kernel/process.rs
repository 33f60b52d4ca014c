//! The example service as an operator meets it: arguments, streams, signals and exit status.

use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use gangway_kernel::core::test_on_both_databases;
use gangway_kernel::core::testing::TestDatabase;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub(crate) fn counter(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_counter-example"));
    command.args(arguments).env_clear().kill_on_drop(true);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn on(store: &TestDatabase, subcommand: &str) -> Command {
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = counter(&[subcommand]);
    command.env("DATABASE_URL", store.url()).env("PORT", free.to_string());
    command.env("PUBLIC_ORIGIN", "https://localhost");
    command
}

/// Starts `serve`, and waits for its worker's first step.
pub(crate) async fn serve(store: &TestDatabase) -> Child {
    let mut child = on(store, "serve").spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    let counted =
        async { while !lines.next_line().await.unwrap().unwrap().contains("INFO Counted") {} };
    tokio::time::timeout(Duration::from_secs(60), counted).await.unwrap();
    child
}

pub(crate) async fn stdout(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    String::from_utf8(output.stdout).unwrap()
}

/// The one line that a failed command prints.
pub(crate) async fn fatal(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), stderr.lines().count()), (Some(1), 1), "{stderr}");
    assert!(output.stdout.is_empty());
    stderr.trim_end().to_owned()
}

test_on_both_databases! {
    async fn either_signal_ends_it_cleanly_and_frees_its_lease(store: TestDatabase) {
        for signal in ["INT", "TERM"] {
            let child = serve(&store).await;
            let kill = format!("kill -{signal} {}", child.id().unwrap());
            assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
            let output = child.wait_with_output().await.unwrap();
            assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
        }
        assert_eq!(stdout(&mut on(&store, "total")).await, "2\n");
    }
}

#[tokio::test]
async fn one_serve_owns_a_file_until_it_is_killed_and_commands_work_beside_it() {
    let store = TestDatabase::sqlite();
    let mut first = serve(&store).await;
    let refused = fatal(&mut on(&store, "serve")).await;
    assert!(refused.contains("another `serve`") && refused.ends_with("code=COUNTER-PREFLIGHT"));
    assert_eq!(stdout(&mut on(&store, "total")).await, "1\n");

    first.kill().await.unwrap();
    let _second = serve(&store).await;
    assert_eq!(stdout(&mut on(&store, "total")).await, "2\n");
}

#[tokio::test]
async fn the_flag_beats_the_named_file_and_the_environment_beats_both() {
    let folder = tempfile::tempdir().unwrap();
    let [named, flagged] =
        [("named", "PORT=x"), ("flagged", "COUNTER_STEP=0")].map(|(name, line)| {
            let path = folder.path().join(name);
            std::fs::write(&path, format!("{line}\r\nLOG_FORMAT=json\r\n")).unwrap();
            path
        });
    let mut command = counter(&["serve"]);
    let record = fatal(command.env("BLURT_ENV_FILE", &named)).await;
    let record: serde_json::Value = serde_json::from_str(&record).unwrap();
    assert_eq!((&record["level"], &record["code"]), (&"FATAL".into(), &"COUNTER-CONFIG".into()));
    assert!(record["message"].as_str().unwrap().starts_with("PORT: must be"));

    let record = fatal(command.arg("--env-file").arg(&flagged).env("LOG_FORMAT", "text")).await;
    assert_eq!(
        record.split_once(' ').unwrap().1,
        "FATAL DATABASE_URL: is required; \
         COUNTER_STEP: must be a number from 1 to 100 code=COUNTER-CONFIG"
    );
}

#[tokio::test]
async fn a_taken_port_stops_the_start_before_any_step() {
    let (store, taken) = (TestDatabase::sqlite(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    let record = fatal(on(&store, "serve").env("PORT", port)).await;
    assert!(record.contains("cannot listen") && record.ends_with("code=COUNTER-STARTUP"));
    assert_eq!(stdout(&mut on(&store, "total")).await, "0\n");
}

#[tokio::test]
async fn an_unreachable_database_is_reported_without_its_password() {
    let (store, closed) = (TestDatabase::sqlite(), tokio::net::TcpSocket::new_v4().unwrap());
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("postgres://me:hunter2@{}/shop", closed.local_addr().unwrap());
    let record = fatal(on(&store, "serve").env("DATABASE_URL", url)).await;
    assert!(record.contains("refused") && !record.contains("hunter2"), "{record}");
}

#[tokio::test]
async fn the_binarys_own_command_needs_no_config() {
    assert_eq!(stdout(counter(&["add", "1", "2"]).env("BLURT_ENV_FILE", "/gone")).await, "3\n");
    let record = fatal(&mut counter(&["add", "255", "1"])).await;
    assert_eq!(record, "error: the sum is over 255");
}
