//! `cargo xtask dist`: a tarball and a Debian package of the release binary, for this machine's
//! processor, in `target/dist`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::process::{command, read, root, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BINARY: &str = "target/release/gangway";

/// Each file of the repository that is shipped, and its place below `/usr`.
const FILES: [(&str, &str); 12] = [
    ("deploy/gangway.service", "lib/systemd/system/gangway.service"),
    ("deploy/gangway-backup.service", "lib/systemd/system/gangway-backup.service"),
    ("deploy/gangway-backup.timer", "lib/systemd/system/gangway-backup.timer"),
    ("deploy/example.env", "share/gangway/example.env"),
    ("deploy/nginx.conf", "share/gangway/nginx.conf"),
    ("deploy/nginx-market.conf", "share/gangway/nginx-market.conf"),
    ("deploy/alerts.yml", "share/gangway/alerts.yml"),
    ("deploy/debian/postinst", "share/gangway/postinst"),
    ("README.md", "share/doc/gangway/README.md"),
    ("CHANGELOG.md", "share/doc/gangway/CHANGELOG.md"),
    ("LICENSE-MIT", "share/doc/gangway/LICENSE-MIT"),
    ("LICENSE-APACHE", "share/doc/gangway/LICENSE-APACHE"),
];

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/gangway"),
    ("fish", "share/fish/vendor_completions.d/gangway.fish"),
    ("zsh", "share/zsh/vendor-completions/_gangway"),
];

pub(crate) fn write() -> Result<()> {
    let mut build = command(env!("CARGO"), &["build", "--locked", "--release"]);
    run(build.args(["--package=gangway", "--all-features", "--target-dir=target"]))?;
    let (dist, tree) = (root().join("target/dist"), root().join("target/dist-tree"));
    for folder in [&dist, &tree] {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir(folder)?;
    }
    lay_out(&tree.join("usr"))?;
    // Whatever the builder's umask, everyone must be able to read what is installed.
    run(command("chmod", &["-R", "u=rwX,go=rX"]).arg(&tree))?;
    tarball(&tree, &dist)?;
    debian_package(&tree, &dist).context("the tarball is made, but a .deb takes Debian's dpkg")
}

fn lay_out(usr: &Path) -> Result<()> {
    let place = |file: &str| {
        let path = usr.join(file);
        fs::create_dir_all(path.parent().unwrap_or(usr)).map(|()| path)
    };
    for (source, file) in [(BINARY, "bin/gangway")].into_iter().chain(FILES) {
        fs::copy(root().join(source), place(file)?)
            .with_context(|| format!("cannot copy {source}"))?;
    }
    let manual =
        |arguments: &[&str]| command(root().join(BINARY), &[&["manual"], arguments].concat());
    for (shell, file) in COMPLETIONS {
        fs::write(place(file)?, read(&mut manual(&["completions", shell]))?)?;
    }
    let pages = usr.join("share/man/man1");
    run(manual(&["pages"]).arg(&pages))?;
    run(command("gzip", &["--best", "--no-name", "--recursive"]).arg(pages))
}

fn tarball(tree: &Path, dist: &Path) -> Result<()> {
    let name = format!("gangway-{VERSION}-{}-{}", std::env::consts::ARCH, std::env::consts::OS);
    let file = dist.join(format!("{name}.tar.gz"));
    let mut tar = command("tar", &["--create", "--gzip", "--sort=name", "--owner=0", "--group=0"]);
    tar.arg(format!("--transform=s/^usr/{name}/")).arg("--file").arg(&file).arg("usr");
    run(tar.current_dir(tree))?;
    println!("{}", file.display());
    Ok(())
}

fn debian_package(tree: &Path, dist: &Path) -> Result<()> {
    let architecture = read(&mut command("dpkg", &["--print-architecture"]))?;
    // The binary needs a C library no older than the one that it was linked against.
    let library = read(&mut command("getconf", &["GNU_LIBC_VERSION"]))?;
    let (architecture, library) = (architecture.trim(), library.trim_start_matches("glibc").trim());
    let usage = read(command("du", &["--summarize", "--block-size=1K"]).arg(tree))?;
    let kibibytes = usage.split('\t').next().unwrap_or_default();
    let control = format!(
        "Package: gangway\n\
         Version: {VERSION}\n\
         Architecture: {architecture}\n\
         Maintainer: Gangway's maintainers\n\
         Installed-Size: {kibibytes}\n\
         Section: web\n\
         Priority: optional\n\
         Depends: libc6 (>= {library}), libgcc-s1, ca-certificates, passwd\n\
         Description: back end of a Blurt community\n \
         It turns a newcomer's payment into a funded account, and indexes the Morphit marketplace.\n"
    );
    let folder = tree.join("DEBIAN");
    fs::create_dir(&folder)?;
    fs::write(folder.join("control"), control)?;
    for script in ["postinst", "prerm", "postrm"] {
        fs::copy(root().join("deploy/debian").join(script), folder.join(script))?;
    }
    run(command("chmod", &["-R", "u=rwX,go=rX"]).arg(&folder))?;
    let file = dist.join(format!("gangway_{VERSION}_{architecture}.deb"));
    read(command("dpkg-deb", &["--root-owner-group", "--build"]).args([tree, &file]))?;
    println!("{}", file.display());
    Ok(())
}
