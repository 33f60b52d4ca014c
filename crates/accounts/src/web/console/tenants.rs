//! The tenants, with a form for another and one to correct each.

use askama::Template;
use gangway_web::console::{Badge, Frame, Icon, Pager, Screen, Tone};
use gangway_web::{Error, Form, IntoResponse, Path, Query, Response};
use serde::Deserialize;

use super::{TENANTS, is_correctable, report};
use crate::model::tenant::TenantRecord;
use crate::service::admin::Actor;
use crate::service::admin::tenants::{self, Correction, NewTenant};
use crate::service::session::Caller;
use crate::store::Range;

const PAGE: u32 = 50;

#[derive(Template)]
#[template(path = "console/tenants.html")]
struct Tenants<'a> {
    frame: &'a Frame,
    /// Each with its origin.
    tenants: Vec<(String, TenantRecord)>,
    pager: Pager,
    typed: NewTenant,
    refusal: Option<&'a str>,
}

#[derive(Deserialize)]
pub(super) struct PageCursor {
    after: Option<String>,
}

pub(super) async fn list(
    caller: Caller,
    Query(cursor): Query<PageCursor>,
    frame: Frame,
) -> Result<Screen, Error> {
    screen(&caller, &frame, cursor.after.as_deref(), NewTenant::default(), None).await
}

async fn screen(
    caller: &Caller,
    frame: &Frame,
    after: Option<&str>,
    typed: NewTenant,
    refusal: Option<&str>,
) -> Result<Screen, Error> {
    let (state, range) = (&caller.state, Range { after, ..Range::first(PAGE + 1) });
    let mut page = state.directory().list::<TenantRecord>(range).await?;
    let pager = frame.paginate(&mut page, PAGE, |tenant| tenant.slug.clone());
    let tenants = page.into_iter().map(|it| (state.hosts.site_of(&it).origin, it.value)).collect();
    let screen = frame.page("Tenants", &Tenants { frame, tenants, pager, typed, refusal });
    Ok(screen.about("Other sites on this deployment, each with its own users, ledger and outbox."))
}

pub(super) async fn create(
    caller: Caller,
    frame: Frame,
    Form(typed): Form<NewTenant>,
) -> Result<Response, Error> {
    match tenants::create(&caller.state, Actor::User(caller.principal.id), &typed).await {
        Err(error) if is_correctable(&error) => {
            let screen = screen(&caller, &frame, None, typed, Some(error.text())).await?;
            Ok((error.status(), screen).into_response())
        }
        outcome => report(&frame, TENANTS, outcome.map(|it| format!("{} is created.", it.name))),
    }
}

#[derive(Template)]
#[template(path = "console/tenant.html")]
struct Edit<'a> {
    frame: &'a Frame,
    tenant: &'a TenantRecord,
}

pub(super) async fn edit(
    caller: Caller,
    Path(slug): Path<String>,
    frame: Frame,
) -> Result<Screen, Error> {
    let tenant = caller.state.hosts.get(&slug).await?;
    Ok(frame
        .page(&tenant.name, &Edit { frame: &frame, tenant: &tenant })
        .parent("Tenants", TENANTS))
}

pub(super) async fn correct(
    caller: Caller,
    Path(slug): Path<String>,
    frame: Frame,
    Form(typed): Form<Correction>,
) -> Result<Response, Error> {
    let slug = caller.state.hosts.get(&slug).await?.value.slug;
    let actor = Actor::User(caller.principal.id);
    let outcome = tenants::correct(&caller.state, actor, slug.as_str(), &typed).await;
    let path = if outcome.is_ok() { TENANTS.to_owned() } else { format!("{TENANTS}/{slug}") };
    report(&frame, &path, outcome.map(|it| format!("{} is saved.", it.name)))
}

pub(super) async fn suspend(
    caller: Caller,
    Path(slug): Path<String>,
    frame: Frame,
) -> Result<Response, Error> {
    let outcome =
        tenants::set_suspended(&caller.state, Actor::User(caller.principal.id), &slug, true).await;
    report(&frame, TENANTS, outcome.map(|()| format!("No one can sign in to {slug} now.")))
}

pub(super) async fn resume(
    caller: Caller,
    Path(slug): Path<String>,
    frame: Frame,
) -> Result<Response, Error> {
    let outcome =
        tenants::set_suspended(&caller.state, Actor::User(caller.principal.id), &slug, false).await;
    report(&frame, TENANTS, outcome.map(|()| format!("The users of {slug} can sign in again.")))
}
