//! Names the memory of images, in both APIs.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::tracking::Capture;
use crate::api::Api;
use crate::caller::Backtrace;
use crate::memory::{ApiAllocation, BufferHistory};

/// By handle.
static IMAGES: Mutex<BTreeMap<usize, Arc<BufferHistory>>> = Mutex::new(BTreeMap::new());

/// Records a new image that has memory of its own, which is the first object in `capture`.
pub fn record_image(api: Api, image: usize, capture: &Capture, is_unwritten: bool) {
    let size = capture.first_object.as_ref().map_or(0, |object| object.size());
    if let Some(allocation) = capture.name_object(api, ApiAllocation::IMAGE, size, is_unwritten) {
        IMAGES.lock().insert(image, allocation.history.clone());
    }
}

/// Records that `image` is about to be destroyed, if it is one.
pub fn record_image_free(image: usize) {
    if let Some(history) = IMAGES.lock().remove(&image) {
        history.freed_at.get_or_init(Backtrace::capture);
    }
}
