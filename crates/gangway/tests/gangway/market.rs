//! `APPS=market` and `gangway market …`, on the Morphit corpus.

mod recorded {
    use std::sync::Arc;
    use std::time::Duration;

    use gangway_core::testing::TestDatabase;
    use gangway_core::{Random, test_on_both_databases};
    use gangway_kernel::web::axum::extract::Path;
    use gangway_kernel::web::axum::routing::get;
    use gangway_kernel::web::axum::{self, Json, Router};
    use gangway_testkit::{Replay, lines};
    use serde_json::{Value, json};
    use tokio::net::TcpListener;
    use tokio::process::Command;

    use crate::support::{Port, Process, client, eventually, expire_leases, gangway, outcome};

    /// An instance with no secret, and its one node.
    struct Instance {
        store: TestDatabase,
        node: Arc<Replay>,
        node_url: String,
        port: Port,
    }

    impl Instance {
        async fn new(store: TestDatabase) -> Self {
            let node = Replay::morphit();
            Self { store, node_url: node.serve().await, node, port: Port::reserve() }
        }

        fn command(&self, arguments: &[&str]) -> Command {
            let mut command = gangway(arguments);
            (command.envs(Replay::morphit_settings()).env("APPS", "market"))
                .env("DATABASE_URL", self.store.url())
                .env("BLURT_RPC_NODES", &self.node_url)
                .envs(self.port.settings())
                .env("RATE_LIMITS", "off")
                .env("ACCESS_LOG", "off")
                .env("HEAD_POLL_INTERVAL_MS", "500");
            command
        }

        async fn serve(&self) -> Process {
            Process::listening(&mut self.command(&["serve"])).await
        }

        /// What `gangway market …` printed, or its complaint.
        async fn market(&self, arguments: &[&str]) -> Result<String, String> {
            outcome(&mut self.command(&[&["market"], arguments].concat())).await
        }

        async fn get(&self, path: &str) -> Value {
            let response = client().get(format!("{}{path}", self.port.origin())).send().await;
            response.unwrap().json().await.unwrap()
        }

        /// Whether the first page of the book has an order of `account`.
        async fn lists(&self, account: &str) -> bool {
            let page = self.get("/v1/orderbook").await;
            page["items"].as_array().unwrap().iter().any(|order| order["account"] == account)
        }

        async fn final_digest(&self) -> Value {
            let digest: Value =
                serde_json::from_str(&self.market(&["digest"]).await.unwrap()).unwrap();
            assert_eq!(digest["block"], self.node.last_block());
            digest
        }

        /// Serves until the routes show the last block.
        async fn catch_up(&self) -> Process {
            let (process, url) = (self.serve().await, format!("{}/v1/health", self.port.origin()));
            eventually("the last block", async || {
                tokio::time::sleep(Duration::from_millis(200)).await;
                let health: Value = client().get(&url).send().await.ok()?.json().await.ok()?;
                (health["indexed_block"] == self.node.last_block()).then_some(())
            })
            .await;
            process
        }

        async fn synced(store: TestDatabase) -> (Self, Process, Value) {
            let instance = Self::new(store).await;
            let process = instance.catch_up().await;
            let digest = instance.final_digest().await;
            (instance, process, digest)
        }
    }

    test_on_both_databases! {
        async fn a_catch_up_that_is_killed_ends_as_a_clean_one(store: TestDatabase) {
            let (_, _, clean) = Instance::synced(TestDatabase::sqlite()).await;
            let kills = if store.url().starts_with("sqlite") { 12 } else { 1 };
            let (instance, random) = (Instance::new(store).await, Random::system());
            let (first, last) = (instance.node.first_block(), instance.node.last_block());
            for kill in 1..=kills {
                instance.node.move_to(last, first + (last - first) * kill / kills);
                let mut process = instance.serve().await;
                let [milliseconds] = random.bytes();
                println!("killing after {milliseconds} ms");
                tokio::time::sleep(Duration::from_millis(milliseconds.into())).await;
                process.kill().await;
                expire_leases(&instance.store).await;
            }
            let _process = instance.catch_up().await;
            assert_eq!(instance.final_digest().await, clean);
        }

        async fn an_export_carries_the_explorers_answers(store: TestDatabase) {
            let (source, mut process, unanswered) = Instance::synced(store).await;
            process.kill().await;
            expire_leases(&source.store).await;
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let nothing_paid = async |Path(id): Path<String>| {
                Json(json!({"txid": id, "vout": [], "status": {"confirmed": true}}))
            };
            let explorer = Router::new().route("/tx/{id}", get(nothing_paid));
            tokio::spawn(axum::serve(listener, explorer).into_future());
            let mut process = Process::listening(source.command(&["serve"]).env("MARKET_BTC_EXPLORER_URLS", url)).await;
            eventually("an answer", async || {
                let digest: Value = serde_json::from_str(&source.market(&["digest"]).await.ok()?).unwrap();
                (digest != unanswered).then_some(())
            })
            .await;
            process.terminate().await;
            source.market(&["rebuild"]).await.unwrap();
            let answered = source.final_digest().await;
            assert_ne!(answered, unanswered);

            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("log").display().to_string();
            source.market(&["export", &file]).await.unwrap();
            let copy = Instance::new(TestDatabase::sqlite()).await;
            copy.market(&["import", &file]).await.unwrap();
            assert_eq!(copy.final_digest().await, answered);
        }

        async fn a_rebuild_and_an_import_keep_the_digest(store: TestDatabase) {
            let (source, _process, digest) = Instance::synced(store).await;
            assert!(source.market(&["rebuild"]).await.unwrap().contains("; 0 verdicts changed"));
            assert_eq!(source.final_digest().await, digest);

            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("market.zst").display().to_string();
            source.market(&["export", &file]).await.unwrap();
            let copy = Instance::new(TestDatabase::sqlite()).await;
            for instance in [&copy, &source] {
                instance.market(&["import", &file]).await.unwrap();
                assert_eq!(instance.final_digest().await, digest);
            }
            assert_eq!(copy.market(&["ops"]).await, source.market(&["ops"]).await);
        }

        async fn local_decisions_survive_a_rebuild_and_leave_the_digest_alone(store: TestDatabase) {
            let (old, _process, digest) = Instance::synced(store).await;
            let seller = old.get("/v1/orderbook").await["items"][0]["account"].take();
            let seller = seller.as_str().unwrap();
            let typed = format!("@{}", seller.to_uppercase());
            let printed = old.market(&["block", &typed, "--reason", "Fraud"]).await.unwrap();
            assert_eq!(printed.trim(), format!("@{seller} is blocked."));
            eventually("the block to show", async || (!old.lists(seller).await).then_some(())).await;

            let flags = old.market(&["flags", "--json"]).await.unwrap();
            let flag = serde_json::from_str::<Value>(&flags).unwrap()[0].take();
            let [subject, other] = ["subject", "other"].map(|name| flag[name].as_str().unwrap());
            old.market(&["clear-flag", subject, other]).await.unwrap();
            assert!(old.market(&["clear-flag", subject, seller]).await.unwrap_err().contains("no such flag"));
            assert!(old.market(&["rebuild"]).await.unwrap().contains("; 0 verdicts changed"));
            assert_eq!(old.final_digest().await, digest);
            assert!(old.market(&["flags", subject]).await.unwrap().contains("cleared"));
            assert!(old.market(&["blocks"]).await.unwrap().contains("local  Fraud"));

            let (new, _process, _) = Instance::synced(TestDatabase::sqlite()).await;
            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("blocks.json").display().to_string();
            let operator = old.get(&format!("/v1/operator-blocks/by-blocked/{seller}")).await["operator"].take();
            let path = format!("/v1/operator-blocks/by-operator/{}", operator.as_str().unwrap());
            for (text, complaint) in [
                (old.get("/v1/operator-blocks/by-operator/someone").await.to_string(), "lists no block"),
                ("<html>502</html>".to_owned(), "is not a response of"),
            ] {
                std::fs::write(&file, text).unwrap();
                assert!(new.market(&["import-blocks", &file]).await.unwrap_err().contains(complaint));
            }
            std::fs::write(&file, format!("\u{feff}{:#}\r\n", old.get(&path).await)).unwrap();
            new.market(&["import-blocks", &file]).await.unwrap();
            assert_eq!(new.get(&path).await, old.get(&path).await);

            new.market(&["unblock", seller]).await.unwrap();
            assert!(new.market(&["import-blocks", &file]).await.unwrap().contains(": 0 new"));
            eventually("the seller to be back", async || new.lists(seller).await.then_some(())).await;
            assert!(new.market(&["unblock", seller]).await.unwrap_err().contains("is not blocked"));
        }

        async fn reads_during_a_rebuild_see_whole_tables(store: TestDatabase) {
            let (instance, _process, _) = Instance::synced(store).await;
            let owner = lines("morphit/conformance/orders.jsonl")[0]["account"].take();
            let url = format!("{}/v1/orders/{}", instance.port.origin(), owner.as_str().unwrap());
            let client = client();
            let count = async || {
                let page: Value = client.get(&url).send().await.unwrap().json().await.unwrap();
                page["items"].as_array().map(Vec::len)
            };
            let before = eventually("the first page", &count).await;
            assert!(before > 0);
            let mut rebuild = instance.command(&["market", "rebuild"]).spawn().unwrap();
            while rebuild.try_wait().unwrap().is_none() {
                assert_eq!(count().await, Some(before));
            }
            assert!(rebuild.wait().await.unwrap().success());
        }

        async fn ops_prints_the_recorded_verdicts(store: TestDatabase) {
            let (instance, _process, _) = Instance::synced(store).await;
            let keys = ["block_num", "trx_in_block", "op_in_trx", "trx_id", "op_id", "signer", "status", "reason"];
            let picked = |line: &Value| keys.map(|key| line[key].clone());
            let mut recorded = lines("morphit/conformance/verdicts.jsonl");
            for arguments in [&["ops"][..], &["ops", "--rejected"]] {
                let printed = instance.market(arguments).await.unwrap();
                assert_eq!(printed.lines().count(), recorded.len());
                for (ours, theirs) in printed.lines().zip(&recorded) {
                    assert_eq!(picked(&serde_json::from_str(ours).unwrap()), picked(theirs));
                }
                recorded.retain(|line| line["status"] == "rejected");
            }
        }
    }

    #[tokio::test]
    async fn a_command_that_only_looks_creates_no_database() {
        let instance = Instance::new(TestDatabase::sqlite()).await;
        for action in ["digest", "ops", "rebuild"] {
            let complaint = instance.market(&[action]).await.unwrap_err();
            assert!(complaint.contains("never set up"), "{complaint}");
        }
    }

    #[tokio::test]
    async fn an_export_replaces_no_special_file() {
        let (instance, _process, _) = Instance::synced(TestDatabase::sqlite()).await;
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("market.zst");
        let mut export = instance.command(&["market", "export", file.to_str().unwrap()]);
        crate::files::assert_keeps_special_files(&file, &mut export).await;
    }

    #[tokio::test]
    async fn a_bad_file_or_setting_is_named_and_changes_nothing() {
        let (instance, mut process, digest) = Instance::synced(TestDatabase::sqlite()).await;
        process.terminate().await;
        let folder = tempfile::tempdir().unwrap();
        let file = &folder.path().join("market.zst").display().to_string();
        instance.market(&["export", file]).await.unwrap();

        let from_block_7 = |arguments: &[&str]| {
            Process::spawn(instance.command(arguments).env("MARKET_START_BLOCK", "7"))
        };
        let record = from_block_7(&["serve"]).fatal_record().await;
        let message = from_block_7(&["market", "import", file]).refusal().await;
        for text in [record, message] {
            assert!(text.contains("MARKET_START_BLOCK is 7, but"), "{text}");
        }
        let whole = std::fs::read(file).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for bytes in [&whole[..whole.len() - 2], &whole[..whole.len() / 2], &flipped, b"", b"notes"]
        {
            std::fs::write(file, bytes).unwrap();
            let complaint = instance.market(&["import", file]).await.unwrap_err();
            assert!(complaint.contains("damaged"), "{complaint}");
        }
        let complaint = instance.market(&["import", "/dev/null"]).await.unwrap_err();
        assert!(complaint.contains("must be a plain file"), "{complaint}");
        assert!(
            instance.market(&["export", file]).await.unwrap_err().contains("not an earlier export")
        );
        assert_eq!(std::fs::read(file).unwrap(), b"notes");
        assert_eq!(instance.final_digest().await, digest);
    }
}
