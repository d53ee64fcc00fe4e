//! The device that each architecture is simulated as.

use xesim::Arch;

/// Ticks of the timestamp counter in a second.
pub const CLOCK_HZ: u32 = 19_200_000;

pub struct Chip {
    pub arch: Arch,
    pub device_id: u16,
    pub revision: u8,
    /// Architecture, release and revision; zeros if the driver works them out from the device id.
    pub ip_version: [u16; 3],
    pub address_bits: u32,
    /// Bytes of device memory; none if the chip is integrated.
    pub vram_bytes: u64,
    pub cores_per_slice: u32,
    pub renders: bool,
}

impl Chip {
    pub fn from_arch(arch: Arch) -> Self {
        let bmg = Self {
            arch,
            device_id: 0xe20b,
            revision: 0,
            ip_version: [20, 1, 0],
            address_bits: 48,
            vram_bytes: 24 << 30,
            cores_per_slice: 4,
            renders: true,
        };
        let integrated = |device_id, ip_version| Self {
            device_id,
            revision: 4,
            ip_version,
            vram_bytes: 0,
            ..bmg
        };
        match arch {
            Arch::Pvc => Self {
                device_id: 0x0bda,
                revision: 0x2f,
                ip_version: [0; 3],
                address_bits: 57,
                vram_bytes: 48 << 30,
                cores_per_slice: 16,
                renders: false,
                ..bmg
            },
            Arch::Lnl => integrated(0x64a0, [20, 4, 4]),
            Arch::Ptl => Self { cores_per_slice: 6, ..integrated(0xb080, [30, 0, 4]) },
            Arch::Bmg => bmg,
            Arch::Cri => Self {
                device_id: 0x674c,
                ip_version: [35, 11, 0],
                address_bits: 57,
                vram_bytes: 160 << 30,
                cores_per_slice: 8,
                renders: false,
                ..bmg
            },
            Arch::NvlP => Self { cores_per_slice: 6, ..integrated(0xd750, [35, 10, 4]) },
            Arch::NvlS => Self { cores_per_slice: 2, ..integrated(0xd740, [30, 4, 4]) },
            Arch::NvlU => integrated(0xd741, [30, 5, 4]),
            Arch::Wcl => Self { revision: 1, cores_per_slice: 2, ..integrated(0xfd80, [30, 3, 1]) },
        }
    }

    /// An address as kernels hold it: sign-extended, which ioctls and some commands leave out.
    pub fn canonical(&self, address: u64) -> u64 {
        let unused = 64 - self.address_bits;
        ((address << unused).cast_signed() >> unused).cast_unsigned()
    }
}

/// The timestamp counter at a time of the host's raw monotonic clock.
pub fn to_ticks(nanoseconds: u64) -> u64 {
    (u128::from(nanoseconds) * u128::from(CLOCK_HZ) / 1_000_000_000) as u64
}

pub fn read_ticks() -> u64 {
    to_ticks(read_nanoseconds(libc::CLOCK_MONOTONIC_RAW))
}

pub fn read_nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
