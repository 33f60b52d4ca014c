//! The pages that take a newcomer from a name to an account.
//!
//! A request for a page changes no order. It only decides which page fits the order that the
//! browser holds; the script, from `browser/`, does the rest through the API.

pub(crate) mod wallet_nodes;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use askama::Template;
use gangway_core::brand::Brand;
use gangway_core::config::Config;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::{HeaderMap, request};
use gangway_web::axum::response::Redirect;
use gangway_web::{
    Asset, Cache, ClientAddress, Error, Fatal, Gate, IntoResponse, Page, Parts, Query, Response,
    Route, State, StaticPage, asset,
};
use serde::Deserialize;

use self::wallet_nodes::WalletNodes;
use super::visitor::{Arrival, HeldOrders, WebState};
use crate::domain::{
    Attribution, Quote, Rail, Reference, RefundOffer, StatementLine, Status, View,
};
use crate::service::orders::PAYMENT_PAGE;
use crate::settings::SUPPORT_CONTACT;

static SCRIPT: Asset = asset!("assets/funnel.js");
static STYLESHEET: Asset = asset!("assets/funnel.css");
static ICON: Asset = asset!("templates/funnel/icon.svg");

const START: &str = "/";
const RESUME: &str = "/resume";
const PROGRESS: &str = "/account-creation";
const RENAME: &str = "/rename";

pub(crate) struct FunnelSettings {
    support_contact: Option<String>,
    wallet_nodes: WalletNodes,
}

impl FunnelSettings {
    pub(crate) fn read(config: &mut Config) -> Self {
        Self {
            support_contact: SUPPORT_CONTACT.read(config),
            wallet_nodes: WalletNodes::read(config),
        }
    }
}

struct Funnel {
    web: WebState,
    frame: FunnelFrame,
    resume: StaticPage,
    terms: StaticPage,
    /// Scripts for the payment page alone: the pages that handle keys run no one else's code.
    extensions: Vec<String>,
    wallet_nodes: WalletNodes,
}

impl Funnel {
    /// For each chain that is on, the nodes that a wallet extension may be given.
    fn wallet_nodes(&self) -> BTreeMap<Rail, Vec<String>> {
        let chains = self.web.join.chains.iter().map(|(&network, chain)| {
            let nodes = chain.pool.nodes();
            let pool = nodes.iter().map(|node| (node.url.as_str(), node.trouble.is_none()));
            (chain.rail(), self.wallet_nodes.offer(network, pool))
        });
        chains.collect()
    }
}

pub(crate) fn mount(
    parts: Parts,
    web: WebState,
    settings: FunnelSettings,
    brand: &Brand,
    scripts: Vec<String>,
) -> Result<Parts, Fatal> {
    let orders = &web.join.settings;
    let (provisioner, rails) = (orders.provisioner.to_string(), orders.rails.clone());
    let of_brand = brand.contact().and_then(|it| it.email.clone().or(it.phone.clone()));
    let support = Support::new(settings.support_contact.or(of_brand).as_deref());
    let brand = brand.file.is_some().then(|| brand.clone());
    let frame = FunnelFrame { origin: orders.origin.clone(), provisioner, rails, support, brand };
    let text = |key| frame.text(key).map_err(Fatal::startup);
    let routes = [
        Route::get(START, Gate::Open, start)
            .page()
            .public(text("intro.title")?, text("site.description")?),
        Route::get(RESUME, Gate::Open, resume).page().cache(Cache::Revalidate),
        Route::get(PAYMENT_PAGE, Gate::Open, payment).page(),
        Route::get(PROGRESS, Gate::Open, progress).page(),
        Route::get(RENAME, Gate::Open, rename).page(),
        Route::get("/refund", Gate::Open, refund).page(),
        Route::get("/terms", Gate::Open, terms)
            .page()
            .cache(Cache::Revalidate)
            .public(text("terms.title")?, text("terms.service.title")?),
        Route::not_found_page(StaticPage::new(&NotFoundPage { frame: &frame })?),
        Route::asset(&SCRIPT),
        Route::asset(&STYLESHEET),
        Route::asset(&ICON),
    ];
    let resume = StaticPage::new(&ResumePage { frame: &frame })?;
    let terms = StaticPage::new(&TermsPage { frame: &frame })?;
    let wallet_nodes = settings.wallet_nodes;
    let funnel = Funnel { web, frame, resume, terms, extensions: scripts, wallet_nodes };
    Ok(parts.routes(Arc::new(funnel), routes.map(Route::closed)))
}

/// The visitor who requests a page. Any page can be the target of a referral link, so extracting
/// this also stores the referral.
struct Visitor {
    order: Option<View>,
    /// The order that the address names.
    wanted: Option<Reference>,
    referral: Option<Attribution>,
}

impl FromRequestParts<Arc<Funnel>> for Visitor {
    type Rejection = Error;

    async fn from_request_parts(
        request: &mut request::Parts,
        funnel: &Arc<Funnel>,
    ) -> Result<Self, Error> {
        let held = HeldOrders::from_request_parts(request, funnel).await?;
        let address = ClientAddress::from_request_parts(request, funnel).await?;
        // If the link is malformed, the referral is lost but the page is still shown.
        let arrival = Query::<Arrival>::from_request_parts(request, funnel).await;
        let arrival = arrival.map(|Query(arrival)| arrival).unwrap_or_default();
        Ok(Self {
            referral: funnel.web.note_arrival(&held.cookies, address, arrival).await?,
            order: funnel.web.current_order(&held).await?,
            wanted: held.wanted(),
        })
    }
}

impl Visitor {
    /// The visitor's order. If the address names one that this browser does not hold, the redirect
    /// asks for its backup.
    fn order(self) -> Result<View, Redirect> {
        self.order.ok_or_else(|| self.wanted.map_or(Redirect::to(START), |it| redirect(RESUME, it)))
    }

    /// The visitor's order if `page` is the right page for it, or else a redirect to the right
    /// page.
    fn order_for(self, page: &str) -> Result<View, Redirect> {
        let order = self.order()?;
        if home_of(&order) == page { Ok(order) } else { Err(go_home(&order)) }
    }
}

fn home_of(order: &View) -> &'static str {
    if order.provisioning.is_some() { PROGRESS } else { PAYMENT_PAGE }
}

fn go_home(order: &View) -> Redirect {
    redirect(home_of(order), order.reference)
}

fn redirect(page: &str, order: Reference) -> Redirect {
    Redirect::to(&format!("{page}?order={order}"))
}

async fn start(State(funnel): State<Arc<Funnel>>, visitor: Visitor) -> Response {
    let Visitor { mut order, referral, .. } = visitor;
    let ended = order.take_if(|order| order.status == Status::Expired);
    let price = funnel.web.join.last_quote();
    Page(StartPage { frame: &funnel.frame, price, order, ended, referral }).into_response()
}

async fn resume(State(funnel): State<Arc<Funnel>>, _: Visitor, request: HeaderMap) -> Response {
    funnel.resume.serve(&request)
}

async fn payment(
    State(funnel): State<Arc<Funnel>>,
    visitor: Visitor,
) -> Result<Response, Redirect> {
    let order = visitor.order_for(PAYMENT_PAGE)?;
    let (extensions, wallet_nodes) = (&funnel.extensions, funnel.wallet_nodes());
    Ok(Page(PaymentPage { frame: &funnel.frame, order, extensions, wallet_nodes }).into_response())
}

async fn progress(
    State(funnel): State<Arc<Funnel>>,
    visitor: Visitor,
) -> Result<Response, Redirect> {
    let order = visitor.order_for(PROGRESS)?;
    Ok(Page(ProgressPage { frame: &funnel.frame, order }).into_response())
}

async fn rename(State(funnel): State<Arc<Funnel>>, visitor: Visitor) -> Result<Response, Redirect> {
    let order = visitor.order()?;
    if !order.can_rename {
        return Err(go_home(&order));
    }
    Ok(Page(RenamePage { frame: &funnel.frame, order }).into_response())
}

#[derive(Deserialize)]
struct RefundQuery {
    #[serde(default)]
    payment: String,
}

async fn refund(
    State(funnel): State<Arc<Funnel>>,
    visitor: Visitor,
    Query(query): Query<RefundQuery>,
) -> Result<Response, Redirect> {
    let order = &visitor.order()?;
    let (payment, offer) = order.refund_offer(&query.payment).ok_or_else(|| go_home(order))?;
    Ok(Page(RefundPage { frame: &funnel.frame, order, payment, offer }).into_response())
}

async fn terms(State(funnel): State<Arc<Funnel>>, _: Visitor, request: HeaderMap) -> Response {
    funnel.terms.serve(&request)
}

/// The stages of the progress page: the name that its script knows each by, and its label.
const STAGES: [(&str, &str); 4] = [
    ("payment", "stage.payment"),
    ("account_create", "stage.account_create"),
    ("transfer", "stage.transfer"),
    ("referral", "stage.referral"),
];

/// What is the same on every page of one deployment.
struct FunnelFrame {
    /// The only origin whose requests the API takes.
    origin: String,
    provisioner: String,
    rails: Vec<Rail>,
    support: Support,
    /// The operator's brand, which replaces Join's own name and icon.
    brand: Option<Brand>,
}

impl FunnelFrame {
    fn name(&self) -> Result<String, MissingMessage> {
        self.brand.as_ref().map_or_else(|| self.text("site.name"), |brand| Ok(brand.name.clone()))
    }

    fn description(&self) -> Result<String, MissingMessage> {
        let tagline = self.brand.as_ref().and_then(|brand| brand.tagline.clone());
        tagline.map_or_else(|| self.text("site.description"), Ok)
    }

    fn logo(&self) -> &str {
        self.brand.as_ref().and_then(|brand| brand.logo.as_deref()).unwrap_or(ICON.url())
    }

    /// The rails besides BLURT as they read in a sentence: "HIVE, a card or PayPal".
    fn other_rails(&self) -> Result<Option<String>, MissingMessage> {
        let name = |rail| message(&format!("rails.{rail}")).or(message(&format!("rail.{rail}")));
        let others = self.rails.iter().filter(|&&rail| rail != Rail::BLURT);
        Ok(match others.map(name).collect::<Result<Vec<_>, _>>()?.as_slice() {
            [] => None,
            [only] => Some((*only).to_owned()),
            [others @ .., last] => Some(
                message("rails.last")?
                    .replace("{others}", &others.join(", "))
                    .replace("{last}", last),
            ),
        })
    }

    fn has_provider(&self) -> bool {
        self.rails.iter().any(|rail| rail.provider().is_some())
    }

    fn text(&self, key: &str) -> Result<String, MissingMessage> {
        Ok(message(key)?.replace("{provisioner}", &self.provisioner))
    }
}

#[derive(Template)]
#[template(path = "funnel/start.html")]
struct StartPage<'a> {
    frame: &'a FunnelFrame,
    price: Option<Quote>,
    /// The order that this browser has come back with.
    order: Option<View>,
    /// The same, if it has ended with no payment in sight.
    ended: Option<View>,
    referral: Option<Attribution>,
}

#[derive(Template)]
#[template(path = "funnel/resume.html")]
struct ResumePage<'a> {
    frame: &'a FunnelFrame,
}

#[derive(Template)]
#[template(path = "funnel/payment.html")]
struct PaymentPage<'a> {
    frame: &'a FunnelFrame,
    order: View,
    extensions: &'a [String],
    wallet_nodes: BTreeMap<Rail, Vec<String>>,
}

#[derive(Template)]
#[template(path = "funnel/progress.html")]
struct ProgressPage<'a> {
    frame: &'a FunnelFrame,
    order: View,
}

#[derive(Template)]
#[template(path = "funnel/rename.html")]
struct RenamePage<'a> {
    frame: &'a FunnelFrame,
    order: View,
}

#[derive(Template)]
#[template(path = "funnel/refund.html")]
struct RefundPage<'a> {
    frame: &'a FunnelFrame,
    order: &'a View,
    payment: &'a StatementLine,
    offer: &'a RefundOffer,
}

#[derive(Template)]
#[template(path = "funnel/not_found.html")]
struct NotFoundPage<'a> {
    frame: &'a FunnelFrame,
}

#[derive(Template)]
#[template(path = "funnel/terms.html")]
struct TermsPage<'a> {
    frame: &'a FunnelFrame,
}

/// Every text of these pages, from one file that the browser's bundle imports too.
static MESSAGES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../templates/funnel/messages.json"))
        .expect("the catalogue is a JSON object of strings")
});

#[derive(Debug, thiserror::Error)]
#[error("the catalogue has no message `{0}`")]
struct MissingMessage(String);

/// A message as plain text, with its `{placeholders}` unfilled.
fn message(key: &str) -> Result<&'static str, MissingMessage> {
    MESSAGES.get(key).map(String::as_str).ok_or_else(|| MissingMessage(key.to_owned()))
}

#[derive(Debug, PartialEq, Eq)]
enum Support {
    Link { label: String, href: String },
    Text(String),
    Unnamed,
}

impl Support {
    /// Links a web or mail address. Anything else, such as a chat handle, stays text.
    fn new(contact: Option<&str>) -> Self {
        let Some(contact) = contact else { return Self::Unnamed };
        let link = |label: &str, href| Self::Link { label: label.to_owned(), href };
        let mailbox = contact.strip_prefix("mailto:").unwrap_or(contact);
        if contact.contains(char::is_whitespace) {
            Self::Text(contact.to_owned())
        } else if let Some(address) = contact.strip_prefix("https://") {
            link(address, contact.to_owned())
        } else if is_mailbox(mailbox) {
            link(mailbox, format!("mailto:{mailbox}"))
        } else {
            Self::Text(contact.to_owned())
        }
    }
}

fn is_mailbox(text: &str) -> bool {
    text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_and_mail_addresses_become_links() {
        let href = |contact| match Support::new(Some(contact)) {
            Support::Link { href, .. } => Some(href),
            _ => None,
        };
        assert_eq!(href("https://example.org/help").unwrap(), "https://example.org/help");
        assert_eq!(href("help@example.org").unwrap(), "mailto:help@example.org");
        assert_eq!(href("mailto:help@example.org").unwrap(), "mailto:help@example.org");
        assert_eq!(href("@join.blurt"), None);
        assert_eq!(href("write to help@example.org"), None);
        assert_eq!(href("javascript:alert(1)"), None);
    }
}
