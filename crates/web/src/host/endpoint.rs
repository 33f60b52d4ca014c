//! Serves one route, in this order: gate, stream or upload budget, body, token or signature,
//! handler, commit. The cheapest checks come first. Only an HTML form is read before its caller is
//! judged, so that a refusal can keep what was typed.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::header::CONTENT_LENGTH;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use futures_util::FutureExt;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout_at};

use super::call::{Call, in_time};
use super::form::{self, SentForm, WaitingDraft};
use super::gates::GateCheck;
use super::limits::{Budget, Exhausted, Permit};
use super::rate::Limiter;
use super::watch::end_with_access;
use super::{cors, multipart, response};
use crate::request::socket::StreamPermit;
use crate::request::transaction::Operation;
use crate::route::{Handle, UPLOAD_DEADLINE};
use crate::{Declaration, Error, Kind, Principal, RateLimit, Route, Transaction, Upload};

const TOO_MANY_STREAMS: &str = "too_many_streams";
/// The time for a form with files whose sender will be refused, and so has no place among uploads.
const REFUSED_UPLOAD_DEADLINE: Duration = Duration::from_mins(1);

/// A route, with its rate limiter and its budget.
pub(super) struct Endpoint {
    pub(super) declaration: Declaration,
    pub(super) limiter: Option<(RateLimit, Arc<Limiter>)>,
    /// Limits open streams or uploads, in total and for each client.
    budget: Option<Arc<Budget<IpAddr>>>,
    handler: Handle<()>,
}

impl Endpoint {
    pub(super) fn new(
        Route { declaration, endpoint, .. }: Route,
        limiter: Option<(RateLimit, Arc<Limiter>)>,
        budget: Option<Arc<Budget<IpAddr>>>,
    ) -> Self {
        let has_parameters = declaration.path.contains('{');
        let handler =
            if has_parameters { with_parameters(&declaration.path, endpoint) } else { endpoint };
        Self { declaration, limiter, budget, handler }
    }

    pub(super) async fn serve(
        &self,
        gate: &GateCheck<'_>,
        client: IpAddr,
        mut head: Parts,
        body: Body,
    ) -> Result<Response, Error> {
        let (route, server) = (&self.declaration, gate.server);
        if let Some(response) = route.dialect.as_ref().and_then(|dialect| dialect.intercept(&head))
        {
            return Ok(response);
        }
        if head.method == Method::OPTIONS && route.method != head.method && route.cors.is_some() {
            return Ok(cors::preflight(&route.method));
        }
        let mut deadline = Instant::now() + route.deadline;
        let is_multipart = multipart::is_multipart(route, &head);
        let is_form = is_multipart || form::is_form(route, &head);
        if is_form {
            in_time(deadline, Box::pin(gate.identify(&mut head))).await?;
        } else if let Some(refusal) = in_time(deadline, gate.check_head(&mut head)).await? {
            return Ok(refusal);
        }
        gate.cookies.settle();

        // Only those whom the gate lets in may fill our memory, or take the places of uploads.
        let mut keeps_files = false;
        if is_multipart && route.file_limit.is_some() {
            keeps_files = in_time(deadline, Box::pin(gate.authorize(&head))).await.is_ok();
            let time = if keeps_files { UPLOAD_DEADLINE } else { REFUSED_UPLOAD_DEADLINE };
            deadline = deadline.max(Instant::now() + time);
        }
        let needs_permit = keeps_files || route.file_limit.is_none();
        let mut permit = if needs_permit { self.take_permit(client)? } else { None };
        let of_stream = permit.take_if(|_| matches!(route.kind, Kind::Stream { .. }));
        let slot = of_stream.map(|permit| self.open_stream(gate, &head, permit)).transpose()?;
        if let Some(slot) = &slot {
            head.extensions.insert(slot.clone());
        }
        let body = match is_multipart {
            true => {
                let read = Box::pin(multipart::read(route, &mut head, body, keeps_files));
                timeout_at(deadline, read).await.map_err(sent_too_slowly)??
            }
            false => self.receive(&mut head, body, deadline).await?,
        };
        // These futures are boxed, so that the usual request's stays small.
        let verdict = match is_form {
            true => in_time(deadline, Box::pin(gate.check_form(&head, &body))).await,
            false => in_time(deadline, gate.check_body(&head, &body)).await,
        };
        let forms = server.forms.get();
        let form = forms
            .filter(|_| is_form)
            .and_then(|it| SentForm::read(it, gate.host, &mut head, &body));
        let response = match form {
            Some(form) => {
                let call = self.prepare(gate, client, head, body, deadline).await?;
                Box::pin(form.serve(verdict, call)).await?
            }
            None => {
                verdict?;
                let draft = forms.and_then(|forms| WaitingDraft::of(&forms.db, &head));
                let response =
                    self.prepare(gate, client, head, body, deadline).await?.run().await?;
                match draft {
                    Some(draft) => in_time(deadline, Box::pin(draft.restore(response))).await?,
                    None => response,
                }
            }
        };
        Ok(match slot {
            Some(slot) => response::hold_stream(response, slot),
            None => response,
        })
    }

    fn take_permit(&self, client: IpAddr) -> Result<Option<Permit<IpAddr>>, Error> {
        let route = &self.declaration;
        let taken = self.budget.as_ref().map(|budget| budget.take(&client)).transpose();
        taken.map_err(|spent| match (spent, route.kind) {
            (Exhausted::Budget, Kind::Stream { .. }) => Error::busy(TOO_MANY_STREAMS),
            (Exhausted::Budget, _) => Error::busy("too_many_uploads"),
            (Exhausted::PerHolder, _) => self.too_many_at_once(),
        })
    }

    fn open_stream(
        &self,
        GateCheck { server, host, .. }: &GateCheck<'_>,
        head: &Parts,
        of_route: Permit<IpAddr>,
    ) -> Result<Arc<StreamPermit>, Error> {
        let of_all = server.all_streams.take(&()).map_err(|_| Error::busy(TOO_MANY_STREAMS))?;
        let stop = server.stop.child_token();
        let reader = head.extensions.get::<Option<Principal>>().cloned().flatten();
        if let Some((reader, authenticator)) = reader.zip(server.authenticator.clone()) {
            tokio::spawn(end_with_access(stop.clone(), authenticator, reader, host.name().into()));
        }
        let _held = Box::new((of_route, of_all, server.streams.token(), stop.clone().drop_guard()));
        Ok(Arc::new(StreamPermit { stop, max_message_bytes: self.declaration.body_limit, _held }))
    }

    async fn receive(&self, head: &mut Parts, body: Body, by: Instant) -> Result<Bytes, Error> {
        let route = &self.declaration;
        if body.is_end_stream() && !route.is_upload {
            return Ok(Bytes::new());
        }
        let upload = Upload::new(body, route.body_limit)?;
        if route.is_upload {
            head.extensions.insert(upload.wait());
            return Ok(Bytes::new());
        }
        timeout_at(by, upload.whole()).await.map_err(sent_too_slowly)?
    }

    /// Waits for the client's turn, if the route is costly.
    async fn prepare(
        &self,
        gate: &GateCheck<'_>,
        client: IpAddr,
        head: Parts,
        body: Bytes,
        deadline: Instant,
    ) -> Result<Call, Error> {
        let (route, server, mut turn) = (&self.declaration, gate.server, None);
        if route.rate_limit.is_some_and(|class| class.is_costly) {
            let waited =
                timeout_at(deadline - route.deadline / 2, server.costly.wait(client)).await;
            turn = Some(waited.ok().flatten().ok_or_else(|| self.too_many_at_once())?);
        }
        let mut transaction = None;
        if let Some(db) = &route.database {
            let operation = Operation::of(&head, gate.host, &body)?;
            let db = db.or_tenant(&gate.host.tenant()?.id);
            transaction = Some(Transaction::new(db, server.clock.clone(), operation));
        }
        let request = Request::from_parts(head, body.into());
        let (handler, cookies) = (self.handler.clone(), gate.cookies.clone());
        Ok(Call { handler, request, transaction, cookies, deadline, turn })
    }

    fn too_many_at_once(&self) -> Error {
        let code = self.declaration.rate_limit.unwrap_or(RateLimit::API).code;
        Error::new(StatusCode::TOO_MANY_REQUESTS, code).retry_after(Error::BRIEFLY)
    }
}

fn sent_too_slowly(_: Elapsed) -> Error {
    Error::new(StatusCode::REQUEST_TIMEOUT, "request_timeout")
}

/// Only axum's own router can fill in its `Path` extractor, so such a route gets one to itself.
fn with_parameters(path: &str, handler: Handle<()>) -> Handle<()> {
    let handler = axum::routing::any(move |request| handler(request, ()));
    let router = axum::Router::new().without_v07_checks().route(path, handler);
    let router = TowerToHyperService::new(router);
    Arc::new(move |mut request: Request, ()| {
        // The pipeline may still change the body, so axum must not drop it or set its length.
        if request.method() == Method::HEAD {
            *request.method_mut() = Method::GET;
        }
        let response = router.call(request).map(|Ok(mut response)| {
            response.headers_mut().remove(CONTENT_LENGTH);
            response
        });
        response.boxed()
    })
}
