//! The switch that pauses the sales.

use std::sync::Arc;

use askama::Template;
use gangway_web::console::{Frame, Screen};
use gangway_web::{Error, Form, Response, State};
use serde::Deserialize;

use super::cases::report;
use crate::service::admin::Admin;
use crate::service::state::JoinState;
use crate::store::pause::{self, Pause};

const OVERVIEW: &str = "/admin";

#[derive(Template)]
#[template(path = "console/pause.html")]
struct Switch<'a> {
    frame: &'a Frame,
    pause: Option<Pause>,
}

pub(super) async fn offer(
    State(join): State<Arc<JoinState>>,
    frame: Frame,
) -> Result<Screen, Error> {
    let pause = pause::get(&mut join.db.read().await?).await?;
    let title = if pause.is_some() { "Resume the sales?" } else { "Pause the sales?" };
    Ok(frame.page(title, &Switch { frame: &frame, pause }).parent("Overview", OVERVIEW))
}

#[derive(Deserialize)]
pub(super) struct Choice {
    pause: bool,
    #[serde(default)]
    reason: String,
}

pub(super) async fn switch(
    State(join): State<Arc<JoinState>>,
    frame: Frame,
    Form(Choice { pause, reason }): Form<Choice>,
) -> Result<Response, Error> {
    let admin = Admin::new(join, frame.viewer.id);
    let outcome = match pause {
        true => admin.pause(&reason).await.map(|_| "The sales are paused."),
        false => admin.resume().await.map(|_| "The sales have resumed."),
    };
    report(&frame, OVERVIEW, outcome)
}
