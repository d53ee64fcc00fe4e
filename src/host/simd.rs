//! The choice of vector instructions, made at run time.

use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize, de};

/// A family of host vector instructions. Every level computes the same bits.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Level {
    /// Whatever the build target guarantees.
    Portable,
    /// x86-64-v3: `avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt`.
    Avx2,
    /// x86-64-v4: those, and `avx512f,avx512bw,avx512cd,avx512dq,avx512vl`.
    Avx512,
}

/// Proof that this host has a [`Level`]: the licence to call code compiled for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Simd(Level);

impl Simd {
    /// The widest level that this host has.
    pub fn best() -> Self {
        static BEST: LazyLock<Level> = LazyLock::new(detect);
        Self(*BEST)
    }

    /// That level, if this host has it.
    pub fn new(level: Level) -> Option<Self> {
        (level <= Self::best().0).then_some(Self(level))
    }

    /// Every level that this host has, narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Level::Portable, Level::Avx2, Level::Avx512].into_iter().filter_map(Self::new)
    }

    /// The level that this proves.
    pub const fn level(self) -> Level {
        self.0
    }
}

impl Default for Simd {
    fn default() -> Self {
        Self::best()
    }
}

impl<'de> Deserialize<'de> for Simd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let level = Level::deserialize(deserializer)?;
        Self::new(level).ok_or_else(|| de::Error::custom(format!("this host has no {level}")))
    }
}

fn detect() -> Level {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt),+) => { $(is_x86_feature_detected!($feature))&&+ };
        }
        if has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt") {
            let wide = has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
            return if wide { Level::Avx512 } else { Level::Avx2 };
        }
    }
    Level::Portable
}
