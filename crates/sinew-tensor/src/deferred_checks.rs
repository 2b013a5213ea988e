//! Checking values that are on a device, without waiting for the device.

use std::cell::RefCell;

use sinew_kernel::Device;
use sinew_storage::Result;

use crate::tensor::Tensor;

/// A deferred check keeps its tensor alive, so they all run once there are this many.
const MAX_DEFERRED_CHECKS: usize = 64;

/// A check of a tensor on a device.
struct DeferredCheck {
    /// One `bool` on the device: whether `check` may fail.
    is_suspect: Tensor,
    check: Box<dyn FnOnce() -> Result<()>>,
}

thread_local! {
    static DEFERRED_CHECKS: RefCell<Vec<DeferredCheck>> = const { RefCell::new(Vec::new()) };
}

/// Runs `check` on the elements of `x`: now if they are on the host, and otherwise when this thread next reads
/// anything from a device, which then fails in its place. So a training step never waits for its own results.
///
/// `is_suspect` is computed on the device, and must be true somewhere if `check` would fail.
pub fn check_elements(
    x: &Tensor,
    is_suspect: impl FnOnce(&Tensor) -> Result<Tensor>,
    check: impl FnOnce(&Tensor) -> Result<()> + 'static,
) -> Result<()> {
    let x = x.unlinked();
    if x.sizes()?.contains(&0) {
        return Ok(());
    }
    if x.device().is_cpu() {
        return check(&x);
    }
    let deferred = DeferredCheck {
        is_suspect: is_suspect(&x)?.max(..)?.store()?,
        check: Box::new(move || check(&x.to_device(Device::CPU)?)),
    };
    DEFERRED_CHECKS.with_borrow_mut(|checks| checks.push(deferred));
    if DEFERRED_CHECKS.with_borrow(Vec::len) < MAX_DEFERRED_CHECKS {
        return Ok(());
    }
    run_deferred_checks()
}

/// Runs the checks that [`check_elements`] deferred, with one read for those of each device.
pub(crate) fn run_deferred_checks() -> Result<()> {
    let checks = DEFERRED_CHECKS.take();
    let devices = checks.chunk_by(|a, b| a.is_suspect.device() == b.is_suspect.device());
    let mut answers = Vec::new();
    for checks in devices {
        let flags: Vec<_> = checks.iter().map(|check| &check.is_suspect).collect();
        answers.extend(Tensor::stack(&flags, 0)?.to_vec::<bool>()?);
    }
    checks
        .into_iter()
        .zip(answers)
        .filter(|&(_, is_suspect)| is_suspect)
        .try_for_each(|(deferred, _)| (deferred.check)())
}
