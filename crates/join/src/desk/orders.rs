//! Opening an order, leaving it, and coming back to it.

use gangway_graphene::{AccountName, PublicKey};
use jiff::Timestamp;

use super::lookups::PATIENCE;
use super::{Desk, DeskError, dossiers_for, opened_by};
use crate::context::Change;
use crate::dossier::Dossier;
use crate::order::{Order, OrderState, PAYMENT_WINDOW, READ_GRACE};
use crate::{Attribution, Hold, Keys, Reference, Token, View, store, till};

/// An order, with the token that opens it from now on.
#[derive(Debug)]
#[non_exhaustive]
pub struct Admission {
    pub view: View,
    pub token: Token,
    pub readable_until: Timestamp,
}

impl Desk {
    /// Opens an order, or resumes the one that has this name and these keys. `held` is the token
    /// that the browser has already, if any.
    pub async fn open_order(
        &self,
        username: &AccountName,
        keys: Keys,
        referral: Option<Attribution>,
        held: Option<&Token>,
    ) -> Result<Admission, DeskError> {
        let is_taken = self.lookups.exists(username, self.client, PATIENCE).await?;
        let attribution = self.attribute(referral).await?;

        let mut change = self.context.change(None).await?;
        let now = change.now;
        let own = match held {
            Some(token) => store::orders::by_token(&mut change.tx, token).await?,
            None => None,
        };
        for dossier in dossiers_for(&mut change.tx, username, now).await? {
            let Order { reference, keys: their_keys, .. } = dossier.order;
            let is_own = own.as_ref().is_some_and(|own| own.reference == reference)
                && dossier.is_readable(now);
            // A payment leads to the name and keys being published, so they then prove nothing.
            let proves_intent = is_own || (dossier.is_live(now) && !dossier.has_payment());
            match dossier.hold(now) {
                None => {}
                Some(hold)
                    if their_keys == keys && proves_intent && (hold == Hold::Paid || !is_taken) =>
                {
                    return self.hand_over(change, dossier, "intent").await;
                }
                Some(_) if is_taken => {}
                // New keys for one's own order, which no one was ever told how to pay.
                Some(_) if is_own && dossier.obligations.is_empty() && !dossier.has_payment() => {
                    store::orders::withdraw(&mut change.tx, reference, now).await?;
                    change.journal(reference, "join.order.superseded", |it| it).await?;
                }
                Some(_) => return Err(DeskError::NameReserved),
            }
        }
        if is_taken {
            return Err(DeskError::NameTaken);
        }
        let open = store::orders::count_open(&mut change.tx, now).await?;
        let places_left =
            self.context.settings.max_open_orders.checked_sub(open + 1).ok_or(DeskError::Busy)?;

        let order = Order {
            reference: Reference::generate(&self.context.random),
            username: username.clone(),
            keys,
            attribution,
            created_at: now,
            expires_at: now + PAYMENT_WINDOW,
            readable_until: now + PAYMENT_WINDOW + READ_GRACE,
            rail: None,
            is_renamed: false,
            state: OrderState::Open,
        };
        let token = Token::generate(&self.context.random);
        store::orders::insert(&mut change.tx, &order, &token).await?;
        self.charge_order(&mut change, &order, places_left).await?;
        change.journal(order.reference, "join.order.opened", |it| it).await?;
        let dossier = store::dossier(&mut change.tx, order).await?;
        self.admit(change, &dossier, token).await
    }

    /// Hands an order to whoever signed a challenge with its owner key. Each challenge works once.
    pub async fn resume(
        &self,
        username: &AccountName,
        signer: PublicKey,
        challenge_issued_at: Timestamp,
    ) -> Result<Admission, DeskError> {
        let mut change = self.context.change(None).await?;
        let now = change.now;
        let mut theirs = dossiers_for(&mut change.tx, username, now).await?;
        theirs.retain(|it| it.order.keys.owner == signer);
        theirs.retain(|it| it.has_payment() || it.hold(now).is_some());
        // Anyone who knows the public keys can open a newer order, and must not hide a paid one by it.
        let best = theirs
            .into_iter()
            .min_by_key(|it| (it.hold(now) != Some(Hold::Paid), !it.has_payment()));
        let mut dossier = best.ok_or(DeskError::BadProof)?;
        let order = &mut dossier.order;
        if !store::orders::spend_challenge(&mut change.tx, order.reference, challenge_issued_at)
            .await?
        {
            return Err(DeskError::BadProof);
        }
        order.readable_until = order.readable_until.max(now + READ_GRACE);
        self.hand_over(change, dossier, "owner_key").await
    }

    /// Ends the browser's part, and says what still holds the name. An order that may be paid goes
    /// on without the browser.
    pub async fn abandon(&self, token: &Token) -> Result<Option<Hold>, DeskError> {
        let mut change = self.context.change(None).await?;
        let now = change.now;
        let dossier = opened_by(&mut change.tx, token, now).await?.ok_or(DeskError::NoOrder)?;
        let reference = dossier.order.reference;
        if store::orders::abandon(&mut change.tx, reference, now).await? {
            change.journal(reference, "join.order.abandoned", |it| it).await?;
        }
        let hold = if dossier.obligations.is_empty() && dossier.sighting.is_none() {
            store::orders::withdraw(&mut change.tx, reference, now).await?;
            change.touch(reference);
            None
        } else {
            till::withdraw_checkouts(&mut change, &dossier.obligations).await?;
            dossier.hold(now)
        };
        change.commit().await?;
        Ok(hold)
    }

    /// `referral` if its referrer is an account, which it is asked again each time that it is used.
    pub(crate) async fn vouch_for(
        &self,
        referral: Attribution,
    ) -> Result<Option<Attribution>, DeskError> {
        Ok(self
            .lookups
            .exists(&referral.referrer, self.client, PATIENCE)
            .await?
            .then_some(referral))
    }

    async fn attribute(&self, referral: Option<Attribution>) -> Result<Attribution, DeskError> {
        let vouched = match referral {
            Some(referral) => self.vouch_for(referral).await?,
            None => None,
        };
        let settings = &self.context.settings;
        Ok(vouched.unwrap_or_else(|| Attribution {
            referrer: settings.provisioner.clone(),
            campaign: Some(settings.default_campaign.clone()),
        }))
    }

    async fn hand_over(
        &self,
        mut change: Change<'_>,
        dossier: Dossier,
        proof: &'static str,
    ) -> Result<Admission, DeskError> {
        let token = Token::generate(&self.context.random);
        store::orders::hand_over(&mut change.tx, &dossier.order, &token).await?;
        change
            .journal(dossier.order.reference, "join.order.resumed", |it| it.with("by", proof))
            .await?;
        self.admit(change, &dossier, token).await
    }

    pub(super) async fn admit(
        &self,
        mut change: Change<'_>,
        dossier: &Dossier,
        token: Token,
    ) -> Result<Admission, DeskError> {
        let view = self.view(&mut change.tx, dossier).await?;
        change.commit().await?;
        Ok(Admission { view, token, readable_until: dossier.order.readable_until })
    }
}
