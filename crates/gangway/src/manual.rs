//! `gangway manual`: what the binary can say of itself, from the declarations that it runs on.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap_complete::Shell;
use clap_mangen::Man;
use gangway_kernel::core::file;

const PREFACE: &str = "\
# Configuration

<!-- Written by `gangway manual settings`. To change it, change the declarations. -->

Settings come from the file that `--env-file` or else `BLURT_ENV_FILE` names, and from the \
environment, which wins. An empty value counts as unset. All are checked before anything opens, and \
an app that is off needs none. `gangway init` writes [such a file](service.md#env-files), and \
`gangway doctor` checks one. A build with [Firestore](../operate/firestore.md) has a few more \
settings.
";

const MAN_PAGE: file::Kind = file::Kind {
    name: "one of Gangway's man pages",
    is_private: false,
    recognizes: |path| fs::read_to_string(path).is_ok_and(|text| text.contains("\n.TH gangway")),
};

/// Print the settings' reference or a shell's completions, or write the man pages
#[derive(clap::Parser)]
pub(crate) enum Arguments {
    /// Print every setting as Markdown, with its default
    Settings,
    /// Print the script that completes commands in a shell
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write a man page for each command
    Pages {
        /// The folder to write them in, such as /usr/local/share/man/man1
        folder: PathBuf,
    },
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let (program, mut text) = (crate::program(), Vec::new());
    match arguments {
        Arguments::Settings => write!(text, "{PREFACE}{}", program.settings_as_markdown())?,
        Arguments::Completions { shell } => {
            clap_complete::generate(shell, &mut program.command_line(), "gangway", &mut text);
        }
        Arguments::Pages { folder } => {
            fs::create_dir_all(&folder)
                .with_context(|| format!("cannot write in {}", folder.display()))?;
            let mut command = program.command_line().disable_help_subcommand(true);
            command.build();
            write_pages(&command, &folder)?;
        }
    }
    Ok(io::stdout().write_all(&text)?)
}

/// Writes the man page of `command`, and those of its subcommands.
fn write_pages(command: &clap::Command, folder: &Path) -> Result<()> {
    let (page, mut text) = (Man::new(command.clone()), Vec::new());
    page.render(&mut text)?;
    let path = folder.join(page.get_filename());
    MAN_PAGE.write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    let mut subcommands = command.get_subcommands().filter(|it| !it.is_hide_set());
    subcommands.try_for_each(|subcommand| write_pages(subcommand, folder))
}
