//! Collecting kernels into batches, since a submission costs far more than a dispatch.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sinew_storage::Result;

use super::{Compiled, Gpu, Kernel, lock, lost};

/// The device starts on a batch only once it is submitted, so a longer one would leave it idle.
const MAX_DISPATCHES: usize = 32;
/// The host waits if it is this far ahead of the device, which bounds the memory of waiting uploads.
const MAX_BATCHES_IN_FLIGHT: usize = 32;
/// An upload waits in a copy of its own until its batch is submitted, and until then no freed buffer can take
/// another. So a batch also ends at this many uploaded bytes.
const MAX_UPLOADED_BYTES: usize = 32 << 20;
/// The room for the numbers of one batch's kernels.
const UNIFORM_BYTES: usize = 1 << 18;
/// No driver asks for more alignment of a uniform binding.
const UNIFORM_ALIGNMENT: usize = 256;
/// The most workgroups that every driver allows along one axis.
const MAX_GROUPS_IN_A_ROW: usize = 65_535;

struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    groups: usize,
}

/// The kernels that have not been submitted yet.
pub(super) struct Batch {
    dispatches: Vec<Dispatch>,
    /// What `uniforms` is to hold when they run.
    numbers: Vec<u8>,
    uniforms: wgpu::Buffer,
    uploaded_bytes: usize,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
}

impl Batch {
    pub(super) fn new(device: &wgpu::Device) -> Self {
        Self {
            dispatches: Vec::new(),
            numbers: Vec::new(),
            uniforms: device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: UNIFORM_BYTES as u64,
                usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
                mapped_at_creation: false,
            }),
            uploaded_bytes: 0,
            in_flight: VecDeque::new(),
        }
    }
}

impl Gpu {
    pub(super) fn enqueue(&self, compiled: Compiled, kernel: &Kernel) -> Result<()> {
        let numbers: &[u8] = bytemuck::cast_slice(&kernel.numbers);
        let batch = &mut *lock(&self.batch);
        if batch.numbers.len() + numbers.len() > UNIFORM_BYTES {
            self.submit(batch, |_| {})?;
        }
        let uniform = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &batch.uniforms,
            offset: batch.numbers.len() as u64,
            size: wgpu::BufferSize::new(numbers.len() as u64),
        });
        let shards = kernel.arrays.iter().flat_map(|words| words.shards());
        let entries: Vec<_> = [uniform]
            .into_iter()
            .chain(shards.map(|(buffer, _)| buffer.as_entire_binding()))
            .zip(0..)
            .map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &compiled.layout,
            entries: &entries,
        });
        self.check()?;
        batch.dispatches.push(Dispatch {
            pipeline: compiled.pipeline,
            bindings,
            groups: kernel.groups,
        });
        batch.numbers.extend(numbers);
        let aligned = batch.numbers.len().next_multiple_of(UNIFORM_ALIGNMENT);
        batch.numbers.resize(aligned, 0);
        if batch.dispatches.len() < MAX_DISPATCHES {
            return Ok(());
        }
        self.submit(batch, |_| {})
    }

    /// Counts `bytes` that were written to the queue.
    pub(super) fn note_upload(&self, bytes: usize) -> Result<()> {
        let batch = &mut *lock(&self.batch);
        batch.uploaded_bytes += bytes;
        if batch.uploaded_bytes < MAX_UPLOADED_BYTES {
            return self.check();
        }
        self.submit(batch, |_| {})
    }

    /// Hands the batch to the device, followed by what `after` encodes.
    pub(super) fn submit(
        &self,
        batch: &mut Batch,
        after: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<()> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if !batch.dispatches.is_empty() {
            self.queue.write_buffer(&batch.uniforms, 0, &batch.numbers);
            batch.numbers.clear();
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for dispatch in batch.dispatches.drain(..) {
                let rows = dispatch.groups.div_ceil(MAX_GROUPS_IN_A_ROW);
                pass.set_pipeline(&dispatch.pipeline);
                pass.set_bind_group(0, &dispatch.bindings, &[]);
                pass.dispatch_workgroups(dispatch.groups.div_ceil(rows) as u32, rows as u32, 1);
            }
        }
        after(&mut encoder);
        batch
            .in_flight
            .extend(self.queue.submit([encoder.finish()]));
        batch.uploaded_bytes = 0;
        lock(&self.pool).start_batch();
        if batch.in_flight.len() > MAX_BATCHES_IN_FLIGHT {
            self.wait_for(batch.in_flight.pop_front())?;
        }
        self.check()
    }

    /// Waits for one submission, or else for the latest.
    pub(super) fn wait_for(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let wait = wgpu::PollType::Wait {
            submission_index,
            timeout: None,
        };
        // If the device is lost during the wait, as when its driver restarts, wgpu has no error to return and panics.
        let failure = match catch_unwind(AssertUnwindSafe(|| self.device.poll(wait))) {
            Ok(Ok(_)) => None,
            Ok(Err(cause)) => Some(lost(&self.name, cause)),
            Err(_) => Some(lost(&self.name, "its driver stopped answering")),
        };
        if let Some(error) = failure {
            self.fault.get_or_init(|| error);
        }
        self.check()
    }

    /// Returns once every kernel so far has run.
    pub(crate) fn finish(&self) -> Result<()> {
        self.check()?;
        self.submit(&mut lock(&self.batch), |_| {})?;
        self.wait_for(None)
    }
}
