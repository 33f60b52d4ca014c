//! A kernel repository and projects beside it, in a temporary folder. Cargo runs offline there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use tempfile::TempDir;
use tokio::process::Command;
use walkdir::WalkDir;

pub(super) const GANGWAY: &str = env!("CARGO_BIN_EXE_gangway");
const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

pub(super) struct Workshop {
    folder: TempDir,
    /// The repository's name, and so that of Cargo's copies of it.
    name: String,
}

impl Workshop {
    pub(super) async fn new() -> Self {
        let folder = TempDir::with_prefix("gangway-kernel-").unwrap();
        let name = folder.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        let workshop = Self { folder, name };
        workshop.package(&workshop.kernel().join("probe"), "");
        workshop.git(&["init", "--quiet"]).await;
        workshop.git(&["--work-tree", CHECKOUT, "add", "--all"]).await;
        workshop.git(&["checkout", "--", "."]).await;
        workshop.commit("Begin", "Cargo.toml", "", "").await;
        workshop
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn kernel(&self) -> PathBuf {
        self.folder().join(&self.name)
    }

    pub(super) fn url(&self) -> String {
        format!("file://{}", self.kernel().display())
    }

    /// Replaces text in the kernel, and returns the commit.
    pub(super) async fn commit(&self, title: &str, file: &str, old: &str, new: &str) -> String {
        replace(&self.kernel().join(file), old, new);
        self.git(&["add", "--all"]).await;
        let author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        self.git(&[&author[..], &["commit", "--no-gpg-sign", "--message", title]].concat()).await;
        let commit = self.git(&["rev-parse", "HEAD"]).await.trim().to_owned();

        // Offline, Cargo fetches not even a `file://` URL. Online, it would ask the registry too,
        // unless all that is wanted is a package with no dependency.
        let (fetcher, url) = (self.folder().join("fetcher"), self.url());
        self.package(&fetcher, &format!("probe = {{ git = '{url}', rev = '{commit}' }}"));
        let mut fetch = command(&fetcher, "cargo", "fetch");
        both_outputs(fetch.env("CARGO_NET_OFFLINE", "false")).await.unwrap();
        commit
    }

    pub(super) async fn gangway(&self, arguments: &str) -> Result<String, String> {
        both_outputs(&mut command(self.folder(), GANGWAY, arguments)).await
    }

    pub(super) async fn project(&self, name: &str) -> Project {
        self.gangway(&format!("new {name} --kernel {}", self.url())).await.unwrap();
        let target = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Project { root: self.folder().join(name), target: Arc::new(target) }
    }

    /// The project that `release` made, from its fixture, with the pin moved to this kernel.
    pub(super) async fn project_made_by(&self, release: &str, neighbour: &Project) -> Project {
        let root = self.folder().join("older");
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        let fixture = fixtures.join(release).join("project");
        for entry in WalkDir::new(&fixture).into_iter().map(Result::unwrap) {
            let copy = root.join(entry.path().strip_prefix(&fixture).unwrap());
            match entry.file_type().is_dir() {
                true => fs::create_dir(copy).unwrap(),
                false => _ = fs::copy(entry.path(), copy).unwrap(),
            }
        }
        let project = Project { root, target: neighbour.target.clone() };
        let manifest = (project.read("Cargo.toml.in").replace("%name%", "older"))
            .replace("%git%", &format!("'{}'", self.url()))
            .replace("%rev%", self.git(&["rev-parse", "HEAD"]).await.trim());
        fs::write(project.path("Cargo.toml"), manifest).unwrap();
        project.match_the_workspace().await;
        project
    }

    fn package(&self, folder: &Path, dependencies: &str) {
        let name = folder.file_name().unwrap().display();
        let manifest = format!(
            "package = {{ name = '{name}', edition = '2024' }}\nlib.path = 'lib.rs'\n\
             [workspace]\n[dependencies]\n{dependencies}"
        );
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::write(folder.join("lib.rs"), "").unwrap();
    }

    async fn git(&self, arguments: &[&str]) -> String {
        both_outputs(command(&self.kernel(), "git", "").args(arguments)).await.unwrap()
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        let usual = || env::home_dir().unwrap().join(".cargo");
        let home = env::var_os("CARGO_HOME").map_or_else(usual, PathBuf::from);
        let copies = WalkDir::new(home.join("git")).min_depth(2).max_depth(2).into_iter().flatten();
        for copy in copies.filter(|it| it.file_name().to_string_lossy().starts_with(&self.name)) {
            _ = fs::remove_dir_all(copy.path());
        }
    }
}

pub(super) struct Project {
    root: PathBuf,
    target: Arc<TempDir>,
}

impl Project {
    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub(super) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub(super) fn edit(&self, file: &str, old: &str, new: &str) {
        replace(&self.path(file), old, new);
    }

    pub(super) fn append(&self, file: &str, text: &str) {
        fs::write(self.path(file), self.read(file) + text).unwrap();
    }

    /// Every file, with its bytes.
    pub(super) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = WalkDir::new(&self.root).into_iter().map(|it| it.unwrap().into_path());
        files.filter(|it| it.is_file()).map(|it| (it.clone(), fs::read(it).unwrap())).collect()
    }

    pub(super) fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = command(&self.root, program, arguments);
        command.env("CARGO_TARGET_DIR", self.target.path());
        command
    }

    pub(super) async fn gangway(&self, arguments: &str) -> Result<String, String> {
        both_outputs(&mut self.command(GANGWAY, arguments)).await
    }

    pub(super) async fn cargo(&self, arguments: &str) -> Result<String, String> {
        both_outputs(&mut self.command("cargo", arguments)).await
    }

    /// Cargo reuses a compiled crate only with the same features and profile, so the project takes
    /// on the workspace's.
    async fn match_the_workspace(&self) {
        let tree = "tree --workspace --exclude gangway-macros --depth 1 --edges normal,dev \
                    --prefix none --format {p}|{f}";
        let tree = both_outputs(&mut command(CHECKOUT.as_ref(), "cargo", tree)).await.unwrap();
        let external = tree.lines().filter(|line| !line.contains('/')).filter_map(|line| {
            let (package, features) = line.trim_end_matches(" (*)").split_once('|')?;
            let (name, version) = package.trim_end_matches(" (proc-macro)").split_once(" v")?;
            let version = version.split('+').next()?;
            let features: Vec<_> = features.split(',').filter(|it| !it.is_empty()).collect();
            let terms = format!("version = '={version}', default-features = false");
            Some((name, format!("{name} = {{ {terms}, features = {features:?} }}\n")))
        });
        let external: String = external.collect::<BTreeMap<_, _>>().into_values().collect();
        let workspace = fs::read_to_string(Path::new(CHECKOUT).join("Cargo.toml")).unwrap();
        let (_, profiles) = workspace.split_once("[profile.dev]").unwrap();
        let (profiles, _) = profiles.split_once("[profile.release]").unwrap();
        let profiles = profiles.replace("secp256k1-sys.opt-level = 3\n", "");
        let manifest = self.read("Cargo.toml");
        let (own, _) = manifest.split_once("[profile.dev]").unwrap();
        let added = format!("[target.'cfg(all())'.dependencies]\n{external}");
        fs::write(self.path("Cargo.toml"), format!("{own}{added}[profile.dev]{profiles}")).unwrap();
        fs::copy(Path::new(CHECKOUT).join("Cargo.lock"), self.path("Cargo.lock")).unwrap();
    }

    /// Spares minutes of compiling other people's crates again.
    pub(super) async fn reuse_compiled_dependencies(&self) {
        self.match_the_workspace().await;
        let compiled = Path::new(GANGWAY).parent().unwrap();
        for folder in [".fingerprint", "build", "deps"] {
            for entry in WalkDir::new(compiled.join(folder)).into_iter().flatten() {
                let path = entry.path().strip_prefix(compiled).unwrap();
                let copy = self.target.path().join("debug").join(path);
                // A build beside this test may remove a file. What is missing gets compiled.
                _ = match entry.file_type().is_dir() {
                    true => fs::create_dir_all(copy),
                    false => fs::hard_link(entry.path(), copy),
                };
            }
        }
    }
}

fn command(folder: &Path, program: &str, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(folder).kill_on_drop(true);
    command.env("CARGO_NET_OFFLINE", "true").env("CARGO_TERM_COLOR", "never");
    command.env_remove("CARGO_MANIFEST_DIR").env_remove("GANGWAY_KERNEL");
    command
}

async fn both_outputs(command: &mut Command) -> Result<String, String> {
    let output = command.output().await.unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

fn replace(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{} has no {old}", file.display());
    fs::write(file, text.replacen(old, new, 1)).unwrap();
}
