//! The peak rates of products, and the lower bound on a launch's time that follows from them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Error;
use crate::Arch;

/// `f32` operations of an Xe core in a clock: 8 engines of 16 multiply-adds.
const VECTOR_OPERATIONS_PER_CLOCK: f64 = 256.0;

struct Specification {
    id: &'static str,
    name: &'static str,
    arch: Arch,
    core_count: u32,
    gigahertz: f64,
    /// `None` if it depends on the memory that is fitted.
    gigabytes_per_second: Option<f64>,
}

/// The first of each chip is its default. The manual gives the sources.
#[rustfmt::skip]
const SPECIFICATIONS: [Specification; 6] = {
    use Specification as S;
    [
        S { id: "b580", name: "Arc B580", arch: Arch::Bmg, core_count: 20, gigahertz: 2.85, gigabytes_per_second: Some(456.0) },
        S { id: "b60", name: "Arc Pro B60", arch: Arch::Bmg, core_count: 20, gigahertz: 2.4, gigabytes_per_second: Some(456.0) },
        S { id: "max1100", name: "Data Center GPU Max 1100", arch: Arch::Pvc, core_count: 56, gigahertz: 1.55, gigabytes_per_second: Some(1229.0) },
        S { id: "max1550", name: "one stack of Data Center GPU Max 1550", arch: Arch::Pvc, core_count: 64, gigahertz: 1.6, gigabytes_per_second: Some(1638.0) },
        S { id: "140v", name: "Arc 140V", arch: Arch::Lnl, core_count: 8, gigahertz: 2.05, gigabytes_per_second: Some(136.5) },
        S { id: "ptl12", name: "Panther Lake with 12 Xe cores", arch: Arch::Ptl, core_count: 12, gigahertz: 2.5, gigabytes_per_second: None },
    ]
};

/// A GPU with published peak rates. Parse it from an id such as `b580`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub struct Product(usize);

impl Product {
    /// The default for a chip, if any product with it has published rates.
    pub(super) fn find_default(arch: Arch) -> Option<Self> {
        SPECIFICATIONS.iter().position(|product| product.arch == arch).map(Self)
    }

    /// Its name, such as `Arc B580`.
    pub fn get_name(self) -> &'static str {
        SPECIFICATIONS[self.0].name
    }

    pub(super) fn get_core_count(self) -> u32 {
        SPECIFICATIONS[self.0].core_count
    }
}

impl From<Product> for &'static str {
    fn from(product: Product) -> Self {
        SPECIFICATIONS[product.0].id
    }
}

impl FromStr for Product {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (ids, id) =
            (SPECIFICATIONS.map(|product| product.id), text.replace([' ', '-', '_'], ""));
        let index = ids.iter().position(|known| known.eq_ignore_ascii_case(&id));
        let create_error =
            || Error::UnknownName { noun: "product", name: text.into(), choices: ids.into() };
        index.map(Self).ok_or_else(create_error)
    }
}

impl TryFrom<String> for Product {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// A lower bound on a kernel's time, if its buffers start outside the cache. It is not a prediction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roofline {
    /// The product that it is for.
    pub product: Product,
    /// That product's name.
    pub product_name: String,
    /// Its peak rate of 16-bit `dpas`.
    pub peak_dpas_operations_per_second: f64,
    /// Its peak rate of `f32` arithmetic.
    pub peak_float_operations_per_second: f64,
    /// Its memory bandwidth, unless that depends on the memory that is fitted.
    pub peak_bytes_per_second: Option<f64>,
    /// The time of the `dpas` operations at their peak rate.
    pub dpas_seconds: f64,
    /// The time of the float operations at their peak rate.
    pub float_seconds: f64,
    /// The time to move each distinct byte once; 0 if the bandwidth is unknown.
    pub memory_seconds: f64,
    /// The greatest of those three in each launch, summed.
    pub lower_bound_seconds: f64,
}

/// The work of a launch. Operations are weighted by their type's time, relative to bf16 for `dpas`
/// and to `f32` otherwise.
#[derive(Default)]
pub(super) struct Work {
    pub dpas_operations: f64,
    pub float_operations: f64,
    pub distinct_bytes: u64,
}

impl Roofline {
    pub(super) fn new(product: Product, work: &Work) -> Self {
        let Specification { name, arch, core_count, gigahertz, gigabytes_per_second, .. } =
            SPECIFICATIONS[product.0];
        let core_clocks = f64::from(core_count) * gigahertz * 1e9;
        let dpas_rate = core_clocks * if arch == Arch::Pvc { 4096.0 } else { 2048.0 };
        let float_rate = core_clocks * VECTOR_OPERATIONS_PER_CLOCK;
        let byte_rate = gigabytes_per_second.map(|rate| rate * 1e9);
        let (dpas_seconds, float_seconds) =
            (work.dpas_operations / dpas_rate, work.float_operations / float_rate);
        let memory_seconds = byte_rate.map_or(0.0, |rate| work.distinct_bytes as f64 / rate);
        Self {
            product,
            product_name: name.into(),
            peak_dpas_operations_per_second: dpas_rate,
            peak_float_operations_per_second: float_rate,
            peak_bytes_per_second: byte_rate,
            dpas_seconds,
            float_seconds,
            memory_seconds,
            lower_bound_seconds: dpas_seconds.max(float_seconds).max(memory_seconds),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.dpas_seconds += other.dpas_seconds;
        self.float_seconds += other.float_seconds;
        self.memory_seconds += other.memory_seconds;
        self.lower_bound_seconds += other.lower_bound_seconds;
    }
}
