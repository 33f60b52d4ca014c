//! The pages that take a newcomer from a name to an account.
//!
//! A request for a page changes no order. It only decides which page fits the order that the
//! browser holds; the script, from `browser/`, does the rest through the API.

pub(crate) mod languages;
pub(crate) mod links;
mod support;
pub(crate) mod wallet_nodes;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use askama::Template;
use gangway_core::brand::Brand;
use gangway_core::config::Config;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::{HeaderMap, HeaderValue, header, request};
use gangway_web::axum::response::Redirect;
use gangway_web::languages::{Catalogue, Language, MissingMessage, Tag, choose};
use gangway_web::{
    Asset, Cache, ClientAddress, Error, Fatal, Gate, IntoResponse, Page, Parts, Query, Response,
    Route, State, StaticPage, StatusCode, asset,
};
use parking_lot::Mutex;
use serde::Deserialize;

use self::links::Links;
use self::support::Support;
use self::wallet_nodes::WalletNodes;
use super::visitor::{Arrival, HeldOrders, WebState};
use crate::domain::invitation::INVITATION_PAGE;
use crate::domain::{
    Attribution, OrderKind, Quote, Rail, Reference, RefundOffer, StatementLine, Status, View,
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
const DELEGATION: &str = "/delegation";
pub(crate) const GIFT_PAGE: &str = "/gift";
const GIFT_LINK: &str = "/gift/link";
const TERMS: &str = "/terms";

/// The groups of messages that the first page's script never shows. Leaving them out keeps that
/// page under 50 KB.
const LATER_MESSAGES: [&str; 10] = [
    "chooser",
    "delegation",
    "next",
    "pay",
    "progress",
    "receipt",
    "refund",
    "stage",
    "terms",
    "wallet",
];

const LANGUAGE_COOKIE: &str = "join-language";

pub(crate) struct FunnelSettings {
    support_contact: Option<String>,
    wallet_nodes: WalletNodes,
    languages: Vec<Language>,
    links: Links,
}

impl FunnelSettings {
    pub(crate) fn read(config: &mut Config) -> Self {
        Self {
            support_contact: SUPPORT_CONTACT.read(config),
            wallet_nodes: WalletNodes::read(config),
            languages: languages::SOURCES.read(config),
            links: Links::read(config),
        }
    }
}

struct Funnel {
    web: WebState,
    /// The languages on offer. The first is for a visitor who asks for none of them.
    languages: Vec<Tag>,
    /// The frame for each of those.
    frames: Vec<Arc<FunnelFrame>>,
    links: Links,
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
    let switch: Vec<_> =
        settings.languages.iter().map(|it| (it.tag.clone(), it.name.clone())).collect();
    let (mut frames, mut message_scripts) = (Vec::new(), Vec::new());
    for Language { tag, name, mut catalogue } in settings.languages {
        catalogue.fill("{provisioner}", &provisioner);
        let script = message_script("messages", &tag, &catalogue);
        let first_script = message_script("first", &tag, &catalogue.without(&LATER_MESSAGES));
        frames.push(Arc::new(FunnelFrame {
            origin: orders.origin.clone(),
            rails: rails.clone(),
            is_delegate: orders.posting_key.is_some(),
            support: support.clone(),
            brand: brand.clone(),
            language: tag,
            language_name: name,
            switch: switch.clone(),
            catalogue,
            message_script: script.declaration().path.clone(),
            first_message_script: first_script.declaration().path.clone(),
            static_pages: Mutex::default(),
        }));
        message_scripts.extend([script, first_script]);
    }
    let text = |key| frames[0].text(key).map_err(Fatal::startup);
    let routes = [
        Route::get(START, Gate::Open, start)
            .page()
            .public(text("intro.title")?, text("site.description")?),
        Route::get(RESUME, Gate::Open, resume).page().cache(Cache::Revalidate),
        Route::get(PAYMENT_PAGE, Gate::Open, payment).page(),
        Route::get(PROGRESS, Gate::Open, progress).page(),
        Route::get(RENAME, Gate::Open, rename).page(),
        Route::get(INVITATION_PAGE, Gate::Open, invite).page().cache(Cache::Revalidate),
        Route::get(GIFT_PAGE, Gate::Open, gift).page(),
        Route::get(GIFT_LINK, Gate::Open, gift_link).page(),
        Route::get("/refund", Gate::Open, refund).page(),
        Route::get(DELEGATION, Gate::Open, delegation).page().cache(Cache::Revalidate),
        Route::get(TERMS, Gate::Open, terms)
            .page()
            .cache(Cache::Revalidate)
            .public(text("terms.title")?, text("terms.service.title")?),
        Route::get("/404", Gate::Open, not_found).page().for_unknown_paths(),
        Route::asset(&SCRIPT),
        Route::asset(&STYLESHEET),
        Route::asset(&ICON),
    ];
    let FunnelSettings { wallet_nodes, links, .. } = settings;
    let languages = switch.into_iter().map(|(tag, _)| tag).collect();
    let funnel = Funnel { web, languages, frames, links, extensions: scripts, wallet_nodes };
    Ok(parts.routes(Arc::new(funnel), routes.into_iter().chain(message_scripts).map(Route::closed)))
}

/// The script that hands a language's messages to `browser/src/messages.ts`. A page loads only its
/// own language, so more languages do not make it larger.
fn message_script(name: &str, tag: &Tag, catalogue: &Catalogue) -> Route<Arc<Funnel>> {
    let language = serde_json::json!({ "tag": tag.as_str(), "messages": catalogue });
    let script = format!("globalThis.funnelLanguage={language}");
    Route::generated_asset(&format!("{name}.{}", tag.as_str()), "js", script)
}

/// The frame in the visitor's language.
struct Frame(Arc<FunnelFrame>);

impl FromRequestParts<Arc<Funnel>> for Frame {
    type Rejection = Error;

    async fn from_request_parts(
        request: &mut request::Parts,
        funnel: &Arc<Funnel>,
    ) -> Result<Self, Error> {
        let place = choose(request, &funnel.languages, LANGUAGE_COOKIE, &funnel.web.join.clock)?;
        Ok(Self(funnel.frames[place].clone()))
    }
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
    match (&order.gift, &order.provisioning) {
        (Some(_), _) => GIFT_LINK,
        (_, Some(_)) => PROGRESS,
        (None, None) => PAYMENT_PAGE,
    }
}

fn go_home(order: &View) -> Redirect {
    redirect(home_of(order), order.reference)
}

fn redirect(page: &str, order: Reference) -> Redirect {
    Redirect::to(&format!("{page}?order={order}"))
}

async fn start(
    State(funnel): State<Arc<Funnel>>,
    Frame(frame): Frame,
    visitor: Visitor,
) -> Response {
    if frame.rails.is_empty() {
        return Redirect::to(INVITATION_PAGE).into_response();
    }
    let Visitor { mut order, referral, .. } = visitor;
    let gift = order.take_if(|order| order.kind == OrderKind::Gift);
    let ended = order.take_if(|order| order.status == Status::Expired);
    let price = funnel.web.join.last_quote();
    Page(StartPage { frame: &frame, price, order, ended, gift, referral }).into_response()
}

async fn invite(Frame(frame): Frame, request: HeaderMap) -> Result<Response, Error> {
    frame.serve_static(INVITATION_PAGE, &InvitePage { frame: &frame }, &request)
}

async fn gift(
    State(funnel): State<Arc<Funnel>>,
    Frame(frame): Frame,
    visitor: Visitor,
) -> Response {
    if frame.rails.is_empty() {
        return Redirect::to(INVITATION_PAGE).into_response();
    }
    let gift = visitor.order.filter(|order| order.kind == OrderKind::Gift);
    Page(GiftPage { frame: &frame, price: funnel.web.join.last_quote(), gift }).into_response()
}

async fn gift_link(Frame(frame): Frame, visitor: Visitor) -> Result<Response, Redirect> {
    Ok(Page(GiftLinkPage { frame: &frame, order: visitor.order_for(GIFT_LINK)? }).into_response())
}

async fn resume(Frame(frame): Frame, _: Visitor, request: HeaderMap) -> Result<Response, Error> {
    frame.serve_static(RESUME, &ResumePage { frame: &frame }, &request)
}

async fn payment(
    State(funnel): State<Arc<Funnel>>,
    Frame(frame): Frame,
    visitor: Visitor,
) -> Result<Response, Redirect> {
    let order = visitor.order_for(PAYMENT_PAGE)?;
    let (extensions, wallet_nodes) = (&funnel.extensions, funnel.wallet_nodes());
    Ok(Page(PaymentPage { frame: &frame, order, extensions, wallet_nodes }).into_response())
}

async fn progress(
    State(funnel): State<Arc<Funnel>>,
    Frame(frame): Frame,
    visitor: Visitor,
) -> Result<Response, Redirect> {
    let order = visitor.order_for(PROGRESS)?;
    Ok(Page(ProgressPage { frame: &frame, order, links: &funnel.links }).into_response())
}

async fn rename(Frame(frame): Frame, visitor: Visitor) -> Result<Response, Redirect> {
    let order = visitor.order()?;
    if !order.can_rename {
        return Err(go_home(&order));
    }
    Ok(Page(RenamePage { frame: &frame, order }).into_response())
}

#[derive(Deserialize)]
struct RefundQuery {
    #[serde(default)]
    payment: String,
}

async fn refund(
    Frame(frame): Frame,
    visitor: Visitor,
    Query(query): Query<RefundQuery>,
) -> Result<Response, Redirect> {
    let order = &visitor.order()?;
    let (payment, offer) = order.refund_offer(&query.payment).ok_or_else(|| go_home(order))?;
    Ok(Page(RefundPage { frame: &frame, order, payment, offer }).into_response())
}

async fn delegation(Frame(frame): Frame, request: HeaderMap) -> Result<Response, Error> {
    frame.serve_static(DELEGATION, &DelegationPage { frame: &frame }, &request)
}

async fn terms(Frame(frame): Frame, _: Visitor, request: HeaderMap) -> Result<Response, Error> {
    frame.serve_static(TERMS, &TermsPage { frame: &frame }, &request)
}

async fn not_found(Frame(frame): Frame) -> Response {
    (StatusCode::NOT_FOUND, Page(NotFoundPage { frame: &frame })).into_response()
}

const STEPS: &[&str] = &["steps.name", "steps.keys", "steps.payment", "steps.account"];
const INVITED_STEPS: &[&str] = &["steps.name", "steps.keys", "steps.account"];

/// The stages of the progress page: the name that its script knows each by, and its label.
const STAGES: [(&str, &str); 4] = [
    ("payment", "stage.payment"),
    ("account_create", "stage.account_create"),
    ("transfer", "stage.transfer"),
    ("referral", "stage.referral"),
];

/// What is the same on every page of one deployment, in one language.
struct FunnelFrame {
    /// The only origin whose requests the API takes.
    origin: String,
    rails: Vec<Rail>,
    /// Whether a new account gets us as its posting delegate, and a referral.
    is_delegate: bool,
    support: Support,
    /// The operator's brand, which replaces Join's own name and icon.
    brand: Option<Brand>,
    language: Tag,
    language_name: String,
    /// Each language on offer, with its own name for itself.
    switch: Vec<(Tag, String)>,
    catalogue: Catalogue,
    /// The URL of the script with this language's messages.
    message_script: String,
    /// The same without the [`LATER_MESSAGES`], for the pages on which a newcomer arrives.
    first_message_script: String,
    /// By their paths. Each is made when it is first requested, so languages do not slow the start.
    static_pages: Mutex<HashMap<&'static str, StaticPage>>,
}

impl FunnelFrame {
    /// Serves a page that is the same for everyone who reads this language.
    fn serve_static(
        &self,
        path: &'static str,
        template: &impl Template,
        request: &HeaderMap,
    ) -> Result<Response, Error> {
        let page = match self.static_pages.lock().entry(path) {
            Entry::Occupied(made) => made.get().clone(),
            Entry::Vacant(place) => {
                place.insert(StaticPage::new(template).map_err(Error::internal)?).clone()
            }
        };
        let mut response = page.serve(request);
        let vary = HeaderValue::from_static("Accept-Language, Cookie");
        response.headers_mut().append(header::VARY, vary);
        Ok(response)
    }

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
        let message = |key: &str| self.catalogue.text(key);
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
        self.catalogue.text(key).map(str::to_owned)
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
    /// The same, if it is a gift.
    gift: Option<View>,
    referral: Option<Attribution>,
}

#[derive(Template)]
#[template(path = "funnel/invite.html")]
struct InvitePage<'a> {
    frame: &'a FunnelFrame,
}

#[derive(Template)]
#[template(path = "funnel/gift.html")]
struct GiftPage<'a> {
    frame: &'a FunnelFrame,
    price: Option<Quote>,
    /// The last gift that this browser ordered.
    gift: Option<View>,
}

#[derive(Template)]
#[template(path = "funnel/gift_link.html")]
struct GiftLinkPage<'a> {
    frame: &'a FunnelFrame,
    order: View,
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
    links: &'a Links,
}

#[derive(Template)]
#[template(path = "funnel/delegation.html")]
struct DelegationPage<'a> {
    frame: &'a FunnelFrame,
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
