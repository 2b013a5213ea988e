//! An open device: its memory, its compiled shaders and its queue.

mod adapter;
mod memory;
mod queue;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};

use foldhash::HashMap;
use sinew_kernel::Counters;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};

use self::memory::Pool;
pub(crate) use self::memory::{WORD, Word, Words};
use self::queue::Batch;
use crate::GpuOptions;

/// A model has a few hundred shaders. The bound only stops a loop that makes new ones for ever.
const MAX_SHADERS: usize = 4096;
/// Some drivers allow a million buffers in a shader, but each one costs time in every dispatch.
const MAX_BINDINGS: usize = 128;

pub(crate) struct Gpu {
    pub(crate) name: String,
    pub(crate) is_software: bool,
    pub(crate) counters: Counters,
    /// The words in one buffer, a power of two. A longer array is cut into shards of this many.
    pub(crate) shard_len: usize,
    /// The most buffers that one shader can use.
    pub(crate) max_bindings: usize,
    device: wgpu::Device,
    queue: wgpu::Queue,
    pool: Mutex<Pool>,
    batch: Mutex<Batch>,
    shaders: Mutex<HashMap<String, Compiled>>,
    /// The first failure that the driver reported. Results after it cannot be trusted, so every call repeats it.
    fault: Arc<OnceLock<Error>>,
    /// The id of the process that opened it.
    process: u32,
}

/// A shader with its arguments.
pub(crate) struct Kernel {
    /// The key of the compiled shader.
    pub(crate) code: String,
    /// Makes the whole source of `code`, which only its first launch needs.
    pub(crate) complete: fn(&str) -> String,
    /// Binding 0.
    pub(crate) numbers: Vec<u32>,
    /// Their shards are the bindings from 1 on.
    pub(crate) arrays: Vec<Words>,
    pub(crate) groups: usize,
}

#[derive(Clone)]
struct Compiled {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

/// Nothing is left half done under these locks, so a poisoned one still holds good data.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn lost(name: &str, cause: impl std::fmt::Display) -> Error {
    error!(
        Io,
        "the device {name} was lost, and its tensors with it ({cause}); start the program again from its last \
         checkpoint, and if this recurs, update the driver or use the cpu"
    )
}

fn out_of_memory(name: &str, cause: impl std::fmt::Display) -> Error {
    error!(
        OutOfMemory,
        "{name} has too little memory: {cause}; use smaller batches or a narrower model, or the cpu"
    )
}

impl Gpu {
    pub(crate) fn open(options: GpuOptions) -> Result<Self> {
        let (name, device, queue) = adapter::open(options.software)?;
        let limits = device.limits();
        let binding_bytes = limits
            .max_storage_buffer_binding_size
            .min(limits.max_buffer_size)
            .min(options.binding_bytes.unwrap_or(usize::MAX) as u64)
            .min(1 << 31);
        // Metal counts the uniform buffer and one of wgpu's own among a shader's buffers.
        let bindings = limits
            .max_storage_buffers_per_shader_stage
            .min(limits.max_buffers_and_acceleration_structures_per_shader_stage - 2);
        let gpu = Self {
            is_software: options.software,
            counters: Counters::new(),
            shard_len: 1 << (binding_bytes as usize / WORD).ilog2(),
            max_bindings: MAX_BINDINGS.min(bindings as usize),
            pool: Mutex::new(Pool::new(options.memory_bytes)),
            batch: Mutex::new(Batch::new(&device)),
            shaders: Mutex::default(),
            fault: Arc::default(),
            process: std::process::id(),
            name,
            device,
            queue,
        };
        gpu.record_faults();
        Ok(gpu)
    }

    /// Left to itself, wgpu would panic.
    fn record_faults(&self) {
        let name = self.name.clone();
        let fault = self.fault.clone();
        self.device
            .set_device_lost_callback(move |reason, message| {
                fault.get_or_init(|| lost(&name, format!("{reason:?} {message}").trim_end()));
            });
        let name = self.name.clone();
        let fault = self.fault.clone();
        self.device.on_uncaptured_error(Arc::new(move |cause| {
            fault.get_or_init(|| match cause {
                wgpu::Error::OutOfMemory { .. } => out_of_memory(&name, "the driver ran out"),
                _ => error!(
                    Unsupported,
                    "the driver of {name} refused a call; update it, or use the cpu. It says: {cause}"
                ),
            });
        }));
    }

    /// Every way into the driver starts here. A child of `fork` has the driver's memory but not its threads, so it
    /// would wait for ever.
    fn check(&self) -> Result<()> {
        ensure!(
            self.process == std::process::id(),
            Unsupported,
            "{} was opened before this process was forked, and cannot be used in it; start the process afresh, as \
             Python's \"spawn\" does, or use the cpu",
            self.name
        );
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    /// The result of `work`, unless the driver ran out of memory for it.
    fn if_memory_allows<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let result = work();
        pollster::block_on(scope.pop()).is_none().then_some(result)
    }

    fn compiled(&self, kernel: &Kernel) -> Result<Compiled> {
        if let Some(known) = lock(&self.shaders).get(&kernel.code) {
            return Ok(known.clone());
        }
        let module = self
            .device
            .create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Wgsl((kernel.complete)(&kernel.code).into()),
            });
        let pipeline = self
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
        self.check()?;
        let compiled = Compiled {
            layout: pipeline.get_bind_group_layout(0),
            pipeline,
        };
        let mut shaders = lock(&self.shaders);
        if shaders.len() >= MAX_SHADERS {
            shaders.clear();
        }
        shaders.insert(kernel.code.clone(), compiled.clone());
        Ok(compiled)
    }

    /// Has `kernel` run after all earlier ones. It returns long before that.
    pub(crate) fn launch(&self, kernel: Kernel) -> Result<()> {
        if kernel.groups == 0 {
            return Ok(());
        }
        self.check()?;
        let bindings: usize = kernel.arrays.iter().map(Words::num_shards).sum();
        ensure!(
            bindings <= self.max_bindings,
            Limit,
            "the tensors of one operation fill {bindings} buffers of {} bytes, but {} allows {}; use smaller \
             batches, or the cpu",
            self.shard_len * WORD,
            self.name,
            self.max_bindings
        );
        let compiled = self.compiled(&kernel)?;
        self.enqueue(compiled, &kernel)
    }

    /// A copy of `bytes`, which are words.
    pub(crate) fn write(&'static self, word: Word, bytes: &[u8]) -> Result<Words> {
        let words = self.allocate_for_upload(word, bytes.len() / WORD)?;
        for ((buffer, _), bytes) in words.shards().zip(bytes.chunks(self.shard_len * WORD)) {
            self.if_memory_allows(|| self.queue.write_buffer(buffer, 0, bytes))
                .ok_or_else(|| out_of_memory(&self.name, "there is no room for an upload"))?;
        }
        self.note_upload(bytes.len())?;
        Ok(words)
    }

    /// Copies `words` into `out`, once all earlier kernels have run.
    pub(crate) fn read(&self, words: &Words, mut out: &mut [u8]) -> Result<()> {
        self.check()?;
        self.counters.read_backs.fetch_add(1, Ordering::Relaxed);
        for (buffer, range) in words.shards() {
            let size = range.len() * WORD;
            let descriptor = wgpu::BufferDescriptor {
                label: None,
                size: size as u64,
                usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
                mapped_at_creation: false,
            };
            let staging = self
                .if_memory_allows(|| self.device.create_buffer(&descriptor))
                .ok_or_else(|| out_of_memory(&self.name, "there is no room for a download"))?;
            self.submit(&mut lock(&self.batch), |encoder| {
                let start = (range.start * WORD) as u64;
                encoder.copy_buffer_to_buffer(buffer, start, &staging, 0, size as u64);
            })?;
            // Another thread that is waiting for the device may be the one that gets the answer.
            let (answer, answered) = mpsc::channel();
            staging.map_async(wgpu::MapMode::Read, .., move |result| {
                _ = answer.send(result)
            });
            self.wait_for(None)?;
            _ = answered.recv();
            self.check()?;
            let view = staging.get_mapped_range(..);
            let view = view.map_err(|cause| lost(&self.name, cause))?;
            let (own, rest) = out.split_at_mut(size);
            own.copy_from_slice(&view);
            out = rest;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::ErrorKind;

    use super::*;

    #[test]
    fn a_device_of_another_process_is_refused_before_its_driver_is_called() -> Result<()> {
        let Some(options) = crate::testing::options() else {
            return Ok(());
        };
        let mut gpu = Gpu::open(options)?;
        gpu.process += 1;
        let gpu: &Gpu = Box::leak(Box::new(gpu));
        let errors = [
            gpu.allocate(Word::Float, 8).err(),
            gpu.write(Word::Float, &[0; 8]).err(),
            gpu.finish().err(),
        ];
        for error in errors.map(Option::unwrap) {
            assert!(error.to_string().contains("forked"), "{error}");
        }
        assert_eq!(gpu.counters.peak_bytes.load(Ordering::Relaxed), 0);
        Ok(())
    }

    #[test]
    fn a_lost_device_is_an_error_in_every_later_call() -> Result<()> {
        let Some(options) = crate::testing::options() else {
            return Ok(());
        };
        let gpu: &Gpu = Box::leak(Box::new(Gpu::open(options)?));
        let words = gpu.write(Word::Float, &[0; 8])?;
        gpu.device.destroy();
        let errors = [
            gpu.read(&words, &mut [0; 8]).err(),
            gpu.write(Word::Float, &[0; 8]).err(),
            gpu.allocate(Word::Float, 8).err(),
            gpu.launch(crate::wgsl::map(1, 1, &|_, _| {})).err(),
            gpu.finish().err(),
        ];
        for error in errors.map(Option::unwrap) {
            assert_eq!(error.kind(), ErrorKind::Io, "{error}");
            assert!(error.to_string().contains("was lost"), "{error}");
        }
        Ok(())
    }
}
