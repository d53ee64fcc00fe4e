//! Contiguous host memory that backs a range of GPU addresses.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use xesim::host::SharedBytesMut;

use super::allocations::ApiAllocation;
use super::mapping::Mapping;
use super::object::BufferObject;

/// Host addresses that mirror a reserved range of GPU virtual memory, so that objects that are
/// adjacent there are contiguous on the host too.
pub struct Mirror {
    pub reservation: ApiAllocation,
    pub range: Range<u64>,
    mapping: Mapping,
}

impl Mirror {
    pub fn new(reservation: ApiAllocation, range: Range<u64>) -> io::Result<Self> {
        let size = range.end - range.start;
        let reservation = ApiAllocation { size, ..reservation };
        Ok(Self { reservation, mapping: Mapping::reserve(size as usize)?, range })
    }
}

/// Bytes of a buffer object, which the span keeps alive, or of the program's own memory.
#[derive(Clone)]
pub struct Span {
    /// Valid while the span exists.
    pub(super) bytes: SharedBytesMut<'static>,
    pub(super) object: Option<Arc<BufferObject>>,
    pub(super) mirror: Option<Arc<Mirror>>,
}

impl Span {
    pub fn from_object(object: Arc<BufferObject>) -> Self {
        Self { bytes: object.bytes, object: Some(object), mirror: None }
    }

    /// # Safety
    /// The range stays mapped for as long as the device may access it.
    pub unsafe fn from_host(address: u64, length: usize) -> Self {
        // SAFETY: as the caller promises.
        let bytes = unsafe { SharedBytesMut::from_raw(address as *mut u8, length) };
        Self { bytes, object: None, mirror: None }
    }

    /// The same memory, mapped in `mirror` at GPU address `address`. The program's own memory, and a
    /// span that exceeds the mirror, stay where they are.
    pub(super) fn map_into(self, mirror: &Arc<Mirror>, address: u64) -> io::Result<Self> {
        if self.object.is_none() || mirror.range.end - address < self.len() as u64 {
            return Ok(self);
        }
        let offset = (address - mirror.range.start) as usize;
        mirror.mapping.map_alias(offset, self.bytes)?;
        // SAFETY: the range is mapped, and the span owns a reference to the mirror.
        let bytes = unsafe { mirror.mapping.view(offset, self.len()) };
        Ok(Self { bytes, object: self.object, mirror: Some(mirror.clone()) })
    }

    pub fn bytes(&self) -> SharedBytesMut<'_> {
        self.bytes
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn slice(&self, offset: usize, length: usize) -> Option<Self> {
        let fits = offset.checked_add(length)? <= self.len();
        fits.then(|| Self { bytes: self.bytes.slice(offset, length), ..self.clone() })
    }

    pub fn slice_from(&self, offset: usize) -> Option<Self> {
        self.slice(offset, self.len().checked_sub(offset)?)
    }

    /// Whether `next` continues the same mirror, object or host memory. The driver binds one host
    /// buffer as up to three fragments.
    pub(super) fn is_continued_by(&self, next: &Self) -> bool {
        let owner = |span: &Self| match &span.mirror {
            Some(mirror) => Some(Arc::as_ptr(mirror).addr()),
            None => span.object.as_ref().map(|object| Arc::as_ptr(object).addr()),
        };
        owner(self) == owner(next) && self.bytes.pointer(self.len(), 0) == next.bytes.pointer(0, 0)
    }

    /// Appends `next` if it continues this span, and returns whether it did.
    pub(super) fn try_append(&mut self, next: &Self) -> bool {
        let is_continued = self.is_continued_by(next);
        if is_continued {
            let (start, length) = (self.bytes.pointer_mut(0, 0), self.len() + next.len());
            // SAFETY: the ranges are adjacent, and their common owner keeps both mapped.
            self.bytes = unsafe { SharedBytesMut::from_raw(start, length) };
        }
        is_continued
    }
}
