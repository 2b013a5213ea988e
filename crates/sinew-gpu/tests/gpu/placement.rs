//! Which tensors move, and which may meet.

use sinew_storage::{DType, ErrorKind, Rng};
use sinew_tensor::internal::require_non_negative;
use sinew_tensor::{Combine, Device, Tensor};

use crate::{floats, on_device, random_graph};

#[test]
fn floats_move_and_integers_stay_and_other_floats_are_refused() {
    on_device(|device| {
        let x = Tensor::new([1f32, 2.0])?;
        assert_eq!(
            (x.device(), x.to_device(device)?.device()),
            (Device::CPU, device)
        );
        assert_eq!(x.to_device(device)?.to_string(), x.to_string());
        assert_eq!(
            Tensor::new([1, 2])?.to_device(device)?.device(),
            Device::CPU
        );
        let error = x.convert(DType::F64)?.to_device(device).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DType);
        assert!(error.to_string().contains("convert to f32"), "{error}");
        Ok(())
    });
}

#[test]
fn a_gradient_flows_back_through_a_move() {
    on_device(|device| {
        let x = Tensor::new([1f32, 2.0])?.tracked()?;
        let gradients = x.to_device(device)?.square()?.sum(..)?.backward()?;
        let gradient = gradients.get(&x).unwrap();
        assert_eq!(
            (gradient.device(), floats(gradient)),
            (Device::CPU, vec![2.0, 4.0])
        );
        Ok(())
    });
}

#[test]
fn two_devices_or_a_parameter_left_on_the_cpu_are_errors() {
    on_device(|device| {
        let x = Tensor::new([1f32, 2.0])?;
        let moved = x.to_device(device)?;
        let error = (&moved * x.tracked()?).unwrap_err();
        assert!(error.to_string().contains("is on the cpu"), "{error}");
        on_device(|other| {
            let error = (&moved + x.to_device(other)?).unwrap_err();
            assert!(error.to_string().contains("two devices"), "{error}");
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn data_left_on_the_cpu_is_an_error_whatever_was_computed_from_it() {
    on_device(|device| {
        let g = random_graph(4, 9)?;
        let ids = Tensor::new([0, 2, 1, 1])?;
        let x = Tensor::randn([4, 3], &mut Rng::new(0))?;
        let moved = x.to_device(device)?;
        let mut written = Tensor::zeros([4, 3], DType::F32)?;
        written.scatter_in_place(0, &ids, &x, Combine::Add)?;
        let forgotten = [
            x.clone(),
            x.detach().store()?,
            g.mean(&g.src(&x)?)?,
            x.gather(0, &ids)?.relu()?,
            x.convert(DType::F64)?.convert(DType::F32)?,
            x.convert(DType::U8)?.convert(DType::F32)?,
            ids.one_hot(3, DType::F32)?,
            moved.to_device(Device::CPU)?,
            written,
        ];
        for (number, x) in forgotten.iter().enumerate() {
            let errors = [
                (&moved + x).err(),
                x.matmul_transposed(&moved).err(),
                moved
                    .clone()
                    .scatter_in_place(0, &ids, x, Combine::Add)
                    .err(),
            ];
            for error in errors {
                let error = error.unwrap_or_else(|| panic!("case {number} is accepted"));
                assert!(
                    error.to_string().contains("[4, 3], is on the cpu"),
                    "{error}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn numbers_ids_masks_and_what_is_made_from_sizes_or_degrees_need_no_move() {
    on_device(|device| {
        let g = random_graph(4, 9)?;
        let ids = Tensor::new([0, 2, 1, 1])?;
        let x = Tensor::randn([4, 3], &mut Rng::new(0))?;
        let constants = [
            Tensor::new([2f32])?,
            x.sum(..)?,
            Tensor::zeros([4, 3], DType::F32)?,
            (Tensor::ones([3], DType::F32)? * 0.5)?,
            Tensor::eye(4, DType::F32)?.slice(1, ..3)?,
            g.in_degrees(DType::F32)?
                .sqrt()?
                .gather(0, &ids)?
                .unsqueeze(1)?,
            ids.gt(0)?.unsqueeze(1)?.convert(DType::F32)?,
            x.gt(0)?.select(Tensor::scalar(1f32)?, 0)?,
        ];
        let moved = x.to_device(device)?;
        for constant in &constants {
            let sum = (&moved + constant)?;
            assert_eq!(
                (sum.device(), floats(&sum)),
                (device, floats(&(&x + constant)?))
            );
        }
        Ok(())
    });
}

#[test]
fn a_constant_joins_the_device_once_and_stays_on_the_cpu() {
    on_device(|device| {
        let constant = Tensor::full([10_000], 2f32)?.exp()?;
        let x = Tensor::full([10_000], 1f32)?.to_device(device)?;
        let first = (&x * &constant)?.store()?;
        let peak = device.peak_bytes();
        assert_eq!(
            (first.device(), constant.store()?.device()),
            (device, Device::CPU)
        );
        drop(first);
        let table = Tensor::full([10_000], 3f32)?;
        (&x * &table)?.store()?;
        let with_table = device.peak_bytes();
        (0..5).try_for_each(|_| (&x * &table)?.store().map(drop))?;
        assert!(peak <= with_table && device.peak_bytes() == with_table);
        Ok(())
    });
}

#[test]
fn a_moved_topology_has_its_edges_on_the_device_already() {
    on_device(|device| {
        let edges = 20_000;
        let g = random_graph(10, edges)?.to_device(device)?;
        let before = device.peak_bytes();
        let x = Tensor::ones([10, 2], DType::F32)?
            .to_device(device)?
            .tracked()?;
        g.sum(&g.src(&x)?)?.sum(..)?.backward()?;
        assert!(before > 8 * edges && device.peak_bytes() < before + edges);
        Ok(())
    });
}

#[test]
fn a_check_of_values_waits_for_the_next_read_and_then_names_the_element() {
    on_device(|device| {
        let checked = |values: [f32; 3]| {
            require_non_negative(&Tensor::new(values)?.to_device(device)?, "degree")
        };
        let good = checked([1.0, 0.0, 2.0])?;
        checked([f32::NAN, 1.0, -2.0])?;
        assert_eq!(device.read_backs(), 0);
        let error = good.to_vec::<f32>().unwrap_err();
        assert!(error.to_string().contains("degree 2 is -2"), "{error}");
        assert_eq!(floats(&good), [1.0, 0.0, 2.0]);
        Ok(())
    });
}
