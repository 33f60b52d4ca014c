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
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::{Content, Refusal};

/// A phone's largest photos have about 50.
const MAX_MEGAPIXELS: u64 = 64;
/// Four bytes for each pixel. Pictures with 16 bits a channel get half as many pixels.
const MAX_DECODED_BYTES: u64 = 4 * MAX_MEGAPIXELS * 1_000_000;
const THUMBNAIL_PIXELS: u32 = 640;
const JPEG_QUALITY: u8 = 90;

/// The largest picture takes 256 MB to draw, and twice that to turn. Those that are drawn at once
/// share that much, so the largest is drawn alone, and usual photos four at a time.
static SHARES: Semaphore = Semaphore::const_new(ALL_SHARES as usize);
const ALL_SHARES: u32 = 4;
const SHARE_BYTES: u64 = MAX_DECODED_BYTES / ALL_SHARES as u64;
/// The memory for reading a picture's size, before it has a share.
const MAX_HEADER_BYTES: u64 = 4_000_000;

/// Returns any other kind of file as it is, and at once.
pub(super) async fn redraw(content: Content) -> Result<Content, Refusal> {
    let is_readable = |format: &ImageFormat| format.reading_enabled();
    let Some(sent) = ImageFormat::from_mime_type(content.media_type).filter(is_readable) else {
        return Ok(content);
    };
    // A decoder that panics has met a file that it cannot read.
    let measured = spawn_blocking(move || (shares_for(&content.bytes, sent), content)).await;
    let (shares, content) = measured.map_err(|_| Refusal::Damaged)?;
    let held = SHARES.acquire_many(shares).await;
    let drawn = spawn_blocking(move || {
        let _held = held;
        draw(content, sent, u64::from(shares) * SHARE_BYTES)
    });
    drawn.await.unwrap_or(Err(Refusal::Damaged))
}

/// All of them, unless its header shows that fewer will do.
fn shares_for(bytes: &[u8], format: ImageFormat) -> u32 {
    let size = open(bytes, format, MAX_HEADER_BYTES).map_or(u64::MAX, |it| decoded_bytes(&it));
    u32::try_from(size / SHARE_BYTES + 1).map_or(ALL_SHARES, |shares| shares.min(ALL_SHARES))
}

fn decoded_bytes(decoder: &impl ImageDecoder) -> u64 {
    let (width, height) = decoder.dimensions();
    (u64::from(width) * u64::from(height)).saturating_mul(4).max(decoder.total_bytes())
}

/// Reads its header, and no pixel. The decoder may take `memory` bytes for its own use.
fn open(bytes: &[u8], format: ImageFormat, memory: u64) -> ImageResult<impl ImageDecoder> {
    let (mut reader, mut limits) =
        (ImageReader::with_format(Cursor::new(bytes), format), Limits::default());
    limits.max_alloc = Some(memory);
    reader.limits(limits);
    reader.into_decoder()
}

fn draw(content: Content, sent: ImageFormat, memory: u64) -> Result<Content, Refusal> {
    let (picture, profile) = decode(&content.bytes, sent, memory)?;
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
fn decode(
    bytes: &[u8],
    format: ImageFormat,
    memory: u64,
) -> Result<(DynamicImage, Option<Vec<u8>>), Refusal> {
    let refuse = |error| match error {
        image::ImageError::Limits(_) => Refusal::TooManyPixels(MAX_MEGAPIXELS),
        _ => Refusal::Damaged,
    };
    let mut decoder = open(bytes, format, memory).map_err(refuse)?;
    if decoded_bytes(&decoder) > MAX_DECODED_BYTES {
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

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::Accept;

    #[tokio::test]
    async fn a_picture_that_is_being_drawn_holds_up_no_small_one_and_no_other_file() {
        let png = encode(&DynamicImage::new_rgb8(3, 2), ImageFormat::Png, None).unwrap();
        let _photo = SHARES.acquire_many(ALL_SHARES - 1).await.unwrap();
        assert!(Content::of("a.png", png, Accept::Any).await.unwrap().thumbnail.is_some());

        let _rest = SHARES.acquire().await.unwrap();
        assert!(Content::of("a.pdf", b"%PDF-1.7".into(), Accept::Any).now_or_never().is_some());
    }

    #[test]
    fn a_picture_takes_shares_by_its_size() {
        let mut gif = encode(&DynamicImage::new_rgba8(1, 1), ImageFormat::Gif, None).unwrap();
        let shares = [3_500u16, 5_000, 8_000, 60_000].map(|side| {
            gif[6..10].copy_from_slice(&[side.to_le_bytes(); 2].concat());
            shares_for(&gif, ImageFormat::Gif)
        });
        assert_eq!(shares, [1, 2, 4, 4]);
    }
}
