//! What `doctor` and the boot manifest say.

use futures_util::future::join_all;
use gangway_core::config::Environment;
use gangway_web::{Check, Component, ComponentState};

use crate::gateway::{Gateway, GatewayError, Mode};
use crate::{Pay, Provider};

impl Pay {
    /// Checks that each enabled provider accepts our key. For BTCPay it also checks the version and
    /// the key's permissions. The kernel's `doctor` shows these lines by itself.
    pub async fn checks(&self, environment: Environment) -> Vec<Check> {
        let connections = self.connections.iter();
        let checks = connections.map(|(&provider, it)| checks(provider, &*it.gateway, environment));
        join_all(checks).await.into_iter().flatten().collect()
    }

    pub(crate) fn component(&self) -> Component {
        let modes = || self.connections.iter().map(|(provider, it)| (*provider, it.gateway.mode()));
        let state = match modes().next() {
            None => ComponentState::Off,
            Some(_) if modes().all(|(_, mode)| mode == Mode::Local) => ComponentState::StandIn,
            Some(_) => ComponentState::Active,
        };
        let component = Component::new(format!("{}.pay", self.app), "Hosted checkout").state(state);
        let component = modes().fold(component, |it, (by, mode)| it.detail(by.as_str(), mode));
        component.detail("commission", if self.split.is_some() { "on" } else { "off" })
    }
}

async fn checks(provider: Provider, gateway: &dyn Gateway, environment: Environment) -> Vec<Check> {
    let (name, prefix) = (provider.name(), provider.as_str().to_uppercase());
    let remedy = format!("Check the {prefix}_ settings");
    let ping = gateway.ping().await;
    let mut checks = vec![match (&ping, gateway.mode(), environment) {
        (Err(fault), ..) => Check::fail(name, fault, &remedy),
        (Ok(()), Mode::Test, Environment::Prod) => {
            Check::warn(name, "test payments buy real goods", "Use the live account's keys")
        }
        (Ok(()), mode, _) => Check::pass(name, format!("it takes our key ({mode})")),
    }];
    checks.extend(gateway.misconfiguration().map(|why| Check::fail(name, why, &remedy)));
    if !matches!(ping, Err(GatewayError::Unanswered(_))) {
        checks.extend(gateway.checks().await);
    }
    checks
}
