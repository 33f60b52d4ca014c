//! Words a notice for the service worker of Morphit's client.

use gangway_core::Timestamp;
use gangway_market::{Notice, NoticeEvent};
use gangway_web::utoipa::{self, ToSchema};
use serde::{Deserialize, Serialize};

/// What a subscriber can mute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = relay::Category)]
pub(crate) enum Category {
    Order,
    Chat,
    Feedback,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Message {
    title: String,
    body: String,
    pub category: Category,
    click_path: String,
    /// A message replaces an earlier one with the same id.
    event_id: String,
    pub event_at: Timestamp,
}

/// One of the client's languages. Each text is a title and a body, in which `{}` is an account or
/// an order.
pub(crate) struct Language {
    pub locale: &'static str,
    message: [&'static str; 2],
    about_order: [&'static str; 2],
    review: [&'static str; 2],
    outbid: [&'static str; 2],
}

impl Language {
    /// The language for a tag such as `pt-BR`: that very one, or the first of its kind, or English.
    pub(crate) fn closest_to(tag: &str) -> &'static Self {
        let kind = |tag: &str| tag.split(['-', '_']).next().map(str::to_ascii_lowercase);
        let exact = LANGUAGES.iter().find(|it| it.locale.eq_ignore_ascii_case(tag));
        exact.or(LANGUAGES.iter().find(|it| kind(it.locale) == kind(tag))).unwrap_or(&LANGUAGES[0])
    }

    pub(crate) fn word(&self, Notice { account, trx_id, at, event, .. }: &Notice) -> Message {
        let mut event_id = format!("morphit-{trx_id}");
        let ([title, body], subject, category, path) = match event {
            NoticeEvent::Message { sender, order: None } => {
                (self.message, sender, Category::Chat, format!("chat/{sender}"))
            }
            NoticeEvent::Message { sender, order: Some(order) } => {
                event_id = format!("morphit-trade-{order}");
                (self.about_order, sender, Category::Order, format!("chat/{sender}?order={order}"))
            }
            NoticeEvent::Review { reviewer } => {
                (self.review, reviewer, Category::Feedback, format!("@{account}#reviews-heading"))
            }
            NoticeEvent::Outbid { order } => {
                (self.outbid, order, Category::Order, format!("my/orders#order-{order}"))
            }
        };
        Message {
            title: title.to_owned(),
            body: body.replace("{}", subject),
            category,
            click_path: format!("/{}/{path}", self.locale),
            event_id,
            event_at: *at,
        }
    }
}

/// A model made the translations.
static LANGUAGES: [Language; 10] = [
    Language {
        locale: "en",
        message: ["New message", "@{} wrote to you."],
        about_order: ["New message about an order", "@{} wrote to you about an order."],
        review: ["New review", "@{} reviewed you."],
        outbid: ["You were outbid", "Your order {} is no longer featured."],
    },
    Language {
        locale: "de",
        message: ["Neue Nachricht", "@{} hat dir geschrieben."],
        about_order: [
            "Neue Nachricht zu einem Angebot",
            "@{} hat dir zu einem Angebot geschrieben.",
        ],
        review: ["Neue Bewertung", "@{} hat dich bewertet."],
        outbid: ["Du wurdest überboten", "Dein Angebot {} wird nicht mehr hervorgehoben."],
    },
    Language {
        locale: "es",
        message: ["Mensaje nuevo", "@{} te ha escrito."],
        about_order: ["Mensaje nuevo sobre una orden", "@{} te ha escrito sobre una orden."],
        review: ["Valoración nueva", "@{} te ha valorado."],
        outbid: ["Han superado tu puja", "Tu orden {} ya no está destacada."],
    },
    Language {
        locale: "fa",
        message: ["پیام جدید", "{} به شما پیام داد."],
        about_order: ["پیام جدید دربارهٔ یک سفارش", "{} دربارهٔ یک سفارش به شما پیام داد."],
        review: ["نظر جدید", "{} دربارهٔ شما نظر داد."],
        outbid: ["پیشنهاد بالاتری ثبت شد", "سفارش {} شما دیگر ویژه نیست."],
    },
    Language {
        locale: "fr",
        message: ["Nouveau message", "@{} vous a écrit."],
        about_order: ["Nouveau message sur une offre", "@{} vous a écrit au sujet d’une offre."],
        review: ["Nouvel avis", "@{} vous a laissé un avis."],
        outbid: ["Votre enchère a été dépassée", "Votre offre {} n’est plus mise en avant."],
    },
    Language {
        locale: "it",
        message: ["Nuovo messaggio", "@{} ti ha scritto."],
        about_order: ["Nuovo messaggio su un ordine", "@{} ti ha scritto riguardo a un ordine."],
        review: ["Nuova recensione", "@{} ti ha lasciato una recensione."],
        outbid: ["La tua offerta è stata superata", "Il tuo ordine {} non è più in evidenza."],
    },
    Language {
        locale: "pl",
        message: ["Nowa wiadomość", "Masz wiadomość od @{}."],
        about_order: ["Nowa wiadomość w sprawie oferty", "Masz wiadomość od @{} w sprawie oferty."],
        review: ["Nowa opinia", "Masz nową opinię od @{}."],
        outbid: ["Twoja stawka została przebita", "Twoja oferta {} nie jest już wyróżniona."],
    },
    Language {
        locale: "ru",
        message: ["Новое сообщение", "Вам сообщение от @{}."],
        about_order: ["Новое сообщение по заявке", "Вам сообщение от @{} по заявке."],
        review: ["Новый отзыв", "Новый отзыв от @{}."],
        outbid: ["Вашу ставку перебили", "Ваша заявка {} больше не в избранных."],
    },
    Language {
        locale: "zh-CN",
        message: ["新消息", "@{} 给你发了消息。"],
        about_order: ["关于订单的新消息", "@{} 就一个订单给你发了消息。"],
        review: ["新评价", "@{} 评价了你。"],
        outbid: ["你的出价已被超过", "你的订单 {} 不再是精选订单。"],
    },
    Language {
        locale: "zh-HK",
        message: ["新訊息", "@{} 向你發送了訊息。"],
        about_order: ["關於訂單的新訊息", "@{} 就一張訂單向你發送了訊息。"],
        review: ["新評價", "@{} 評價了你。"],
        outbid: ["你的出價已被超越", "你的訂單 {} 不再是精選訂單。"],
    },
];
