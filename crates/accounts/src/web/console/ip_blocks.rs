//! The blocked addresses, with a form for another.

use std::net::IpAddr;

use askama::Template;
use gangway_web::console::{Frame, Icon, Screen, Time, Tone};
use gangway_web::{Error, Form, IntoResponse, Path, Response};
use serde::Deserialize;

use super::{IP_BLOCKS, is_correctable, report};
use crate::service::admin::Actor;
use crate::service::admin::ip_blocks::{self, IpBlock, NewIpBlock};
use crate::service::session::Caller;
use crate::web::api::id_in_path;

/// The durations that the form offers, in hours. 0 means no end.
const TERMS: [(u32, &str); 5] =
    [(1, "An hour"), (24, "A day"), (168, "A week"), (720, "30 days"), (0, "Until it is lifted")];

#[derive(Template)]
#[template(path = "console/ip_blocks.html")]
struct Blocks<'a> {
    frame: &'a Frame,
    blocks: Vec<IpBlock>,
    own_address: IpAddr,
    typed: Typed,
    refusal: Option<&'a str>,
}

#[derive(Default, Deserialize)]
pub(super) struct Typed {
    range: String,
    reason: String,
    hours: u32,
}

pub(super) async fn list(caller: Caller, frame: Frame) -> Result<Screen, Error> {
    screen(&caller, &frame, Typed { hours: 24, ..Typed::default() }, None).await
}

async fn screen(
    caller: &Caller,
    frame: &Frame,
    typed: Typed,
    refusal: Option<&str>,
) -> Result<Screen, Error> {
    let (blocks, own_address) = (ip_blocks::list(&caller.state).await?, caller.client);
    let screen = frame.page("IP blocks", &Blocks { frame, blocks, own_address, typed, refusal });
    Ok(screen.about("Addresses that are blocked on every site of this deployment."))
}

pub(super) async fn add(
    caller: Caller,
    frame: Frame,
    Form(typed): Form<Typed>,
) -> Result<Response, Error> {
    let hours = Some(typed.hours).filter(|&hours| hours > 0);
    let request = NewIpBlock { range: typed.range.clone(), reason: typed.reason.clone(), hours };
    match ip_blocks::add(&caller, &request).await {
        Err(error) if is_correctable(&error) => {
            let screen = screen(&caller, &frame, typed, Some(error.text())).await?;
            Ok((error.status(), screen).into_response())
        }
        outcome => report(&frame, IP_BLOCKS, outcome.map(|it| format!("{} is blocked.", it.range))),
    }
}

pub(super) async fn lift(
    caller: Caller,
    Path(id): Path<String>,
    frame: Frame,
) -> Result<Response, Error> {
    let (id, actor) = (id_in_path(&id)?, Actor::User(caller.principal.id));
    let outcome = ip_blocks::lift(&caller.state, actor, |block| block.id == id).await;
    report(&frame, IP_BLOCKS, outcome.map(|it| format!("The block on {} is lifted.", it.range)))
}
