//! What the device's memory holds, and what happens at its limits.

use sinew_storage::{DType, ErrorKind, Result, Rng};
use sinew_tensor::{Combine, Tensor, Topology};

use crate::messages::attention;
use crate::{bits, compare, floats, on_device, random, random_graph, solve, with_options};

/// A message with a product for each edge, which no rewrite can move to the nodes.
fn edge_network(g: &Topology, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    g.sum(&(g.src(x)? * g.dst(x))?.matmul(weight)?.tanh()?)
}

#[test]
fn tensors_larger_than_a_binding_give_the_same_bits() {
    on_device(|roomy| {
        let g = random_graph(700, 3000)?;
        let inputs = random(&[&[700, 8], &[8, 8], &[3, 8]])?;
        let ids = Tensor::from_ids(Vec::from_iter((0..650).rev()))?;
        let kinds = Tensor::from_ids(Vec::from_iter((0..3000).map(|edge| edge % 3)))?;
        let model = |x: &[Tensor]| {
            let h = (attention(&g, &x[0])? + edge_network(&g, &x[0], &x[1]))?;
            let h =
                g.max(&(g.src(&h)? * x[2].gather(0, &kinds))?.dropout(0.2, &mut Rng::new(0))?)?;
            h.scatter(0, &ids, &x[0].slice(0, 50..)?, Combine::Add)
        };
        let whole = compare(roomy, "one binding", &inputs, &model)?;
        // The nodes' rows take two buffers, and the products on the edges many chunks.
        with_options(
            |options| options.binding_bytes(16 << 10),
            |cramped| {
                assert!(bits(&solve(cramped, &inputs, &model)?) == bits(&whole));
                assert_eq!(cramped.host_fallbacks(), 0);
                Ok(())
            },
        );
        Ok(())
    });
}

#[test]
fn a_tensor_of_more_shards_than_a_shader_can_bind_moves_whole_but_is_refused_in_an_operation() {
    with_options(
        |options| options.binding_bytes(1 << 10),
        |device| {
            let x = &random(&[&[40_000]])?[0];
            let moved = x.to_device(device)?;
            assert_eq!(floats(&moved.slice(0, 300..)?), floats(x)[300..]);
            let error = moved.exp()?.store().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Limit);
            assert!(error.to_string().contains("smaller batches"), "{error}");
            Ok(())
        },
    );
}

#[test]
fn products_on_edges_take_memory_for_a_chunk_and_not_for_every_edge() {
    let (nodes, edges, width) = (500, 100_000, 32);
    with_options(
        |options| options.binding_bytes(1 << 20),
        |device| {
            let g = random_graph(nodes, edges)?;
            let inputs = random(&[&[nodes, width], &[width, width]])?;
            compare(device, "an edge network", &inputs, &|x| {
                edge_network(&g, &x[0], &x[1])
            })?;
            let peak = device.peak_bytes();
            assert!(peak < edges * width * 4 / 2, "{peak} bytes");
            Ok(())
        },
    );
}

#[test]
fn later_steps_take_the_buffers_of_earlier_ones() {
    on_device(|device| {
        let g = random_graph(300, 3000)?;
        let x = [random(&[&[300, 16]])?[0].to_device(device)?];
        let peak_after = |steps: usize| {
            for _ in 0..steps {
                solve(device, &x, &|x| attention(&g, &x[0]))?;
                device.wait()?;
            }
            Ok::<_, sinew_storage::Error>(device.peak_bytes())
        };
        assert_eq!(peak_after(3)?, peak_after(20)?);
        assert_eq!(device.read_backs(), 0);
        Ok(())
    });
}

#[test]
fn an_upload_does_not_overwrite_what_a_waiting_kernel_reads() {
    on_device(|device| {
        let doubled = |value: f32| (Tensor::full([64], value)?.to_device(device)? * 2)?.store();
        let results = [doubled(1.0)?, doubled(2.0)?, doubled(3.0)?];
        assert_eq!(results.map(|result| floats(&result)[0]), [2.0, 4.0, 6.0]);
        Ok(())
    });
}

#[test]
fn uploads_with_no_kernel_between_them_take_the_buffers_of_earlier_ones() {
    on_device(|device| {
        let mebibytes = 8;
        let x = Tensor::zeros([mebibytes << 18], DType::F32)?;
        (0..32).try_for_each(|_| x.to_device(device).map(drop))?;
        assert!(device.peak_bytes() <= (8 * mebibytes) << 20);
        Ok(())
    });
}

#[test]
fn too_little_memory_is_an_error_that_the_device_outlives() {
    with_options(
        |options| options.memory_bytes(1 << 20),
        |device| {
            let kibibytes =
                |count: usize| Tensor::ones([count, 256], DType::F32)?.to_device(device);
            let held = kibibytes(600)?;
            let error = held.exp()?.store().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory);
            assert!(error.to_string().contains("smaller batches"), "{error}");
            drop(held);
            // The idle buffer is too small for this one, and must make way.
            assert_eq!(floats(&kibibytes(900)?.sum(..)?), [900.0 * 256.0]);
            Ok(())
        },
    );
}
