//! The same story against MinIO, which checks each request's signature.

use std::net::TcpListener;
use std::process::Stdio;

use gangway_core::config::Env;
use gangway_core::testing::TestDatabase;
use gangway_files::Accept;
use gangway_kernel::project::eventually;
use tokio::process::Command;

use crate::site::Site;
use crate::storing::{entries, files_come_and_go};

const SECRET: &str = "a secret/with+signs";

#[tokio::test]
async fn in_a_bucket() {
    let program = std::env::var("GANGWAY_TEST_MINIO").expect("`cargo xtask test` names MinIO");
    let (store, data) = (TestDatabase::sqlite(), tempfile::tempdir().unwrap());
    let bucket = data.path().join("disk/uploads");
    std::fs::create_dir_all(&bucket).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let _server = Command::new(program)
        .args(["server", "--quiet", "--address", &address.to_string()])
        .arg(data.path().join("disk"))
        .env_clear()
        .env("HOME", data.path())
        .envs([("MINIO_ROOT_USER", "tester"), ("MINIO_ROOT_PASSWORD", SECRET)])
        .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CI_CD", "on")])
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let env = |secret| {
        Env::new()
            .with("FILES_S3_URL", format!("http://{address}/uploads/"))
            .with("FILES_S3_ACCESS_KEY_ID", "tester")
            .with("FILES_S3_SECRET_ACCESS_KEY", secret)
    };
    let site = Site::start(&store, env(SECRET)).await;
    eventually(async || {
        (site.files.check().await.verdict == gangway_core::Verdict::Pass).then_some(())
    })
    .await;
    files_come_and_go(&site, || entries(&bucket)).await;
    site.running.shutdown().await;

    let site = Site::start(&store, env("another secret")).await;
    let error = site.files.receive("a.txt", *b"a", Accept::Any).await.unwrap_err().to_string();
    assert_eq!(error, "the bucket responded 403 SignatureDoesNotMatch");
}
