//! The leading fields of the xe ioctls' arguments, as Linux's `xe_drm.h` lays them out.

pub const VERSION: u8 = 0x00;
pub const GEM_CLOSE: u8 = 0x09;
pub const PRIME_HANDLE_TO_FD: u8 = 0x2d;
pub const PRIME_FD_TO_HANDLE: u8 = 0x2e;
pub const DEVICE_QUERY: u8 = 0x40;
pub const GEM_CREATE: u8 = 0x41;
pub const GEM_MMAP_OFFSET: u8 = 0x42;
pub const VM_CREATE: u8 = 0x43;
pub const VM_DESTROY: u8 = 0x44;
pub const VM_BIND: u8 = 0x45;
pub const QUEUE_CREATE: u8 = 0x46;
pub const QUEUE_DESTROY: u8 = 0x47;
pub const QUEUE_GET_PROPERTY: u8 = 0x48;
pub const EXEC: u8 = 0x49;
pub const WAIT_USER_FENCE: u8 = 0x4a;
pub const OBSERVATION: u8 = 0x4b;
pub const MADVISE: u8 = 0x4c;
pub const QUEUE_SET_PROPERTY: u8 = 0x4e;

#[repr(C)]
pub struct Version {
    pub numbers: [i32; 3],
    pub name_len: usize,
    pub name: *mut u8,
    pub date_len: usize,
    _date: *mut u8,
    pub description_len: usize,
}

#[repr(C)]
pub struct DeviceQuery {
    _extensions: u64,
    pub query: u32,
    pub size: u32,
    pub data: *mut u8,
}

#[repr(C)]
pub struct GemCreate {
    _extensions: u64,
    pub size: u64,
    _placement_flags_vm: [u32; 3],
    pub handle: u32,
}

#[repr(C)]
pub struct GemMmapOffset {
    _extensions: u64,
    pub handle: u32,
    pub flags: u32,
    pub offset: u64,
}

pub const MMAP_PCI_BARRIER: u32 = 1;

#[repr(C)]
pub struct VmCreate {
    _extensions: u64,
    pub flags: u32,
    pub vm: u32,
}

pub const VM_FAULT_MODE: u32 = 4;

#[repr(C)]
pub struct VmBind {
    _extensions: u64,
    pub vm: u32,
    _queue: [u32; 2],
    pub count: u32,
    /// With a count above one, this starts with a pointer to that many instead.
    pub first: BindOperation,
    _padding: u32,
    pub fence_count: u32,
    pub fences: *const Fence,
}

#[repr(C)]
pub struct BindOperation {
    pub extensions: *const BindOperation,
    pub object: u32,
    _caching: u32,
    /// The offset in the object, or the host's address.
    pub source: u64,
    pub bytes: u64,
    pub address: u64,
    pub operation: u32,
    pub flags: u32,
    _reserved: [u64; 4],
}

pub const BIND_MAP: u32 = 0;
pub const BIND_UNMAP: u32 = 1;
pub const BIND_MAP_USERPTR: u32 = 2;
pub const BIND_PREFETCH: u32 = 4;
/// Flags that bind no memory: null pages, and a mirror of the host's address space.
pub const BIND_UNBACKED: u32 = 1 << 2 | 1 << 5;

#[repr(C)]
pub struct Fence {
    _extensions: u64,
    pub kind: u32,
    _flags: u32,
    pub address: u64,
    pub value: u64,
    _reserved: [u64; 2],
}

pub const USER_FENCE: u32 = 2;

#[repr(C)]
pub struct QueueCreate {
    _extensions: u64,
    pub width: u16,
    _placements: u16,
    pub vm: u32,
    _flags: u32,
    pub queue: u32,
}

#[repr(C)]
pub struct QueueProperty {
    _extensions: u64,
    _queue_property: [u32; 2],
    pub value: u64,
}

#[repr(C)]
pub struct Exec {
    _extensions: u64,
    pub queue: u32,
    pub fence_count: u32,
    pub fences: *const Fence,
    pub address: u64,
}

#[repr(C)]
pub struct WaitUserFence {
    _extensions: u64,
    pub address: *mut u64,
    pub comparison: u16,
    pub flags: u16,
    _padding: u32,
    pub value: u64,
    pub mask: u64,
    /// Nanoseconds; negative for no limit.
    pub timeout: i64,
}

pub const WAIT_ABSOLUTE: u16 = 1;
