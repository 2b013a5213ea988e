//! Checks one training workload on a GPU against the CPU, times it there, and prints one line of JSON.
//!
//! `peers/gpu.py` runs this for each workload, so that each has the device's memory to itself.

use std::time::Instant;

use sinew::tasks::DeviceKind;
use sinew::{Device, Error, Result, Rng};
use sinew_benches::training::{Prepare, STEPS, STEPS_ON_DATA, Site, Step};

const USAGE: &str = "usage: gpu WORKLOAD gpu|software full|small";
/// The second loss follows from the first step's gradients and update, so this checks those too.
const CHECKED_STEPS: usize = 3;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [workload, kind, size] = &arguments[..] else {
        return Err(Error::custom(USAGE));
    };
    let mut steps = STEPS.into_iter().chain(STEPS_ON_DATA);
    let found = steps.find(|(name, _)| name == workload);
    let found = found.filter(|_| size == "full" || size == "small");
    let (_, prepare) = found.ok_or(Error::custom(USAGE))?;
    let device = kind.parse::<DeviceKind>()?.open()?;
    let is_small = size == "small";
    let start_on = |device| first_losses(prepare, Site { device, is_small });

    let (_, expected) = start_on(Device::CPU)?;
    let (_, earlier) = start_on(device)?;
    let (mut step, losses) = start_on(device)?;
    let errors = losses
        .iter()
        .zip(&expected)
        .map(|(got, want)| ((got - want) / want).abs());
    // JSON has no NaN.
    let error = errors.map(|error| error.min(f32::MAX)).fold(0.0, f32::max);
    let read_backs = device.read_backs();
    let milliseconds = median_milliseconds(&mut step, device)?;
    println!(
        "{{\"device\": {:?}, \"error\": {error:e}, \"repeats\": {}, \"host_fallbacks\": {}, \"read_backs\": {}, \
         \"milliseconds\": {milliseconds}, \"bytes\": {}}}",
        device.name(),
        losses == earlier,
        device.host_fallbacks(),
        device.read_backs() - read_backs,
        device.peak_bytes()
    );
    Ok(())
}

fn first_losses(prepare: Prepare, site: Site) -> Result<(Step, Vec<f32>)> {
    let mut step = prepare(site, Rng::new(0))?;
    let losses = (0..CHECKED_STEPS).map(|_| step()?.to_scalar());
    let losses = losses.collect::<Result<_>>()?;
    Ok((step, losses))
}

/// As the peers are timed: at least three steps and a second, with a wait for the device after each.
fn median_milliseconds(step: &mut Step, device: Device) -> Result<f64> {
    let mut times = Vec::new();
    while times.len() < 3 || times.iter().sum::<f64>() < 1.0 {
        let start = Instant::now();
        step()?;
        device.wait()?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2] * 1e3)
}
