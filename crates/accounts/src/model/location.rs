//! Roughly where a request came from: as a trusted proxy states it, or from a local GeoIP file.
//! No address is ever sent to anyone.

use std::net::IpAddr;
use std::str::FromStr;
use std::{fmt, fs};

use gangway_web::axum::http::{HeaderMap, HeaderName};
use maxminddb::{Reader, geoip2};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_FILE_MIB: u64 = 512;
const MAX_NAME_CHARS: usize = 80;

/// A country, and what more is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct GeoLocation {
    /// Two capitals, as in ISO 3166.
    pub(crate) country: String,
    region: Option<String>,
    city: Option<String>,
    /// To a tenth of a degree.
    latitude: Option<f64>,
    longitude: Option<f64>,
}

impl GeoLocation {
    /// Drops invalid values. Proxies send `XX` for an unknown country.
    fn new(
        [country, region, city]: [Option<&str>; 3],
        latitude: Option<f64>,
        longitude: Option<f64>,
    ) -> Option<Self> {
        let is_code = |code: &String| code.len() == 2 && code.chars().all(char::is_uppercase);
        let country = country.filter(|it| it.is_ascii()).map(|it| it.trim().to_ascii_uppercase());
        let is_name = |name: &&str| {
            (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control)
        };
        let name = |name: Option<&str>| name.map(str::trim).filter(is_name).map(str::to_owned);
        let point = latitude.zip(longitude).filter(|(y, x)| y.abs() <= 90.0 && x.abs() <= 180.0);
        let coarse = |degrees: f64| (degrees * 10.0).round() / 10.0;
        let (latitude, longitude) = point.map(|(y, x)| (coarse(y), coarse(x))).unzip();
        let country = country.filter(is_code).filter(|code| code != "XX")?;
        Some(Self { country, region: name(region), city: name(city), latitude, longitude })
    }

    /// Such as "Rhône, FR", if the region is known.
    pub(crate) fn region(&self) -> Option<String> {
        Some(format!("{}, {}", self.region.as_ref()?, self.country))
    }

    /// Such as "Lyon, Rhône, FR", if the city is known.
    pub(crate) fn city(&self) -> Option<String> {
        self.city.is_some().then(|| self.to_string())
    }
}

/// Such as "Lyon, Rhône, FR".
impl fmt::Display for GeoLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for name in [&self.city, &self.region].into_iter().flatten() {
            write!(f, "{name}, ")?;
        }
        f.write_str(&self.country)
    }
}

/// A MaxMind DB file, read whole into memory. It is parsed from its path.
pub(crate) struct GeoIpFile(Reader<Vec<u8>>);

impl FromStr for GeoIpFile {
    type Err = String;

    fn from_str(path: &str) -> Result<Self, String> {
        if fs::metadata(path).is_ok_and(|it| !it.is_file() || it.len() > MAX_FILE_MIB << 20) {
            return Err(format!("must name a plain file of at most {MAX_FILE_MIB} MiB"));
        }
        let reader = Reader::open_readfile(path);
        reader.map(Self).map_err(|why| format!("must name a MaxMind DB file: {why}"))
    }
}

/// Finds the location of a request, from the sources that are configured.
pub(crate) struct Locator {
    pub(crate) headers: Vec<HeaderName>,
    pub(crate) file: Option<GeoIpFile>,
}

impl Locator {
    /// The source that is tried first: `proxy`, `file` or `off`.
    pub(crate) fn source(&self) -> &'static str {
        match (&self.headers[..], &self.file) {
            ([_, ..], _) => "proxy",
            (_, Some(_)) => "file",
            _ => "off",
        }
    }

    /// What the headers of a request that came through a trusted proxy say.
    pub(crate) fn stated(&self, headers: &HeaderMap) -> Option<GeoLocation> {
        let text = |index: usize| {
            // A proxy that adds its header to the client's own puts it last.
            let value = headers.get_all(self.headers.get(index)?).iter().next_back()?;
            str::from_utf8(value.as_bytes()).ok()
        };
        let number = |index| text(index)?.trim().parse().ok();
        GeoLocation::new([text(0), text(1), text(2)], number(3), number(4))
    }

    pub(crate) fn look_up(&self, address: IpAddr) -> Option<GeoLocation> {
        let found: geoip2::City<'_> =
            self.file.as_ref()?.0.lookup(address).ok()?.decode().ok()??;
        let region = found.subdivisions.first().and_then(|region| region.names.english);
        let names = [found.country.iso_code, region, found.city.names.english];
        GeoLocation::new(names, found.location.latitude, found.location.longitude)
    }
}
