//! Overlays, the guards between environments, and the commands that report on a service.

use std::fs;

use crate::folder::{Folder, assert_says};

const PROD: &str = "APP_ENV=prod\nPUBLIC_ORIGIN=https://shop.example\nALLOWED_HOSTS=shop.example\n\
                    DATABASE_URL=sqlite://DIR/prod.db\n";
const DEV: &str =
    "APP_ENV=dev\nPUBLIC_ORIGIN=http://localhost:4000\nDATABASE_URL=sqlite://DIR/dev.db\n";

fn deployment() -> Folder {
    let folder = Folder::new();
    folder.write("prod.env", PROD);
    folder.write("dev.env", DEV);
    folder
}

#[test]
fn a_services_overlay_beats_the_base_and_the_environment_beats_both() {
    let folder = deployment();
    folder.write("api/prod.env", "PORT=4003\n");
    folder.write("admin/prod.env", "PORT=4002\n");
    folder.write("webapp/prod.env", "PORT\n");
    let show =
        |env: &str, flag: &str| folder.run(&format!("{env}manifest --env-file prod.env{flag}"));

    assert_says(&show("", "").unwrap(), &["port 4000", "Services: website, webapp, admin, api."]);
    assert_says(&show("", " --services website,api").unwrap(), &["port 4003", "website, api."]);
    assert_says(&show("SERVICES=admin ", "").unwrap(), &["port 4002", "Services: admin."]);
    assert_says(
        &show("SERVICES=admin PORT=9 ", " --services api").unwrap(),
        &["port 9;", ": api."],
    );
    let clash = show("", " --services api,admin").unwrap_err();
    assert_says(&clash, &["PORT: the overlays of api and admin disagree"]);
    assert_says(&show("", " --services webapp").unwrap_err(), &["line 1 in webapp/prod.env"]);
}

#[test]
fn dev_settings_do_not_run_where_others_can_reach_them() {
    let folder = deployment();
    let sites = r#"{"name": "Shop", "sites": [{"host": "api.shop.example", "service": "api"}]}"#;
    folder.write("live.json", sites);
    folder.run("routes --env-file dev.env").unwrap();
    folder.run("ALLOWED_HOSTS=LocalHost,*.localhost,[::1], routes --env-file dev.env").unwrap();
    for (env, expected) in [
        ("HOST=0.0.0.0", "APP_ENV: is dev"),
        ("PUBLIC_ORIGIN=https://shop.example ALLOWED_HOSTS=shop.example", "APP_ENV: is dev"),
        ("ALLOWED_HOSTS=localhost,*.shop.example", "but ALLOWED_HOSTS has a host"),
        ("ADMIN_ORIGIN=https://admin.shop.example", "but ADMIN_ORIGIN is not"),
        ("CUSTOMER_FILE=live.json", "has the site api.shop.example"),
        ("APP_ENV=prod", "APP_ENV: is prod, but the settings are those of dev.env"),
        ("APP_ENV=live", "APP_ENV: must be dev, stage or prod"),
    ] {
        let record = folder.run(&format!("{env} routes --env-file dev.env")).unwrap_err();
        assert_says(&record, &["error: ", expected]);
    }
}

#[test]
fn doctor_warns_if_prod_shares_a_database_or_secret_with_dev_or_stage() {
    let folder = deployment();
    let token = format!("METRICS_TOKEN={}\n", "s3cret".repeat(6));
    folder.write("prod.env", &format!("{PROD}{token}"));
    folder.write("stage.env", &format!("{}{token}", PROD.replace("=prod", "=stage")));
    for (file, other) in [("prod.env", "stage.env"), ("stage.env", "prod.env")] {
        let report = folder.run(&format!("doctor --env-file {file}")).unwrap();
        let database = format!("warning DATABASE_URL It is the database of {other}");
        assert_says(&report, &[&database, "warning METRICS_TOKEN It is the same in"]);
        assert!(!report.contains("s3cret"));
        folder.run(&format!("routes --env-file {file}")).unwrap();
    }
}

#[test]
fn a_prod_file_that_says_dev_is_not_compared_with_itself() {
    let folder = Folder::new();
    folder.write("prod.env", &format!("{DEV}METRICS_TOKEN={}\n", "s3cret".repeat(6)));
    let report = folder.run("doctor --env-file prod.env").unwrap_err();
    assert_says(&report, &["FAILED APP_ENV is dev, but the settings are those of prod.env"]);
    assert_eq!(report.matches("FAILED").count(), 1, "{report}");
}

#[test]
fn a_malformed_sibling_is_a_warning_and_does_not_stop_prod() {
    let folder = deployment();
    folder.write("dev.env", &format!("{DEV}DATABASE_URL=sqlite://DIR/prod.db\n"));
    let report = folder.run("doctor --env-file prod.env").unwrap();
    assert_says(&report, &["warning isolation Cannot compare with dev.env", "is set twice"]);
    folder.run("routes --env-file prod.env").unwrap();
}

#[test]
fn a_binary_with_no_join_shows_none_of_its_names_and_still_reads_them() {
    let folder = Folder::new();
    folder.run("init --env dev").unwrap();
    let mut shown = folder.read("env/dev.env");
    for line in ["--help", "init --help", "serve --help", "doctor --help", "ledger verify --help"] {
        shown += &folder.run(line).unwrap();
    }
    for line in ["serve", "doctor", "DATABASE_URL=sqlite://DIR/none.db ledger verify"] {
        shown += &folder.run(line).unwrap_err();
    }
    for name in ["JOIN-", "BLURT_ENV_FILE", "ORDER_STORE_FILE"] {
        assert!(!shown.contains(name), "{name} is in: {shown}");
    }

    folder.write("old.env", "ORDER_STORE_FILE=DIR/old.db\nPUBLIC_ORIGIN=http://localhost:4000\n");
    let routes = folder.run("BLURT_ENV_FILE=old.env routes").unwrap();
    assert!(folder.path("old.db").exists() && !routes.contains("WARN"), "{routes}");
}

#[test]
fn a_bad_port_is_one_fault() {
    let line = "PORT=x PUBLIC_ORIGIN=http://localhost:4200 routes --env-file dev.env";
    let record = deployment().run(line).unwrap_err();
    assert!(record.contains("PORT: must be") && !record.contains("PUBLIC_ORIGIN"), "{record}");
}

#[test]
fn a_key_that_is_set_twice_hides_no_other_fault() {
    let folder = Folder::new();
    folder.write("a.env", &format!("PORT=1\nPORT=2\n{PROD}COUNTER_STEP=0\n"));
    for command in ["routes", "doctor", "ledger verify"] {
        let report = folder.run(&format!("{command} --env-file a.env")).unwrap_err();
        assert_says(&report, &["is set twice, on lines 1 and 2"]);
        assert_eq!(report.contains("COUNTER_STEP"), command != "ledger verify", "{report}");
    }
}

#[test]
fn a_misspelt_key_is_pointed_out() {
    let folder = Folder::new();
    folder.write("a.env", &format!("{PROD}COUNTER_SETP=2\nlog_level=warn\nNODE_ENV=production\n"));
    assert_says(
        &folder.run("STRANGERS_KEY=1 routes --env-file a.env").unwrap(),
        &[
            "WARN Unknown setting COUNTER_SETP is ignored. Did you mean COUNTER_STEP?",
            "Did you mean LOG_LEVEL?",
            "Unknown setting NODE_ENV is ignored 2",
        ],
    );
    folder.write("a.env", &PROD.replace("DATABASE_URL", "DATABSE_URL"));
    let record = folder.run("routes --env-file a.env").unwrap_err();
    assert_says(&record, &["DATABASE_URL: is required", "(is DATABSE_URL a misspelling of it?)"]);
}

#[test]
fn routes_lists_only_the_live_ones_with_their_gates() {
    let folder = deployment();
    let all = folder.run("routes --env-file prod.env").unwrap();
    assert_says(&all, &["GET /api/total open website json", "POST /telemetry/errors same-origin"]);
    let admin = folder.run("routes --env-file prod.env --services admin").unwrap();
    assert!(admin.contains("GET /ready open every") && !admin.contains("/api/total"), "{admin}");
}

#[test]
fn the_manifest_is_the_same_markdown_each_time_and_holds_no_secret() {
    let (folder, token) = (deployment(), "s3cret".repeat(6));
    let dump =
        || folder.run(&format!("METRICS_TOKEN={token} manifest --env-file prod.env")).unwrap();
    let page = dump();
    assert!(page.starts_with("# Boot manifest of counter") && !page.contains("s3cret"), "{page}");
    assert_says(&page, &["| database | worker:count | routes: 1 |", "| GET | /metrics | bearer |"]);
    assert_eq!(page, dump());
}

#[test]
fn doctor_gives_every_fault_a_remedy() {
    let folder = Folder::new();
    folder.write("a.env", "PROT=1\nCOUNTER_STEP=0\nMETRICS_TOKEN=short\nPUBLIC_ORIGIN=shop\n");
    folder.write("customer.json", "{}");
    let report = folder.run("doctor --env-file a.env").unwrap_err();
    assert_says(
        &report,
        &[
            "Remedy: chmod 600 a.env",
            "warning PROT Unknown setting, so it is ignored. Remedy: Did you mean PORT?",
            "FAILED COUNTER_STEP must be a number from 1 to 100 Remedy:",
            "FAILED METRICS_TOKEN must be at least 32 characters long Remedy: Put back",
            "FAILED customer.json cannot use customer.json: missing field `name`",
            "FAILED DATABASE_URL",
            "FAILED PUBLIC_ORIGIN",
        ],
    );
    assert_eq!(report.matches("Remedy:").count(), 7, "{report}");
    assert_says(&folder.run("doctor --env-file gone.env").unwrap_err(), &["`counter init` writes"]);
}

#[test]
fn doctor_blames_no_value_for_a_fault_that_lies_elsewhere() {
    let (folder, token) = (Folder::new(), format!("METRICS_TOKEN={}\n", "a".repeat(32)));
    folder.write("a.env", &format!("{token}{token}ALERT_EMAIL=bo@example.org\n{PROD}"));
    assert_says(
        &folder.run("doctor --env-file a.env").unwrap_err(),
        &[
            "is set twice, on lines 1 and 2 Remedy: Delete one of the two lines.",
            "needs SMTP_URL or PLUNK_API_KEY Remedy: Change it, or the other setting.",
        ],
    );
}

#[test]
fn doctor_passes_a_sound_service_and_creates_nothing() {
    let folder = deployment();
    let report = folder.run("doctor --env-file prod.env").unwrap();
    assert_says(&report, &["ok isolation", "ok database `serve` will create it", "ok start-up"]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);

    folder.write("prod.db", "someone else's file");
    let report = folder.run("doctor --env-file prod.env").unwrap_err();
    assert_says(&report, &["FAILED database", "not a Gangway database"]);
    let report = folder.run("DATABASE_URL=sqlite://DIR/no/a.db doctor --env-file prod.env");
    assert_says(&report.unwrap_err(), &["FAILED database cannot create"]);
}
