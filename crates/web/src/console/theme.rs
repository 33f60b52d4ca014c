//! The console's style sheet, in the brand's colour. Any colour can be a brand's, so it is darkened
//! or lightened until text in it can be read.

use gangway_core::brand::Brand;

use crate::encoding::fingerprint;
use crate::page::{Precompressed, content_type};

const STYLE: &str = concat!(
    include_str!("../../assets/console/theme.css"),
    include_str!("../../assets/console/layout.css"),
    include_str!("../../assets/console/parts.css"),
    include_str!("../../assets/console/controls.css"),
    include_str!("../../assets/console/lists.css"),
    include_str!("../../assets/console/charts.css"),
);

type Rgb = [u8; 3];

/// The colour of Join's pages, which is used if the brand has none.
const USUAL_ACCENT: Rgb = [0xc9, 0x3f, 0x10];
/// WCAG requires a contrast of 4.5. The two surfaces below give less contrast than any in
/// `theme.css`.
const CONTRAST: f64 = 4.5;
const LIGHT_SURFACE: Rgb = [0xe4; 3];
const DARK_SURFACE: Rgb = [0x3a; 3];

/// The URL of the console's style sheet, for other pages that should look the same. Every service
/// serves it if some app has an authenticator.
pub fn style_url(brand: &Brand) -> String {
    format!("/assets/console.{}.css", fingerprint(css(brand).as_bytes()))
}

pub(super) fn stylesheet(brand: &Brand) -> Precompressed {
    Precompressed::compress(content_type("css"), css(brand))
}

fn css(brand: &Brand) -> String {
    accent_rule(brand) + STYLE
}

/// A CSS rule that sets `--accent-on-light` and `--accent-on-dark` to the brand's colour, each
/// adjusted until it can be read on such a background, and that background's colour on it.
pub fn accent_rule(brand: &Brand) -> String {
    let color = brand.color.as_deref().and_then(|it| const_hex::FromHex::from_hex(&it[1..]).ok());
    let color = color.unwrap_or(USUAL_ACCENT);
    let light = const_hex::encode(readable(color, LIGHT_SURFACE, 0x00));
    let dark = const_hex::encode(readable(color, DARK_SURFACE, 0xff));
    format!(":root {{ --accent-on-light: #{light}; --accent-on-dark: #{dark}; }}\n")
}

/// `color`, moved no further toward black or white than it takes to stand out from `surface`.
fn readable(mut color: Rgb, surface: Rgb, toward: u8) -> Rgb {
    while contrast(color, surface) < CONTRAST {
        color = color.map(|channel| {
            let step = channel.abs_diff(toward).div_ceil(32);
            if channel > toward { channel - step } else { channel + step }
        });
    }
    color
}

fn contrast(one: Rgb, other: Rgb) -> f64 {
    let [one, other] = [one, other].map(|color| luminance(color) + 0.05);
    one.max(other) / one.min(other)
}

fn luminance(color: Rgb) -> f64 {
    let [red, green, blue] = color.map(|channel| match f64::from(channel) / 255.0 {
        low @ ..=0.04045 => low / 12.92,
        high => ((high + 0.055) / 1.055).powf(2.4),
    });
    0.2126 * red + 0.7152 * green + 0.0722 * blue
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_brand_colour_becomes_readable_and_a_readable_one_stays() {
        assert!((contrast([0; 3], [0xff; 3]) - 21.0).abs() < 1e-9);
        for color in [[0xff, 0xff, 0], [0; 3], [0xff; 3], [0, 0, 0xff], [0x80; 3]] {
            assert!(contrast(readable(color, LIGHT_SURFACE, 0x00), [0xff; 3]) > CONTRAST);
            assert!(contrast(readable(color, DARK_SURFACE, 0xff), [0x20; 3]) > CONTRAST);
        }
        assert_eq!(readable([0x0f, 0x5e, 0x8c], LIGHT_SURFACE, 0x00), [0x0f, 0x5e, 0x8c]);
    }
}
