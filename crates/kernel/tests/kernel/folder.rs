//! A deployment's folder, and the example service run in it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use gangway_kernel::core::config::Env;
use tempfile::TempDir;

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `DIR` in `text` stands for this folder.
    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), self.fill(text)).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn value(&self, name: &str, key: &str) -> String {
        Env::read_file(&self.path(name)).unwrap().get(key).unwrap().to_owned()
    }

    /// Runs a command line that may start with `KEY=value` words, as in a shell. Either way it
    /// gives all that was printed, with each run of white space as one space.
    pub(crate) fn run(&self, line: &str) -> Result<String, String> {
        let (line, mut command) =
            (self.fill(line), Command::new(env!("CARGO_BIN_EXE_counter-example")));
        let words: Vec<_> = line.split(' ').collect();
        let env: Vec<_> = words.iter().map_while(|word| word.split_once('=')).collect();
        command.args(&words[env.len()..]).env_clear().envs(env).current_dir(&self.0);
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if output.status.success() { Ok(text) } else { Err(text) }
    }

    fn fill(&self, text: &str) -> String {
        text.replace("DIR", self.0.path().to_str().unwrap())
    }
}

#[track_caller]
pub(crate) fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
    }
}
