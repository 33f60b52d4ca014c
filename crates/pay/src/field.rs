//! An amount as a field of a typed form.

use gangway_core::brand::Brand;
use gangway_core::text::is_invisible;
use gangway_web::form::{Control, Field, FieldValue, decimal};

use crate::{Currency, InvalidMoney, Money};

/// What people write in place of a code, and the currencies that it can mean.
const SIGNS: [(&str, &str); 24] = [
    ("$", "ARS AUD BRL CAD CLP COP DOP HKD JMD MXN NZD SGD TWD USD UYU"),
    ("US$", "USD"),
    ("A$", "AUD"),
    ("C$", "CAD"),
    ("CA$", "CAD"),
    ("R$", "BRL"),
    ("€", "EUR"),
    ("£", "EGP GBP"),
    ("¥", "CNY JPY"),
    ("￥", "CNY JPY"),
    ("円", "JPY"),
    ("元", "CNY TWD"),
    ("₹", "INR"),
    ("Rs", "INR LKR NPR PKR"),
    ("₩", "KRW"),
    ("₦", "NGN"),
    ("₱", "PHP"),
    ("₺", "TRY"),
    ("₴", "UAH"),
    ("₿", "BTC"),
    ("kr", "DKK ISK NOK SEK"),
    ("zł", "PLN"),
    ("Kč", "CZK"),
    ("Fr", "CHF"),
];

impl FieldValue for Money {
    const CONTROL: Control = Control::Amount;

    fn parse(text: &str, field: &Field, brand: &Brand) -> Result<Self, String> {
        let code = code_of(field, brand);
        let currency = code.parse().map_err(|_| format!("The currency {code} is not known."))?;
        let amount = read(text, currency)?;
        // The float is only compared. The amount itself stays exact.
        field.check_bounds(amount.decimal().parse().unwrap_or(f64::MAX)).map(|()| amount)
    }

    /// An amount in another currency shows its code, so that saving it cannot change its worth.
    fn show(&self, field: &Field, brand: &Brand) -> String {
        match self.currency().code().eq_ignore_ascii_case(code_of(field, brand)) {
            true => self.decimal(),
            false => self.to_string(),
        }
    }

    fn unit(field: &Field, brand: &Brand) -> Option<String> {
        Some(code_of(field, brand).to_owned())
    }
}

fn code_of<'a>(field: &Field, brand: &'a Brand) -> &'a str {
    field.currency.or(brand.currency.as_deref()).unwrap_or(Currency::USD.code())
}

/// Reads a number that may have the sign or the code of `currency` on either side.
pub(crate) fn read(typed: &str, currency: Currency) -> Result<Money, String> {
    let example = Money::new(1_250, currency).decimal();
    let shape = || format!("Enter an amount in {currency}, such as {example}.");
    let text = typed.replace(is_invisible, "");
    let (minus, text) = text.strip_prefix('-').map_or(("", &*text), |size| ("-", size));
    let signs = SIGNS.iter().filter(|(_, codes)| currency.is_among(codes)).map(|(sign, _)| *sign);
    let mut names: Vec<_> = signs.chain([currency.code()]).map(str::to_lowercase).collect();
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));

    let text = text.to_lowercase();
    let after_name = |name: &String| {
        let rest = text.strip_prefix(name)?;
        // The point in `Rs.50` ends a word, and the one in `$.50` does not.
        let is_word = name.ends_with(char::is_alphabetic);
        Some(rest.strip_prefix('.').filter(|_| is_word).unwrap_or(rest))
    };
    let number = names.iter().find_map(after_name).unwrap_or(&text);
    let before_name = |name: &String| number.trim_end_matches('.').strip_suffix(name);
    let number = names.iter().find_map(before_name).unwrap_or(number);
    // In much of Europe, `12,-` is a price with no cents.
    let without_dash = number.trim_end().strip_suffix(['-', '–']);
    let number = without_dash.filter(|it| it.ends_with([',', '.'])).unwrap_or(number);

    let plain = decimal(&format!("{minus}{number}"), currency.exponent());
    let plain = plain.map_err(|problem| problem.unwrap_or_else(shape))?;
    Money::from_decimal(&plain, currency).map_err(|why| match (why, currency.exponent()) {
        (InvalidMoney::TooFine(_), 0) => format!("Enter a whole number of {currency}."),
        (InvalidMoney::TooFine(_), most) => format!("Use at most {most} decimals."),
        (InvalidMoney::TooLarge, _) => "This amount is too large.".to_owned(),
        _ => shape(),
    })
}
