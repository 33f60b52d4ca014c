//! Finds the programs that the tests need, and installs those that are missing.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use gangway_test_postgres::PgBouncer;
pub(crate) use gangway_test_postgres::on_path;

use crate::process::{command, is_root, root, run};

/// Installs the locked npm packages, unless this very lock file is installed already.
pub(crate) fn npm_packages() -> Result<()> {
    let lock = fs::read(root().join("package-lock.json"))?;
    let installed = root().join("node_modules/.installed-lock.json");
    if fs::read(&installed).is_ok_and(|installed| installed == lock) {
        return Ok(());
    }
    run(&mut command("npm", &["ci", "--ignore-scripts"]))
        .context("cannot install the npm packages, which need Node.js 20.19 or later")?;
    Ok(fs::write(installed, lock)?)
}

/// The browser's executable. The build that has no windows needs far less processor time.
pub(crate) fn chromium() -> Result<PathBuf> {
    let find = || {
        let chosen = env::var_os("GANGWAY_TEST_CHROMIUM").map(PathBuf::from);
        let builds = ["chromium-headless-shell", "chromium", "chromium-browser"];
        chosen.or_else(|| builds.into_iter().find_map(on_path))
    };
    find_or_install("chromium-headless-shell", find)
        .context("install Chromium, or name its executable in GANGWAY_TEST_CHROMIUM")
}

/// The API fuzzer's executable.
pub(crate) fn schemathesis() -> Result<PathBuf> {
    Ok(python_package("schemathesis", "4.32.5")?.join("schemathesis"))
}

/// A Python that has Stripe's SDK.
pub(crate) fn python_with_stripe() -> Result<PathBuf> {
    Ok(python_package("stripe", "17.2.0")?.join("python"))
}

/// The programs of a Python environment under `target/` that holds this package alone.
fn python_package(name: &str, version: &str) -> Result<PathBuf> {
    let home = root().join(format!("target/{name}-{version}"));
    let show = command(home.join("bin/pip"), &["show", "--quiet", name]).output();
    if !show.is_ok_and(|output| output.status.success()) {
        let create = || run(command("python3", &["-m", "venv", "--clear"]).arg(&home));
        // Debian's Python cannot make an environment without this package.
        find_or_install("python3-venv", || create().ok().map(|()| home.clone()))
            .context("install Python 3.10 or later, with its venv module")?;
        let package = format!("{name}=={version}");
        run(&mut command(home.join("bin/pip"), &["install", "--quiet", &package]))?;
    }
    Ok(home.join("bin"))
}

/// The folder that holds the PostgreSQL server's programs.
pub(crate) fn postgres() -> Result<PathBuf> {
    openssl()?;
    find_or_install("postgresql", gangway_test_postgres::programs)
        .context("install PostgreSQL, with its initdb on PATH")
}

/// The connection pooler that the manual allows in front of PostgreSQL.
pub(crate) fn pgbouncer() -> Result<PathBuf> {
    find_or_install("pgbouncer", PgBouncer::program).context("install PgBouncer")
}

/// The tests of nginx, PostgreSQL and SMTP make their certificates with it.
fn openssl() -> Result<PathBuf> {
    find_or_install("openssl", || on_path("openssl")).context("install OpenSSL")
}

/// The program that limits the size of a running process's files.
pub(crate) fn prlimit() -> Result<PathBuf> {
    find_or_install("util-linux", || on_path("prlimit")).context("it needs Linux, with util-linux")
}

/// The checker of licences and sources. conda-forge's build spares minutes of compiling.
pub(crate) fn cargo_deny() -> Result<PathBuf> {
    let home = root().join("target/cargo-deny");
    let program = on_path("cargo-deny").unwrap_or(home.join("bin/cargo-deny"));
    if !program.is_file() {
        let mut install = if on_path("micromamba").is_some() {
            conda_install("cargo-deny=0.19")
        } else {
            command(
                env!("CARGO"),
                &["install", "--locked", "--debug", "cargo-deny@0.19.0", "--root"],
            )
        };
        run(install.arg(home)).context("install cargo-deny")?;
    }
    Ok(program)
}

/// MinIO, the S3 server of the tests.
pub(crate) fn minio() -> Result<PathBuf> {
    let home = root().join("target/minio");
    let program = on_path("minio").unwrap_or(home.join("bin/minio"));
    if !program.is_file() {
        run(conda_install("minio-server").arg(home)).context("install MinIO, or micromamba")?;
    }
    Ok(program)
}

/// A command that installs a package from conda-forge, in the folder that is its next argument.
fn conda_install(package: &str) -> Command {
    let options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"];
    command("micromamba", &[&["create"], &options[..], &[package, "-p"]].concat())
}

/// The proxy of the deployment's test. The benchmarks compare with it too.
pub(crate) fn nginx() -> Result<PathBuf> {
    openssl()?;
    // Debian leaves `/usr/sbin` off a user's `PATH`.
    let debian = || Some(PathBuf::from("/usr/sbin/nginx")).filter(|path| path.is_file());
    find_or_install("nginx-light", || on_path("nginx").or_else(debian)).context("install nginx")
}

/// The benchmarks' load generator.
pub(crate) fn wrk() -> Result<PathBuf> {
    find_or_install("wrk", || on_path("wrk")).context("install wrk")
}

/// A Python that has aiosmtpd, the mail server of the tests.
pub(crate) fn python_with_smtp() -> Result<PathBuf> {
    openssl()?;
    let has_smtp = |python: &PathBuf| {
        let import = Command::new(python).args(["-c", "import aiosmtpd"]).output();
        import.is_ok_and(|output| output.status.success())
    };
    let find = || ["python3", "/usr/bin/python3"].map(PathBuf::from).into_iter().find(has_smtp);
    find_or_install("python3-aiosmtpd", find).context("install Python 3 and its aiosmtpd package")
}

fn find_or_install(package: &str, find: impl Fn() -> Option<PathBuf>) -> Result<PathBuf> {
    if let Some(found) = find() {
        return Ok(found);
    }
    on_path("apt-get").context("there is no apt to install it with")?;
    eprintln!("Installing {package} with apt");
    apt_get(&["update"])?;
    apt_get(&["install", "--yes", "--no-install-recommends", package])?;
    find().with_context(|| format!("apt's {package} package does not provide it"))
}

fn apt_get(arguments: &[&str]) -> Result<()> {
    let sudo: &[&str] = if is_root()? { &[] } else { &["sudo", "--non-interactive", "env"] };
    let apt_get = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"];
    run(command("env", sudo).args(apt_get).args(arguments)).context("apt could not install it")
}
