//! The console's first page: the operator's open tasks, then each section's figures.

use std::fmt::Display;
use std::time::Duration;

use anyhow::anyhow;
use askama::Template;
use futures_util::future::{BoxFuture, join_all};

use super::{Frame, Icon, Screen, Tone, by_section};
use crate::Permission;

const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Source {
    pub(super) section: &'static str,
    pub(super) permission: Permission,
    pub(super) read:
        Box<dyn Fn(Frame) -> BoxFuture<'static, anyhow::Result<Summary>> + Send + Sync>,
}

/// One app's part of the overview.
#[derive(Debug, Default)]
#[must_use]
pub struct Summary {
    tasks: Vec<Task>,
    figures: Vec<Figure>,
    panels: Vec<String>,
}

#[derive(Debug)]
struct Task {
    tone: Tone,
    text: String,
    path: Option<String>,
}

impl Summary {
    /// An empty summary.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a task for the operator, with a link to the page where it can be done.
    pub fn task(mut self, tone: Tone, text: impl Display, path: impl Display) -> Self {
        self.tasks.push(Task { tone, text: text.to_string(), path: Some(path.to_string()) });
        self
    }

    /// Adds a figure under the section's heading.
    pub fn figure(mut self, figure: Figure) -> Self {
        self.figures.push(figure);
        self
    }

    /// Adds a card, such as a chart, under the figures.
    pub fn panel(mut self, panel: &impl Template) -> askama::Result<Self> {
        self.panels.push(panel.render()?);
        Ok(self)
    }
}

/// A key number. Outside the overview, put it in a `div.figures`.
#[derive(Clone, Debug, Template)]
#[template(path = "console/figure.html")]
#[must_use]
pub struct Figure {
    label: String,
    value: String,
    unit: String,
    note: String,
    tone: Tone,
    path: Option<String>,
}

impl Figure {
    /// `value` should be a dozen characters at most.
    pub fn new(label: impl Display, value: impl Display) -> Self {
        let (label, value) = (label.to_string(), value.to_string());
        let (unit, note) = Default::default();
        Self { label, value, unit, note, tone: Tone::Neutral, path: None }
    }

    /// Follows the value, in smaller type.
    pub fn unit(self, unit: impl Display) -> Self {
        Self { unit: unit.to_string(), ..self }
    }

    /// A few words under the value.
    pub fn note(self, note: impl Display) -> Self {
        Self { note: note.to_string(), ..self }
    }

    /// Colours the value as good or bad.
    pub fn tone(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    /// Links it to a page with details.
    pub fn link(self, path: impl Display) -> Self {
        Self { path: Some(path.to_string()), ..self }
    }
}

impl askama::filters::HtmlSafe for Figure {}

#[derive(Template)]
#[template(path = "console/overview.html")]
struct Overview {
    /// The most urgent first.
    tasks: Vec<(&'static str, Task)>,
    sections: Vec<(&'static str, Vec<Summary>)>,
}

pub(super) async fn page(frame: Frame) -> Screen {
    let sources = frame.shell.sources.iter().filter(|source| frame.may(source.permission));
    let mut summaries = join_all(sources.map(|source| source.summary(&frame))).await;
    let mut tasks = Vec::new();
    for (section, summary) in &mut summaries {
        tasks.extend(summary.tasks.drain(..).map(|task| (*section, task)));
    }
    tasks.sort_by_key(|(_, task)| std::cmp::Reverse(task.tone));
    summaries.retain(|(_, it)| !it.figures.is_empty() || !it.panels.is_empty());
    let overview = Overview { tasks, sections: by_section(summaries.into_iter()) };
    frame.page("Overview", &overview).about(frame.now.strftime("%A %-d %B, %H:%M UTC"))
}

impl Source {
    /// A failure becomes a task, so that the overview does not look healthy when data is missing.
    async fn summary(&self, frame: &Frame) -> (&'static str, Summary) {
        let read = tokio::time::timeout(TIMEOUT, (self.read)(frame.clone())).await;
        let read = read.unwrap_or_else(|_| Err(anyhow!("it took over {TIMEOUT:?}")));
        let summary = read.unwrap_or_else(|error| {
            let (section, cause) = (self.section, format!("{error:#}"));
            tracing::warn!(section, cause, "Cannot read a part of the console's overview");
            let text = "Some figures could not be read. The log says why.".to_owned();
            Summary { tasks: vec![Task { tone: Tone::Bad, text, path: None }], ..Summary::new() }
        });
        (self.section, summary)
    }
}
