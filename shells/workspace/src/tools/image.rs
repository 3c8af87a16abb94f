//! Images for `read`, within the limits of Anthropic's API, which are the tightest.

use base64::prelude::{BASE64_STANDARD, Engine};
use flynn_core::{Image, ToolOutput};
use imagesize::{ImageSize, ImageType};

use super::Target;

/// 5 MiB once it is in base64.
const MAX_IMAGE_BYTES: u64 = (5 << 20) / 4 * 3;
const MAX_SIDE_PIXELS: usize = 8000;

/// The output for a file of `size` bytes, if it is an image. `bytes` is all of any file that is
/// small enough to send.
pub fn show(target: &Target, bytes: &[u8], size: u64) -> Option<ToolOutput> {
    let media_type = match imagesize::image_type(bytes).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif => "image/gif",
        ImageType::Webp => "image/webp",
        _ => return None,
    };
    Some(match measure(bytes, size) {
        Ok(ImageSize { width, height }) => {
            let caption = format!("{}: {media_type}, {width}x{height} pixels", target.shown);
            let mut output = ToolOutput::text(caption);
            let base64 = BASE64_STANDARD.encode(bytes).into();
            output.result.images.push(Image { media_type: media_type.into(), base64 });
            output
        }
        Err(why) => ToolOutput::error(target.refusal("show", &why)),
    })
}

fn measure(bytes: &[u8], size: u64) -> Result<ImageSize, String> {
    let too_large = |actual: String, limit: String| {
        format!("the image has {actual}, and the limit is {limit}; read a smaller copy")
    };
    if size > MAX_IMAGE_BYTES {
        return Err(too_large(format!("{size} bytes"), MAX_IMAGE_BYTES.to_string()));
    }
    match imagesize::blob_size(bytes) {
        Ok(ImageSize { width, height }) if width.max(height) > MAX_SIDE_PIXELS => {
            Err(too_large(format!("{width}x{height} pixels"), format!("{MAX_SIDE_PIXELS} a side")))
        }
        Ok(pixels) if pixels.width > 0 && pixels.height > 0 => Ok(pixels),
        _ => Err("the image is damaged".into()),
    }
}
