//! Draws an uploaded picture again, and makes its thumbnail.
//!
//! What is served is then our encoder's output. It holds no location, and nothing that was hidden
//! beside the pixels.

use std::io::Cursor;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, ImageResult, Limits,
};

use super::{Content, Refusal};

/// A phone's largest photos have about 50.
const MAX_MEGAPIXELS: u64 = 64;
/// Four bytes for each pixel. Pictures with 16 bits a channel get half as many pixels.
const MAX_DECODED_BYTES: u64 = 4 * MAX_MEGAPIXELS * 1_000_000;
const THUMBNAIL_PIXELS: u32 = 640;
const JPEG_QUALITY: u8 = 90;

/// Returns any other kind of file as it is.
pub(super) fn redraw(content: Content) -> Result<Content, Refusal> {
    let is_readable = |format: &ImageFormat| format.reading_enabled();
    let Some(sent) = ImageFormat::from_mime_type(content.media_type).filter(is_readable) else {
        return Ok(content);
    };
    let (picture, profile) = decode(&content.bytes, sent)?;
    let format = match sent {
        ImageFormat::WebP if picture.has_alpha() => ImageFormat::Png,
        ImageFormat::WebP => ImageFormat::Jpeg,
        same => same,
    };
    let encode = |picture| encode(picture, format, profile.clone()).map_err(|_| Refusal::Damaged);
    let side = THUMBNAIL_PIXELS.min(picture.width().max(picture.height()));
    let small = picture.thumbnail(side, side);
    let thumbnail = Some(encode(&small)?);
    // A GIF may move, and has no place for a location.
    let bytes = if format == ImageFormat::Gif { content.bytes } else { encode(&picture)? };
    let name = match ImageFormat::from_path(&content.name) {
        Ok(named) if named == format => content.name,
        _ => Path::new(&content.name)
            .with_extension(format.extensions_str()[0])
            .display()
            .to_string(),
    };
    Ok(Content { name, media_type: format.to_mime_type(), bytes, thumbnail })
}

/// The picture, upright, and its colour profile. Its size is checked before any pixel is read.
fn decode(bytes: &[u8], format: ImageFormat) -> Result<(DynamicImage, Option<Vec<u8>>), Refusal> {
    let refuse = |error| match error {
        image::ImageError::Limits(_) => Refusal::TooManyPixels(MAX_MEGAPIXELS),
        _ => Refusal::Damaged,
    };
    let (mut reader, mut limits) =
        (ImageReader::with_format(Cursor::new(bytes), format), Limits::default());
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(refuse)?;
    let (width, height) = decoder.dimensions();
    let pixels = u64::from(width) * u64::from(height);
    if pixels > MAX_MEGAPIXELS * 1_000_000 || decoder.total_bytes() > MAX_DECODED_BYTES {
        return Err(Refusal::TooManyPixels(MAX_MEGAPIXELS));
    }
    let orientation = decoder.orientation().map_err(refuse)?;
    // A print file's profile is for inks, and the decoder has already turned those into RGB.
    let is_for_screens = |profile: &Vec<u8>| profile.get(16..20) != Some(b"CMYK");
    let profile = decoder.icc_profile().map_err(refuse)?.filter(is_for_screens);
    let mut picture = DynamicImage::from_decoder(decoder).map_err(refuse)?;
    picture.apply_orientation(orientation);
    Ok((picture, profile))
}

fn encode(
    picture: &DynamicImage,
    format: ImageFormat,
    profile: Option<Vec<u8>>,
) -> ImageResult<Vec<u8>> {
    fn with(mut encoder: impl ImageEncoder, profile: Option<Vec<u8>>) -> impl ImageEncoder {
        // Both encoders take a profile, so this cannot fail.
        _ = profile.map(|profile| encoder.set_icc_profile(profile));
        encoder
    }
    let mut bytes = Vec::new();
    match format {
        ImageFormat::Jpeg => picture.write_with_encoder(with(
            JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY),
            profile,
        ))?,
        ImageFormat::Png => {
            picture.write_with_encoder(with(PngEncoder::new(&mut bytes), profile))?
        }
        other => picture.write_to(Cursor::new(&mut bytes), other)?,
    }
    Ok(bytes)
}
