//! Messages on graphs that are hard for a GPU.

use sinew_storage::Result;
use sinew_tensor::{Device, Tensor, Topology};

use crate::{bits, compare, floats, on_device, random, random_graph, solve};

pub fn attention(g: &Topology, x: &Tensor) -> Result<Tensor> {
    let weights = g.softmax(&(g.src(x)? * g.dst(x))?.sum_keepdim(1)?)?;
    g.sum(&(weights * g.src(x))?)
}

#[test]
fn a_hub_of_a_million_edges_loses_none() {
    on_device(|device| {
        let edges = 1_000_000;
        let sources = Vec::from_iter((0..edges).map(|edge| edge % 1000));
        let g = Topology::from_edges(1000, sources, 7)?;
        let ones = Tensor::full([1000], 1f32)?.to_device(device)?;
        assert_eq!(floats(&g.sum(&g.src(&ones)?)?)[7], 1e6);
        let inputs = random(&[&[1000, 2]])?;
        compare(device, "attention", &inputs, &|x| attention(&g, &x[0]))?;
        // Each source has a thousand edges that tie, and the gradient goes to one of them.
        compare(device, "a maximum", &inputs, &|x| g.max(&g.src(&x[0])?)).map(drop)
    });
}

#[test]
fn nan_wins_a_maximum_and_spoils_only_its_own_node() {
    on_device(|device| {
        let g = Topology::from_segments(&[3, 2, 0, 2, 300])?;
        let low = f32::NEG_INFINITY;
        let mut rows = vec![1.0, f32::NAN, f32::NAN, low, low, 2.0, 2.0];
        rows.extend((0..300).map(|row| if row == 200 { f32::NAN } else { 1.0 }));
        let inputs = [Tensor::new(rows)?];
        for reduce in [Topology::max, Topology::min, Topology::sum] {
            let results = compare(device, "a reduction", &inputs, &|x| reduce(&g, &x[0]))?;
            let is_nan = Vec::from_iter(floats(&results[0]).into_iter().map(f32::is_nan));
            assert_eq!(is_nan, [true, false, false, false, true]);
        }
        let weights = compare(device, "a softmax", &inputs, &|x| g.softmax(&x[0]))?;
        assert_eq!(floats(&weights[0])[3..7], [0.0, 0.0, 0.5, 0.5]);
        Ok(())
    });
}

#[test]
fn graphs_without_edges_nodes_or_columns_give_what_the_cpu_gives() {
    on_device(|device| {
        for (nodes, edges, width) in [(5, 0, 3), (0, 0, 3), (5, 9, 0)] {
            let g = random_graph(nodes, edges)?;
            let inputs = random(&[&[nodes, width], &[width, 2]])?;
            compare(device, "an empty graph", &inputs, &|x| {
                (attention(&g, &x[0])? + g.max(&g.src(&x[0])?))?.matmul(&x[1])
            })?;
        }
        Ok(())
    });
}

#[test]
fn a_message_with_more_inputs_than_a_shader_has_bindings_is_cut() {
    on_device(|device| {
        let g = random_graph(10, 40)?;
        let inputs = random(&[&[40usize, 2][..]; 140])?;
        let sum = |x: &[Tensor]| {
            g.sum(
                &x.iter()
                    .try_fold(g.src(&x[0].slice(0, ..10)?)?, |sum, x| sum + x)?
                    .detach(),
            )
        };
        compare(device, "a sum", &inputs, &sum)?;
        compare(device, "a concatenation", &inputs, &|x| {
            g.sum(&Tensor::concat(x, 1)?.detach())
        })
        .map(drop)
    });
}

#[test]
fn a_message_that_is_rearranged_again_and_again_does_not_explode() {
    on_device(|device| {
        let g = random_graph(10, 40)?;
        let turn = |x: Tensor, _| Tensor::concat(&[x.slice(1, 1..)?, x.slice(1, ..1)?], 1);
        let model = |x: &[Tensor]| {
            g.sum(
                &(0..16)
                    .try_fold((g.src(&x[0])? - g.dst(&x[0]))?, turn)?
                    .detach(),
            )
        };
        compare(device, "rotations", &random(&[&[10, 4]])?, &model).map(drop)
    });
}

#[test]
fn threads_that_share_a_device_get_the_bits_that_one_gets() {
    on_device(|device| {
        let g = random_graph(200, 2000)?;
        let inputs = random(&[&[200, 8]])?;
        let run = |scale: usize| {
            bits(&solve(device, &inputs, &|x| attention(&g, &(&x[0] * scale)?)).unwrap())
        };
        let alone = [1, 2, 3].map(run);
        std::thread::scope(|scope| {
            for (scale, alone) in (1..).zip(&alone) {
                scope.spawn(move || (0..10).for_each(|_| assert!(run(scale) == *alone)));
            }
        });
        assert_ne!(device, Device::CPU);
        Ok(())
    });
}
