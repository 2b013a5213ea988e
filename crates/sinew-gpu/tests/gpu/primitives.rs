//! Operations on whole tensors, and their gradients.

use sinew_storage::{ErrorKind, Rng};
use sinew_tensor::{Combine, Tensor};

use crate::{compare, floats, on_device, random, with_options};

#[test]
fn products_of_every_size_of_tile_and_any_depth_are_the_cpus() {
    on_device(|device| {
        let sizes = [
            [1, 1, 1],
            [3, 0, 2],
            [17, 33, 5],
            [70, 20, 65],
            [9000, 3, 130],
            [2, 70_000, 3],
        ];
        for [rows, depth, columns] in sizes {
            let inputs = random(&[&[rows, depth], &[depth, columns]])?;
            compare(
                device,
                &format!("{rows} by {depth} by {columns}"),
                &inputs,
                &|x| x[0].matmul(&x[1]),
            )?;
        }
        let deep = random(&[&[3, 9000], &[2, 9000]])?;
        compare(device, "deep rows", &deep, &|x| {
            x[0].matmul_transposed(&x[1])
        })?;
        let batched = random(&[&[2, 1, 5, 4], &[3, 4, 6]])?;
        compare(device, "batches", &batched, &|x| x[0].matmul(&x[1]))?;
        let heads = random(&[&[40, 3, 1, 4], &[3, 4, 6]])?;
        compare(device, "heads", &heads, &|x| x[0].matmul(&x[1])).map(drop)
    });
}

#[test]
fn reductions_along_any_axis_and_of_any_length_are_the_cpus() {
    on_device(|device| {
        for shape in [&[5, 20, 9][..], &[300, 300], &[600_000, 1]] {
            let inputs = random(&[shape])?;
            for axis in 0..shape.len() as isize {
                let what = format!("axis {axis} of {shape:?}");
                compare(device, &what, &inputs, &|x| x[0].sum(axis))?;
                // Rounding makes ties, which the first wins.
                compare(device, &what, &inputs, &|x| {
                    (&x[0] - x[0].detach() + x[0].round()?)?.max(axis)
                })?;
                compare(device, &what, &inputs, &|x| x[0].round()?.argmin(axis))?;
            }
        }
        compare(device, "a product", &random(&[&[4, 3]])?, &|x| x[0].prod(0))?;
        compare(device, "no terms", &random(&[&[0, 3]])?, &|x| {
            x[0].sum(0) + x[0].prod(0)?
        })
        .map(drop)
    });
}

#[test]
fn gathers_and_scatters_are_the_cpus_with_repeated_and_negative_indices() {
    on_device(|device| {
        let rng = &mut Rng::new(0);
        let ids = Tensor::new(Vec::from_iter((0..500).map(|_| rng.below(3) as i64 - 1)))?;
        let inputs = random(&[&[2, 4, 3], &[2, 500, 3]])?;
        compare(device, "a gather", &inputs[..1], &|x| x[0].gather(1, &ids))?;
        for combine in [Combine::Replace, Combine::Add] {
            compare(device, &format!("{combine:?}"), &inputs, &|x| {
                x[0].scatter(1, &ids, &x[1], combine)
            })?;
        }
        for combine in [Combine::Max, Combine::Min, Combine::Multiply] {
            let scatter = |x: &[Tensor]| {
                x[0].detach()
                    .scatter(1, &ids, &((x[1].detach() * 0.01)? + 1)?, combine)
            };
            compare(device, &format!("{combine:?}"), &inputs, &scatter)?;
        }
        let few = Tensor::new([900, 3, 900])?;
        compare(device, "a few rows", &random(&[&[1000, 2]])?, &|x| {
            x[0].gather(0, &few)
        })?;
        let keys = Tensor::from_ids(Vec::from_iter((0..9000).map(|_| rng.below(5))))?;
        let inputs = random(&[&[6, 4], &[9000, 4]])?;
        compare(device, "a lookup", &inputs, &|x| {
            x[0].gather(0, &keys)? * &x[1]
        })
        .map(drop)
    });
}

#[test]
fn a_scatter_in_place_leaves_clones_alone_and_a_wrong_index_changes_nothing() {
    on_device(|device| {
        let mut x = Tensor::new([1f32, 2.0, 3.0])?.to_device(device)?;
        let earlier = x.clone();
        let value = Tensor::new([5f32])?;
        x.scatter_in_place(0, &Tensor::new([1])?, &value, Combine::Add)?;
        x.scatter_in_place(0, &Tensor::new([0])?, &value, Combine::Replace)?;
        let error = x.scatter_in_place(0, &Tensor::new([3])?, &value, Combine::Add);
        assert_eq!(error.unwrap_err().kind(), ErrorKind::OutOfRange);
        assert_eq!(
            [floats(&earlier), floats(&x)],
            [[1.0, 2.0, 3.0], [5.0, 7.0, 3.0]]
        );
        Ok(())
    });
}

#[test]
fn rearranged_tensors_are_the_cpus() {
    on_device(|device| {
        let inputs = random(&[&[6, 4, 5], &[1, 4, 1]])?;
        compare(device, "a permutation", &inputs, &|x| {
            (&x[0] * &x[1])?.permute(&[2, 0, 1])
        })?;
        compare(device, "slices", &inputs[..1], &|x| {
            x[0].slice(0, 2..5)?.slice(2, 1..3)
        })?;
        compare(device, "a reversal", &inputs[..1], &|x| {
            x[0].slice_step(0, -1, isize::MIN, -1)?
                .slice_step(2, 4, 0, -2)
        })?;
        for axis in 0..3 {
            let join = |x: &[Tensor]| {
                Tensor::concat(&[&x[0], &x[0].slice(axis, ..0)?, &x[0].exp()?], axis)
            };
            compare(device, "a concatenation", &inputs[..1], &join)?;
        }
        let scalars = random(&[&[], &[]])?;
        compare(device, "scalars", &scalars, &|x| {
            x[0].gt(&x[1])?.select(x[0].exp(), &x[1] * &x[0])
        })
        .map(drop)
    });
}

#[test]
fn what_a_gpu_lacks_goes_through_the_host_and_is_counted() {
    with_options(
        |options| options,
        |device| {
            let inputs = random(&[&[9]])?;
            compare(device, "a running sum", &inputs, &|x| {
                x[0].detach().cumsum(0)
            })?;
            assert_eq!(device.host_fallbacks(), 1);
            compare(device, "a sort", &inputs, &|x| Ok(x[0].sort(0)?.0))?;
            assert_eq!(device.host_fallbacks(), 2);
            Ok(())
        },
    );
}
