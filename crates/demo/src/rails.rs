//! What the demo's six ways to pay are connected to: three devnets and three stand-ins.

use std::io;

use gangway_core::Clock;
use gangway_devnet::Devnet;
use gangway_graphene::Network;
use gangway_standins::StandIns;
use gangway_web::console::{Figure, Section, Summary};
use gangway_web::permission::VIEW_CONSOLE;

use crate::OPERATOR;

/// The prices put an account at 0.45 USD before surcharges. That is under the floor for cards, so
/// the card shows a raised starting balance.
const SETTINGS: [(&str, &str); 4] = [
    ("ACTIVATED_PAYMENT_RAILS", "BLURT,HIVE,STEEM,CARD,PAYPAL,LIGHTNING"),
    ("PRICE_BLURT", "0.0015"),
    ("PRICE_HIVE", "0.15"),
    ("PRICE_STEEM", "0.09"),
];

/// The stand-ins stop when this is dropped.
pub struct Rails {
    chains: Vec<(Devnet, String)>,
    providers: StandIns,
}

impl Rails {
    /// Starts the stand-ins. `chains` has each network's devnet, with the URL of its node.
    pub async fn start(chains: Vec<(Devnet, String)>) -> io::Result<Self> {
        Ok(Self { chains, providers: StandIns::start(Clock::system()).await? })
    }

    pub fn devnets(&self) -> Vec<Devnet> {
        self.chains.iter().map(|(devnet, _)| devnet.clone()).collect()
    }

    pub fn send_webhooks_to(&self, origin: &str) {
        self.providers.send_webhooks_to(origin);
    }

    pub(crate) fn settings(&self) -> Vec<(String, String)> {
        let fixed = SETTINGS.into_iter().map(|(name, value)| (name, value.to_owned()));
        let named = fixed.chain(self.providers.settings());
        let mut settings: Vec<_> = named.map(|(name, value)| (name.to_owned(), value)).collect();
        for (devnet, url) in &self.chains {
            let key = |name| format!("{}_{name}", devnet.network().coin().as_str());
            settings.push((key("RPC_NODES"), url.clone()));
            settings.push((key("CHAIN_ID"), devnet.chain_id().to_string()));
            // Blurt's collector is the provisioning account unless another is named.
            if devnet.network() != Network::Blurt {
                settings.push((key("PAYMENT_ACCOUNT"), OPERATOR.to_owned()));
            }
        }
        settings
    }
}

/// Tells the console's operator that none of it is real.
pub(crate) fn label() -> Section {
    Section::new("Demo").overview(VIEW_CONSOLE, async |_| {
        let chains = Figure::new("Blurt, Hive and Steem", "Devnets").note("Local, with play money");
        let providers = Figure::new("Stripe, PayPal and BTCPay", "Stand-ins").note("No real money");
        Ok(Summary::new().figure(chains).figure(providers))
    })
}
