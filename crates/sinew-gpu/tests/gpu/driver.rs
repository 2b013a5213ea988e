//! Which driver the tests run on. Every test of the GPU in the workspace goes through this file.

use std::io::Write;
use std::sync::LazyLock;

use crate::GpuOptions;

/// The options of the device to test, or `None` if the test is to be skipped for want of a driver.
///
/// `SINEW_TEST_DEVICE` is `software` or `gpu`, and makes a missing driver a failure.
pub fn options() -> Option<GpuOptions> {
    static OPTIONS: LazyLock<Result<GpuOptions, String>> = LazyLock::new(|| {
        let software = GpuOptions::new().software(true);
        match std::env::var("SINEW_TEST_DEVICE").as_deref() {
            Ok("gpu") => Ok(GpuOptions::new()),
            Ok("software") => Ok(software),
            Ok(other) => panic!("SINEW_TEST_DEVICE is software or gpu, not {other:?}"),
            Err(_) => software
                .open()
                .map(|_| software)
                .map_err(|error| error.to_string()),
        }
    });
    if let Err(reason) = &*OPTIONS {
        // The test runner would hide what `eprintln!` prints.
        let test = std::thread::current();
        _ = writeln!(
            std::io::stderr(),
            "skipped {}: {reason}",
            test.name().unwrap_or("a test")
        );
    }
    OPTIONS.clone().ok()
}
