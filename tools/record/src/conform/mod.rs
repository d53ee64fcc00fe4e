//! The built-in suite. A check must agree with the model. A probe asks what no document answers,
//! and whatever it finds is an observation.

mod gemm;
mod messages;
mod model;
mod products;
mod series;
mod verdict;

use std::sync::Arc;

use anyhow::Result;
use series::Series;
pub use verdict::Verdict;
use xesim::Arch;
use xesim::trace::{Launch, Record};

use crate::device::Device;
use crate::replay::Replayer;

/// Replays the suite for `arch`. The riskier parts come later, and each part is written before the
/// next is sent, so that a hang loses little.
pub fn send(replayer: &mut Replayer<impl Device>, arch: Arch, with_illegal: bool) -> Result<()> {
    let [basic, power_of_two, other_shapes] = messages::checks(arch);
    let parts = [
        basic,
        power_of_two,
        products::checks().into_iter().chain(gemm::checks(arch)?).collect(),
        other_shapes,
        products::probes(arch),
        messages::probes(arch),
        messages::disputed_shape_probes(arch),
        if with_illegal { messages::illegal_probes(arch) } else { Vec::new() },
    ];
    let mut indices = 0..;
    for part in parts {
        let part = part.into_iter().filter(|series| !series.bodies.is_empty());
        for (Series { name, bodies }, index) in part.zip(&mut indices) {
            let launch = Arc::new(Launch { index, kernel: name, arch });
            for (step, body) in (1..).zip(bodies) {
                replayer.push(Record::standalone(&launch, step, body))?;
            }
        }
        replayer.flush()?;
    }
    Ok(())
}
