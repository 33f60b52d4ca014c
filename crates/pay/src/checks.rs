//! What `doctor` and the boot manifest say.

use futures_util::future::join_all;
use gangway_core::config::Environment;
use gangway_web::{Check, Component, ComponentState};

use crate::gateway::{Gateway, Mode};
use crate::{Pay, Provider};

impl Pay {
    /// One line for each provider that is on. Each is asked whether it takes our key.
    pub async fn checks(&self, environment: Environment) -> Vec<Check> {
        let gateways = self.gateways.iter();
        join_all(gateways.map(|(&it, (gateway, _))| check(it, &**gateway, environment))).await
    }

    pub(crate) fn component(&self) -> Component {
        let modes = || self.gateways.iter().map(|(it, (gateway, _))| (*it, gateway.mode()));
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

async fn check(provider: Provider, gateway: &dyn Gateway, environment: Environment) -> Check {
    let (name, prefix) = (provider.name(), provider.as_str().to_uppercase());
    match (gateway.ping().await, gateway.mode(), environment) {
        (Err(fault), ..) => Check::fail(name, fault, format!("Check the {prefix}_ settings")),
        (Ok(()), Mode::Test, Environment::Prod) => {
            Check::warn(name, "test payments buy real goods", "Use the live account's keys")
        }
        (Ok(()), mode, _) => Check::pass(name, format!("it takes our key ({mode})")),
    }
}
