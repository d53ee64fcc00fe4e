//! The options of the profiler.

use serde::{Deserialize, Serialize};

use super::{BankModel, Budget, Product};

/// How to profile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProfileOptions {
    /// The model under which bank conflicts are counted.
    pub bank_model: BankModel,
    /// The product for occupancy and the roofline; by default, one that has the launch's chip.
    pub product: Option<Product>,
    /// A launch that exceeds one of these has an error finding.
    pub budgets: Vec<Budget>,
}
