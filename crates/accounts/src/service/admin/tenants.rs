//! Creates, edits, suspends and resumes tenants. The default tenant's ledger records each change.

use gangway_core::Tenant;
use gangway_core::ledger::Event;
use gangway_web::{Error, Origins};
use serde::{Deserialize, Serialize};

use super::Actor;
use crate::context::refusal::{self, conflict, invalid, retrying};
use crate::context::state::AccountsState;
use crate::model::tenant::{MAX_TENANTS, TenantRecord};
use crate::model::user::Name;
use crate::store::{ChangeSet, Record, Stored};

const MAX_SLUG_LENGTH: usize = 40;
const MAX_HOST_LENGTH: usize = 253;

#[derive(Default, Deserialize)]
pub(crate) struct NewTenant {
    pub(crate) slug: String,
    pub(crate) name: String,
    pub(crate) host: String,
}

/// What is left out stays as it is.
#[derive(Deserialize)]
pub(crate) struct Correction {
    pub(crate) name: Option<String>,
    pub(crate) host: Option<String>,
}

/// Reserves a host. Its key must be unused, so only one of two competing commits succeeds.
#[derive(Serialize, Deserialize)]
struct HostClaim {
    host: String,
    tenant: Tenant,
}

impl Record for HostClaim {
    const KIND: &'static str = "tenant_host";

    fn key(&self) -> String {
        self.host.clone()
    }
}

/// A slug has no dot, so it cannot clash with an app's own tenant, `app.<name>`.
fn parse_slug(typed: &str) -> Result<Tenant, Error> {
    let is_plain = typed.len() <= MAX_SLUG_LENGTH
        && typed.starts_with(|first: char| first.is_ascii_lowercase())
        && !typed.contains(['.', '_']);
    match typed.parse::<Tenant>().ok().filter(|_| is_plain) {
        Some(slug) if slug == Tenant::default() => {
            Err(invalid("slug", "The slug `default` is the deployment's own."))
        }
        Some(slug) => Ok(slug),
        None => Err(invalid(
            "slug",
            format!(
                "A slug is a small letter, then small letters, digits or hyphens: {MAX_SLUG_LENGTH} at most."
            ),
        )),
    }
}

/// Returns the host in the form that browsers send.
fn parse_host(typed: &str, origins: &Origins) -> Result<String, Error> {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let host = match url::Host::parse(typed.strip_suffix('.').unwrap_or(typed)) {
        Ok(url::Host::Domain(host))
            if host.len() <= MAX_HOST_LENGTH && host.split('.').all(is_label) =>
        {
            host
        }
        _ => return Err(invalid("host", "Enter a host name alone, such as shop.example.com.")),
    };
    if origins.is_own(&host) {
        return Err(invalid("host", format!("{host} is one of the deployment's own hosts.")));
    }
    if !origins.allows(&host) {
        return Err(invalid(
            "host",
            format!("ALLOWED_HOSTS does not cover {host}. Add it there first."),
        ));
    }
    Ok(host)
}

pub(crate) async fn create(
    state: &AccountsState,
    actor: Actor,
    new: &NewTenant,
) -> Result<TenantRecord, Error> {
    let tenant = TenantRecord {
        slug: parse_slug(new.slug.trim())?,
        name: refusal::parse("name", &new.name)?,
        host: parse_host(new.host.trim(), &state.hosts.origins)?,
        is_suspended: false,
        created_at: state.clock.now(),
    };
    let (records, TenantRecord { slug, host, .. }) = (state.directory(), &tenant);
    retrying(|| async {
        let tenants = state.hosts.list().await?;
        if tenants.iter().any(|it| it.slug == *slug) {
            return Err(conflict("taken", format!("There is a tenant `{slug}` already.")));
        }
        ensure_free(host, &tenants)?;
        if tenants.len() >= MAX_TENANTS as usize {
            return Err(conflict(
                "too_many_tenants",
                format!("There can be at most {MAX_TENANTS} tenants."),
            ));
        }
        let mut changes = ChangeSet::default();
        changes.put(&Stored::new(tenant.clone()));
        changes.put(&Stored::new(HostClaim { host: host.clone(), tenant: slug.clone() }));
        changes
            .events
            .push(actor.sign(Event::new("tenant.created", slug).with("host", host.clone())));
        Ok(records.commit(changes).await?)
    })
    .await?;
    state.hosts.reload().await.map(|()| tenant)
}

fn ensure_free(host: &str, tenants: &[TenantRecord]) -> Result<(), Error> {
    let Some(rival) = tenants.iter().find(|it| it.host == host) else { return Ok(()) };
    Err(conflict("taken", format!("{host} belongs to the tenant `{}`.", rival.slug)))
}

/// Its users keep their accounts. On a new host they must sign in again, and their passkeys stop
/// working, since a browser binds both to the host.
pub(crate) async fn correct(
    state: &AccountsState,
    actor: Actor,
    slug: &str,
    Correction { name, host }: &Correction,
) -> Result<TenantRecord, Error> {
    let name: Option<Name> = name.as_ref().map(|it| refusal::parse("name", it)).transpose()?;
    let host = host.as_ref().map(|it| parse_host(it.trim(), &state.hosts.origins)).transpose()?;
    let corrected = retrying(|| async {
        let (mut tenant, mut changes) = (state.hosts.get(slug).await?, ChangeSet::default());
        if let Some(host) = host.clone().filter(|host| *host != tenant.host) {
            ensure_free(&host, &state.hosts.list().await?)?;
            changes
                .put(&Stored::new(HostClaim { host: host.clone(), tenant: tenant.slug.clone() }));
            changes.remove::<HostClaim>(std::mem::replace(&mut tenant.host, host));
        }
        if let Some(name) = name.clone() {
            tenant.name = name;
        }
        changes.put(&tenant);
        let event = Event::new("tenant.corrected", slug).with("host", tenant.host.clone());
        changes.events.push(actor.sign(event));
        state.directory().commit(changes).await?;
        Ok(tenant.value)
    })
    .await?;
    state.hosts.reload().await.map(|()| corrected)
}

/// Does nothing if the tenant is already in that state.
pub(crate) async fn set_suspended(
    state: &AccountsState,
    actor: Actor,
    slug: &str,
    is_suspended: bool,
) -> Result<(), Error> {
    retrying(|| async {
        let (mut tenant, mut changes) = (state.hosts.get(slug).await?, ChangeSet::default());
        if std::mem::replace(&mut tenant.is_suspended, is_suspended) == is_suspended {
            return Ok(());
        }
        let kind = if is_suspended { "tenant.suspended" } else { "tenant.resumed" };
        changes.put(&tenant);
        changes.events.push(actor.sign(Event::new(kind, slug)));
        Ok(state.directory().commit(changes).await?)
    })
    .await?;
    state.hosts.reload().await
}
