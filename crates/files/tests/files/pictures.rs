//! Pictures are drawn again, within a bound on their pixels.

use std::io::Cursor;

use gangway_core::config::Env;
use gangway_core::testing::TestDatabase;
use gangway_files::Accept;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat};

use crate::site::{Site, header};

pub(crate) fn encoded(picture: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    picture.write_to(Cursor::new(&mut bytes), format).unwrap();
    bytes
}

async fn size_at(site: &Site, path: &str) -> (u32, u32) {
    let picture = image::load_from_memory(&site.get(path).await.bytes().await.unwrap()).unwrap();
    (picture.width(), picture.height())
}

#[tokio::test]
async fn a_photo_is_turned_upright_and_loses_its_metadata() {
    // EXIF with one field, which says to turn the picture by 90 degrees, and then a place.
    let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0 12 Home Street";
    let mut photo = Vec::new();
    let mut encoder = JpegEncoder::new(&mut photo);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    DynamicImage::new_rgb8(800, 100).write_with_encoder(encoder).unwrap();

    let store = TestDatabase::sqlite();
    let site = Site::start(&store, Env::new()).await;
    let file = site.publish("IMG_1.html", &photo).await;
    let response = site.get(&file.url()).await;
    assert_eq!(header(&response, "content-type"), "image/jpeg");
    assert_eq!(header(&response, "content-disposition"), "inline; filename*=UTF-8''IMG%5F1%2Ejpg");
    assert!(!String::from_utf8_lossy(&response.bytes().await.unwrap()).contains("Home Street"));
    assert_eq!(size_at(&site, &file.url()).await, (100, 800));
    assert_eq!(size_at(&site, &file.thumbnail_url()).await, (80, 640));
}

#[tokio::test]
async fn each_usual_format_gets_a_thumbnail_that_is_never_enlarged() {
    let store = TestDatabase::sqlite();
    let site = Site::start(&store, Env::new()).await;
    for (picture, format, served) in [
        (DynamicImage::new_rgba16(30, 20), ImageFormat::Png, "image/png"),
        (DynamicImage::new_luma8(30, 20), ImageFormat::Jpeg, "image/jpeg"),
        (DynamicImage::new_rgba8(30, 20), ImageFormat::Gif, "image/gif"),
        (DynamicImage::new_rgba8(30, 20), ImageFormat::WebP, "image/png"),
        (DynamicImage::new_rgb8(30, 20), ImageFormat::WebP, "image/jpeg"),
    ] {
        let thumbnail = site.publish("picture", &encoded(&picture, format)).await.thumbnail_url();
        assert_eq!(header(&site.get(&thumbnail).await, "content-type"), served, "{format:?}");
        assert_eq!(size_at(&site, &thumbnail).await, (30, 20));
    }
}

#[tokio::test]
async fn what_is_not_a_whole_picture_of_a_sane_size_is_refused_with_its_reason() {
    let png = encoded(&DynamicImage::new_rgb8(30, 20), ImageFormat::Png);
    let mut huge = encoded(&DynamicImage::new_rgba8(1, 1), ImageFormat::Gif);
    huge[6..10].fill(0xff);

    let store = TestDatabase::sqlite();
    let site = Site::start(&store, Env::new()).await;
    for (bytes, complaint) in [
        (&huge[..], "more than 64 megapixels"),
        (&png[..50], "damaged"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "Choose a JPEG"),
        (b"%PDF-1.7", "Choose a JPEG"),
    ] {
        let refusal = site.files.receive("a.png", bytes, Accept::Pictures).await.unwrap_err();
        assert!(refusal.to_string().contains(complaint), "{refusal}");
    }
}
