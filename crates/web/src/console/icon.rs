//! Line drawings that take the colour of the text around them.

use std::fmt;

/// An icon. A template writes `{{ Icon::Check }}`; screen readers skip it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is named for what it shows")]
pub enum Icon {
    Alert,
    Back,
    Ban,
    Bell,
    Blocks,
    Book,
    Building,
    Chart,
    Check,
    Coins,
    Download,
    Forward,
    Home,
    Info,
    Leave,
    List,
    Mail,
    Menu,
    People,
    Person,
    Plus,
    Pulse,
    Search,
    Share,
}

impl Icon {
    /// On a grid of 24 by 24.
    fn path(self) -> &'static str {
        match self {
            Self::Alert => "M12 3.5 2.5 20h19zM12 10v4.5M12 17.2v.1",
            Self::Back => "m14.5 6-6 6 6 6",
            Self::Ban => "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M5.7 5.7l12.6 12.6",
            Self::Bell => "M4.5 17h15L18 14.5V10a6 6 0 0 0-12 0v4.5zM10 20.5h4",
            Self::Blocks => "m12 3 8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
            Self::Book => "M5 19V5a2 2 0 0 1 2-2h12v14H7a2 2 0 0 0 0 4h12M9 7.5h6",
            Self::Building => "M3 21h18M5 21V4h10v17m0-11h4v11M9 8h2m-2 4h2m-2 4h2",
            Self::Chart => "M4 4v16h16M9 16v-4m4.5 4V7M18 16v-6",
            Self::Check => "m5 12.5 4.5 4.5L19 7.5",
            Self::Coins => {
                "M4 7a8 3 0 1 0 16 0A8 3 0 1 0 4 7v10a8 3 0 0 0 16 0V7M4 12a8 3 0 0 0 16 0"
            }
            Self::Download => "M12 4v11m-5-4.5 5 5 5-5M5 20h14",
            Self::Forward => "m9.5 6 6 6-6 6",
            Self::Home => "M4 10.5 12 4l8 6.5V20h-5.5v-6h-5v6H4z",
            Self::Info => "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 11v5.5M12 7.7v.1",
            Self::Leave => "M10 4H5v16h5m5-12 4 4-4 4m4-4H9",
            Self::List => "M9 6h11M9 12h11M9 18h11M4 6h1m-1 6h1m-1 6h1",
            Self::Mail => "M3 5.5h18v13H3zM3 7l9 6.5L21 7",
            Self::Menu => "M4 7h16M4 12h16M4 17h16",
            Self::People => {
                "M5.5 8a3.5 3.5 0 1 0 7 0 3.5 3.5 0 1 0-7 0M3 20a6 5.5 0 0 1 12 0\
                 m1-15.3a3.5 3.5 0 0 1 0 6.6M18 15.2a6 5.5 0 0 1 3 4.8"
            }
            Self::Person => "M8 8a4 4 0 1 0 8 0 4 4 0 1 0-8 0M5 21a7 6 0 0 1 14 0",
            Self::Plus => "M12 5v14M5 12h14",
            Self::Pulse => "M3 12h4l3-7 4 14 3-7h4",
            Self::Search => "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0m12 5 4.5 4.5",
            Self::Share => "M14 5l7 6.5-7 6.5v-4c-5 0-8 1.5-11 5 .5-6 4-10 11-10z",
        }
    }
}

impl fmt::Display for Icon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path();
        write!(
            f,
            r#"<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="{path}"/></svg>"#
        )
    }
}

impl askama::filters::HtmlSafe for Icon {}
