//! Choosing among the machine's drivers.

use sinew_storage::internal::error;
use sinew_storage::{Error, Result};
use wgpu::DeviceType;

/// The variable by which programs on wgpu are told which card to use.
const NAME_VARIABLE: &str = "WGPU_ADAPTER_NAME";

/// The name, device and queue of the best card, or of a software driver.
pub(super) fn open(software: bool) -> Result<(String, wgpu::Device, wgpu::Queue)> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty().with_env(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    let offers: Vec<_> = adapters
        .iter()
        .map(wgpu::Adapter::get_info)
        .map(|info| (info.name, info.device_type))
        .collect();
    let wanted = std::env::var(NAME_VARIABLE).ok().filter(|_| !software);
    let chosen = choose(&offers, software, wanted.as_deref())?;
    let name = offers[chosen].0.clone();
    let descriptor = wgpu::DeviceDescriptor {
        required_limits: adapters[chosen].limits(),
        // Sinew pools its buffers itself, so the driver need not set large blocks aside.
        memory_hints: wgpu::MemoryHints::MemoryUsage,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapters[chosen].request_device(&descriptor))
        .map_err(|cause| error!(Io, "{name} cannot be opened ({cause}); update its driver"))?;
    Ok((name, device, queue))
}

/// The position of the best among `offers`.
fn choose(offers: &[(String, DeviceType)], software: bool, wanted: Option<&str>) -> Result<usize> {
    let fits = |(name, kind): &(String, DeviceType)| {
        (*kind == DeviceType::Cpu) == software
            && wanted.is_none_or(|part| name.to_lowercase().contains(&part.to_lowercase()))
    };
    let rank = |&position: &usize| match offers[position].1 {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        _ => 2,
    };
    let fitting = (0..offers.len()).filter(|&position| fits(&offers[position]));
    fitting
        .min_by_key(rank)
        .ok_or_else(|| none_fits(offers, software, wanted))
}

fn none_fits(offers: &[(String, DeviceType)], software: bool, wanted: Option<&str>) -> Error {
    let names: Vec<_> = offers.iter().map(|(name, _)| name.as_str()).collect();
    let found = match names.is_empty() {
        true => String::new(),
        false => format!(", only {}", names.join(" and ")),
    };
    match wanted {
        _ if software => error!(
            Unsupported,
            "there is no software driver{found}; install Mesa's lavapipe, which Debian and Ubuntu call \
             mesa-vulkan-drivers"
        ),
        Some(part) => error!(
            Unsupported,
            "there is no graphics card with {part:?} in its name{found}; change or unset {NAME_VARIABLE}"
        ),
        None => error!(
            Unsupported,
            "there is no graphics card with a driver for Vulkan, Metal or Direct3D 12{found}; install the card's \
             driver, and in a container expose its graphics libraries too"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offers() -> [(String, DeviceType); 3] {
        [
            ("llvmpipe".into(), DeviceType::Cpu),
            ("Small".into(), DeviceType::IntegratedGpu),
            ("Large".into(), DeviceType::DiscreteGpu),
        ]
    }

    #[test]
    fn a_discrete_card_comes_first_unless_another_is_named() {
        assert_eq!(choose(&offers(), false, None).unwrap(), 2);
        assert_eq!(choose(&offers(), false, Some("small")).unwrap(), 1);
        let error = choose(&offers(), false, Some("huge")).unwrap_err();
        assert!(error.to_string().contains(NAME_VARIABLE), "{error}");
    }

    #[test]
    fn a_software_driver_is_taken_only_when_asked_for() {
        assert_eq!(choose(&offers(), true, None).unwrap(), 0);
        assert!(choose(&offers(), false, Some("llvmpipe")).is_err());
        let error = choose(&offers()[..1], false, None).unwrap_err();
        assert!(
            error.to_string().contains("only llvmpipe; install"),
            "{error}"
        );
        let error = choose(&offers()[1..], true, None).unwrap_err();
        assert!(error.to_string().contains("lavapipe"), "{error}");
    }
}
