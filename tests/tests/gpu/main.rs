//! Layers, functions and tasks on a GPU, through the facade.

#[path = "../../../crates/sinew-gpu/tests/gpu/driver.rs"]
mod driver;
mod functions;
mod tasks;
mod training;

#[path = "../facade/oracles"]
mod oracles {
    mod layers;
    mod research;
    mod sparse;
    mod tree_conv;
    mod typed;
}

use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sinew::gpu::GpuOptions;
use sinew::{Device, Result};
use sinew_tests::oracle::{self, Case};

/// Runs `test` on a device of its own, whose counters no other test moves.
fn on_device(test: impl FnOnce(Device) -> Result<()>) {
    if let Some(options) = driver::options() {
        test(options.open().unwrap()).unwrap();
    }
}

/// `value`, saved and loaded.
fn reloaded<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    let mut bytes = Vec::new();
    sinew::io::save_to(&mut bytes, value)?;
    sinew::io::load_from(&bytes[..])
}

/// The `f32` cases of a family, on a device. Without a driver, which is reported, they stay on the CPU.
fn cases(family: &str) -> Vec<Case> {
    // The cases share their compiled shaders, but for those that are expected to go through the host.
    static DEVICES: [OnceLock<Device>; 2] = [const { OnceLock::new() }; 2];
    let mut cases = oracle::cases(family);
    cases.retain(Case::is_f32);
    assert!(!cases.is_empty());
    if let Some(options) = driver::options() {
        for case in &mut cases {
            let device = &DEVICES[usize::from(case.op == "TopKPooling")];
            case.device = *device.get_or_init(|| options.open().unwrap());
        }
    }
    cases
}
