//! `new`: a copy of `starter/`, with a name, a pinned kernel and secrets of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context as _, Result, ensure};
use gangway_kernel::accounts::Accounts;
use gangway_kernel::core::async_trait;
use gangway_kernel::core::config::{Config, Key};
use gangway_kernel::project::{DEV_ENV_FILE, Index, Piece};
use gangway_kernel::web::{App, Context, Fatal, Parts};
use gangway_kernel::{Kernel, pay, stop_signal};
use url::Url;

use crate::name::Name;
use crate::tool::{self, cargo, git};
use crate::upstream::{self, Upstream};

macro_rules! starter {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../../../starter/", $path)))),*] };
}

const COPIED: &[(&str, &str)] = starter![
    "assets/logo.svg",
    "assets/site.css",
    "src/app.rs",
    "src/assets.rs",
    "src/layout.rs",
    "src/main.rs",
    "src/orders.rs",
    "src/pages/contact.rs",
    "src/pages/home.rs",
    "src/pages/shop.rs",
    "src/settings.rs",
    "templates/contact.html",
    "templates/framed.html",
    "templates/home.html",
    "templates/layout.html",
    "templates/shop.html",
];

const FILLED_IN: &[(&str, &str)] = &[
    (".dockerignore", include_str!("../forms/ignore.in")),
    (".gitignore", include_str!("../forms/ignore.in")),
    ("Dockerfile", include_str!("../forms/Dockerfile.in")),
    ("README.md", include_str!("../forms/README.md.in")),
    ("rustfmt.toml", include_str!("../../../rustfmt.toml")),
];

/// Cargo has folders of these names beside the binary, or the project uses such a crate.
const TAKEN: &str =
    "anyhow askama build core deps examples gangway-kernel incremental serde std test tokio";

/// Make a site of your own on the kernel, with sign-up, a contact form and a checkout
#[derive(clap::Parser)]
pub(crate) struct Arguments {
    /// The folder to make. Its last part is the project's name.
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The kernel's git repository [default: the checkout that this program was built from]
    #[arg(long, value_name = "URL|PATH", env = "GANGWAY_KERNEL", hide_env_values = true)]
    kernel: Option<String>,
}

pub(crate) async fn run(Arguments { folder, kernel }: Arguments) -> Result<()> {
    let (shown, typed) = (folder.display(), folder.file_name().unwrap_or_default().display());
    let name: Name =
        typed.to_string().parse().map_err(|why| anyhow::anyhow!("`{shown}`: {why}"))?;
    ensure!(
        !TAKEN.split(' ').any(|it| it == name.dashed()),
        "Cargo cannot call a project {typed}, which is the name of a dependency or a build folder"
    );
    ensure!(folder.symlink_metadata().is_err(), "{shown} is there already");
    let url = upstream::locate(&kernel.map_or_else(own_checkout, Ok)?)?;
    let upstream = Upstream::fetch(url.as_str()).await?;
    let is_kernel = upstream.file("crates/kernel/src/project.rs").await.is_some();
    ensure!(is_kernel, "the newest commit of {url} has no kernel for projects");

    let stop = stop_signal()?;
    fs::create_dir(&folder).with_context(|| format!("cannot make {shown}"))?;
    let made = tokio::select! {
        made = fill(&folder, &name, &url, &upstream) => made,
        () = stop => Err(anyhow::anyhow!("interrupted")),
    };
    if made.is_err() {
        fs::remove_dir_all(&folder)?;
    }
    made.with_context(|| format!("{shown} was not made"))?;

    println!("Made {shown}, on the kernel at {url}, commit {:.12}.", upstream.newest);
    println!("\n  cd {shown}\n  cargo run\n\nThen open http://localhost:4000.");
    Ok(())
}

fn own_checkout() -> Result<String> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    // A checkout made by `cargo install --git` never gets new commits, so `sync` could not use it.
    let is_usable = checkout.join(".git").exists() && !checkout.join(".cargo-ok").exists();
    ensure!(is_usable, "name the kernel's git repository with --kernel, or in GANGWAY_KERNEL");
    Ok(checkout.display().to_string())
}

async fn fill(folder: &Path, name: &Name, url: &Url, upstream: &Upstream) -> Result<()> {
    let root = &folder.canonicalize()?;
    let manifest = name
        .fill(include_str!("../forms/Cargo.toml.in"))
        .replace("%rev%", &upstream.newest)
        .replace("%git%", &toml_edit::Value::from(url.as_str()).to_string());
    let brand = include_str!("../../../starter/env/customer.json");
    let files = (COPIED.iter().map(|&(path, text)| (path, text.to_owned())))
        .chain(FILLED_IN.iter().map(|&(path, form)| (path, name.fill(form))))
        .chain([("Cargo.toml", manifest)])
        .chain([("env/customer.json", brand.replace("Starter", &name.title()))])
        // Cargo keeps the versions that the kernel was tested with, and drops what is not used.
        .chain(upstream.file("Cargo.lock").await.map(|lock| ("Cargo.lock", lock)));
    for (path, text) in files {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, text)?;
    }
    for piece in Piece::ALL {
        Index::new(root, piece).write()?;
    }
    let kernel = Kernel::new().preset("ACCOUNTS_REGISTRATION", "true");
    let kernel = kernel.app(Accounts::new()).app(StarterKeys);
    for file in [DEV_ENV_FILE, "env/prod.env"] {
        kernel.write_env_file(&root.join(file))?;
    }
    tool::run(&mut cargo(root, &["update", "--workspace", "--quiet"])).await?;
    let in_repository = ["rev-parse", "--git-dir"];
    if tool::read(git(root, &in_repository).stderr(Stdio::null())).await.is_err() {
        tool::run(&mut git(root, &["init", "--quiet"])).await?;
    }
    Ok(())
}

/// The settings of the starter's app, so that its env files can be written before it is compiled.
struct StarterKeys;

#[async_trait]
impl App for StarterKeys {
    const NAME: &'static str = "site";
    type Settings = ();

    fn keys(&self) -> Vec<Key> {
        [crate::starter_settings::KEYS, pay::KEYS].concat()
    }

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    async fn start(&self, (): (), _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }
}
