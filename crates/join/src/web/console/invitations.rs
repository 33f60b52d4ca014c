//! The list of invitations and gifts, and the form that makes new ones.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use askama::Template;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use gangway_web::console::{Badge, Frame, Icon, Pager, Screen, Time, Tone, grouped};
use gangway_web::{Error, Form, IntoResponse, Path, Query, Response, State, StatusCode};
use serde::Deserialize;

use super::cases::report;
use super::{INVITATIONS, NEW_INVITATIONS, ORDERS, RESOLVE, wording};
use crate::domain::Invitation;
use crate::service::admin::invitations::{InvitationTerms, IssuedInvitation};
use crate::service::admin::{Admin, AdminError, parse};
use crate::service::state::JoinState;
use crate::settings;
use crate::store::invitations;
use crate::store::listing::ListCursor;

const PAGE: u32 = 50;
/// A page with more QR codes would be too large. The command makes larger batches.
const MAX_SHOWN: u32 = 100;

#[derive(Deserialize)]
pub(super) struct Filter {
    #[serde(default)]
    after: ListCursor,
}

#[derive(Template)]
#[template(path = "console/invitations.html")]
struct List<'a> {
    frame: &'a Frame,
    invitations: Vec<Invitation>,
    pager: Pager,
}

impl List<'_> {
    fn badge(&self, invitation: &Invitation) -> Badge {
        let fault = invitation.fault(self.frame.now);
        Badge::new(fault.map_or(Tone::Good, |_| Tone::Neutral), wording::invitation_state(fault))
    }

    fn can_revoke(&self, invitation: &Invitation) -> bool {
        self.frame.may(RESOLVE) && invitation.fault(self.frame.now).is_none()
    }
}

pub(super) async fn list(
    State(join): State<Arc<JoinState>>,
    Query(Filter { after }): Query<Filter>,
    frame: Frame,
) -> Result<Screen, Error> {
    let mut invitations = invitations::list(&mut join.db.read().await?, &after, PAGE + 1).await?;
    let pager = frame.paginate(&mut invitations, PAGE, |it| ListCursor::new(it.created_at, it.id));
    let page = frame
        .page("Invitations", &List { frame: &frame, invitations, pager })
        .about("Codes that open an account with nothing to pay: yours, and the gifts that people have bought.");
    Ok(if frame.may(RESOLVE) {
        page.action("New invitations", Icon::Plus, NEW_INVITATIONS)
    } else {
        page
    })
}

/// The form as it was typed. An empty field means the default.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Typed {
    count: String,
    uses: String,
    days: String,
    balance: String,
    referrer: String,
    campaign: String,
    note: String,
}

impl Typed {
    fn parse(&self) -> Result<InvitationTerms, AdminError> {
        let usual = InvitationTerms::default();
        let count = field("Codes", &self.count, u32::from_str)?.unwrap_or(usual.count);
        if count > MAX_SHOWN {
            let why = format!(
                "This page makes at most {MAX_SHOWN} codes at a time. For more, run `gangway invitations new`."
            );
            return Err(AdminError::Refused(why));
        }
        Ok(InvitationTerms {
            count,
            uses: field("Uses", &self.uses, u32::from_str)?.unwrap_or(usual.uses),
            days: field("Days", &self.days, u32::from_str)?.unwrap_or(usual.days),
            balance: field("Starting balance", &self.balance, settings::blurt)?,
            referrer: field("Referrer", &self.referrer, parse::account)?,
            campaign: field("Campaign", &self.campaign, str::parse)?,
            note: Some(self.note.clone()),
        })
    }
}

fn field<T, E: Display>(
    label: &str,
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, AdminError> {
    let value = Some(text.trim()).filter(|it| !it.is_empty()).map(parse).transpose();
    value.map_err(|why| AdminError::Refused(format!("{label}: {why}.")))
}

#[derive(Template)]
#[template(path = "console/invite.html")]
struct Offer<'a> {
    frame: &'a Frame,
    join: &'a JoinState,
    usual: InvitationTerms,
    typed: Typed,
    refusal: Option<String>,
}

fn form(join: &JoinState, frame: &Frame, typed: Typed, refusal: Option<String>) -> Screen {
    let content = Offer { frame, join, usual: InvitationTerms::default(), typed, refusal };
    frame.page("New invitations", &content).parent("Invitations", INVITATIONS)
}

pub(super) async fn offer(State(join): State<Arc<JoinState>>, frame: Frame) -> Screen {
    form(&join, &frame, Typed::default(), None)
}

#[derive(Template)]
#[template(path = "console/invited.html")]
struct Issued {
    issued: Vec<IssuedInvitation>,
}

fn picture(invitation: &IssuedInvitation) -> String {
    format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(invitation.qr_code()))
}

pub(super) async fn make(
    State(join): State<Arc<JoinState>>,
    frame: Frame,
    Form(typed): Form<Typed>,
) -> Result<Response, Error> {
    let admin = Admin::new(join.clone(), frame.viewer.id);
    match async { admin.invite(typed.parse()?).await }.await {
        Ok(issued) => {
            let page = frame.page("Your new invitations", &Issued { issued });
            Ok(page.parent("Invitations", INVITATIONS).into_response())
        }
        Err(AdminError::Database(error)) => Err(error.into()),
        Err(why) => {
            let page = form(&join, &frame, typed, Some(why.to_string()));
            Ok((StatusCode::UNPROCESSABLE_ENTITY, page).into_response())
        }
    }
}

pub(super) async fn revoke(
    State(join): State<Arc<JoinState>>,
    Path(id): Path<String>,
    frame: Frame,
) -> Result<Response, Error> {
    let outcome = Admin::new(join, frame.viewer.id).revoke_invitation(&id).await;
    report(&frame, INVITATIONS, outcome.map(|()| "The code no longer works."))
}
