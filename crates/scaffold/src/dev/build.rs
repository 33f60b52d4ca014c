//! One `cargo build`, and where its errors are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context as _, Result};
use serde::Deserialize;

use super::{Failure, Problem, echo_stderr};
use crate::tool::cargo;

const MAX_PROBLEMS: usize = 20;

/// A line of Cargo's JSON.
#[derive(Deserialize)]
struct CargoMessage {
    executable: Option<PathBuf>,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    message: String,
    rendered: Option<String>,
    spans: Vec<Span>,
}

#[derive(Deserialize)]
struct Span {
    file_name: String,
    line_start: usize,
    is_primary: bool,
}

/// The program that was built, or why there is none.
pub(super) async fn build(root: &Path) -> Result<Result<PathBuf, Failure>> {
    let mut cargo = cargo(root, &["build", "--message-format=json"]);
    let cargo = cargo.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut cargo = cargo.context("cannot run cargo")?;
    let (stderr, output) = tokio::join!(echo_stderr(cargo.stderr.take()), cargo.wait_with_output());
    let output = output?;
    let lines = output.stdout.split(|&byte| byte == b'\n');
    let (mut programs, mut problems) = (Vec::new(), Vec::new());
    for report in lines.filter_map(|line| serde_json::from_slice::<CargoMessage>(line).ok()) {
        programs.extend(report.executable);
        let Some(diagnostic) = report.message else { continue };
        let text = diagnostic.rendered.clone().unwrap_or_default();
        eprint!("{text}");
        if diagnostic.level == "error" && problems.len() < MAX_PROBLEMS {
            problems.push(Problem { place: diagnostic.place(root), text });
        }
    }
    if output.status.success() {
        let [program] = <[PathBuf; 1]>::try_from(programs)
            .ok()
            .context("`dev` runs a project with one binary")?;
        return Ok(Ok(program));
    }
    if problems.is_empty() {
        problems.push(Problem { place: after_arrow(&stderr), text: stderr });
    }
    Ok(Err(Failure { heading: "The build failed", problems }))
}

impl Diagnostic {
    fn place(&self, root: &Path) -> Option<String> {
        let span = self.spans.iter().find(|span| span.is_primary)?;
        let in_template = after_arrow(&self.message).or_else(|| self.mention(root, span));
        in_template.or_else(|| Some(format!("{}:{}", span.file_name, span.line_start)))
    }

    /// The compiler blames a struct's attribute for a name that is wrong in its template. This
    /// finds the line of the template that uses the name, or else of one that it extends.
    fn mention(&self, root: &Path, span: &Span) -> Option<String> {
        let name = self.message.split('`').nth(1)?;
        let source = fs::read_to_string(root.join(&span.file_name)).ok()?;
        let mut from_there = source.lines().skip(span.line_start.saturating_sub(1));
        let attribute = from_there.find(|line| !line.trim_start().starts_with("#[derive("))?;
        let quoted =
            |text: &str, before| Some(text.split_once(before)?.1.split_once('"')?.0.to_owned());
        let read = |file: String| {
            Some((fs::read_to_string(root.join("templates").join(&file)).ok()?, file))
        };
        let own = read(quoted(attribute, "#[template(path = \"")?)?;
        let parent = quoted(&own.0, "extends \"").and_then(read);
        [own].into_iter().chain(parent).find_map(|(html, file)| {
            let line = html.lines().position(|line| uses(line, name))?;
            Some(format!("templates/{file}:{}", line + 1))
        })
    }
}

/// Whether `name` is a word in one of the expressions on a line of a template.
fn uses(line: &str, name: &str) -> bool {
    let expressions = line.split('{').skip(1).filter_map(|rest| rest.split('}').next());
    let mut words = expressions.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.any(|word| word == name)
}

/// The place in a line such as ` --> Cargo.toml:3:5`.
fn after_arrow(text: &str) -> Option<String> {
    let place = text.split_once("--> ")?.1.lines().next()?;
    Some(place.rsplit_once(':')?.0.to_owned())
}
