//! Writing shaders in WGSL.
//!
//! A kernel is given closures that write the code for one element. They ask the [`Shader`] for each array and number
//! that they need, so a shader's text and its arguments are made together, and the text is the key of the cache.

mod elements;
mod fold;
mod product;

use std::fmt::{Display, Write};

pub(crate) use self::fold::{Fold, Partial};
pub(crate) use self::product::Product;
use crate::driver::{Kernel, Word, Words};

/// The threads in a workgroup, which is the most that every driver allows.
const GROUP: usize = 256;
/// With this many threads, a kernel is worth compiling for its widths, which turns divisions into shifts and
/// products. Smaller ones get their widths as numbers, and so share their shaders.
const MIN_THREADS_TO_SPECIALISE: usize = 1 << 16;
/// A larger size is likely to be a count of rows, which would need a new shader for each batch.
const MAX_LITERAL_SIZE: usize = 1024;

/// Functions that shaders may call, with an empty line after each. Each comes after those that it calls.
const LIBRARY: &str = include_str!("wgsl/library.wgsl");

/// An expression. It is a name, a literal or a call, so it needs no brackets where it is used.
pub(crate) type Code = String;

/// The code of an element, given those of its coordinates.
pub(crate) type Element<'a, const N: usize, T = Code> = &'a dyn Fn(&mut Shader, [&str; N]) -> T;

/// The code that does something with a value, given those of its coordinates.
pub(crate) type Consumer<'a, const N: usize, T = str> = &'a dyn Fn(&mut Shader, [&str; N], &T);

/// An array of floats that a shader reads.
#[derive(Clone)]
pub(crate) enum Operand {
    /// A single element.
    Number(f32),
    Words(Words),
}

struct Binding {
    words: Words,
    is_written: bool,
}

/// A shader that is being written. Its body knows `group`, the number of the workgroup, and `lane`, that of the
/// thread within it.
pub(crate) struct Shader {
    globals: String,
    body: String,
    numbers: Vec<u32>,
    bindings: Vec<Binding>,
    names: usize,
    is_specialised: bool,
}

impl Shader {
    fn new(threads: usize) -> Self {
        Self {
            globals: String::new(),
            body: String::new(),
            // The library needs a 0 that the compiler cannot see.
            numbers: vec![0],
            bindings: Vec::new(),
            names: 0,
            is_specialised: threads >= MIN_THREADS_TO_SPECIALISE,
        }
    }

    pub(crate) fn line(&mut self, line: impl Display) {
        // Writing to a string cannot fail.
        _ = writeln!(self.body, "{line}");
    }

    fn global(&mut self, line: impl Display) {
        _ = writeln!(self.globals, "{line}");
    }

    fn declare(&mut self, keyword: &str, value: impl Display) -> Code {
        self.names += 1;
        let name = format!("v{}", self.names);
        self.line(format_args!("{keyword} {name} = {value};"));
        name
    }

    /// A name for `value`.
    pub(crate) fn name(&mut self, value: impl Display) -> Code {
        self.declare("let", value)
    }

    /// A variable that starts as `value`.
    pub(crate) fn variable(&mut self, value: impl Display) -> Code {
        self.declare("var", value)
    }

    /// A `u32` that may differ between runs of this shader. It is the low 32 bits of `value`.
    pub(crate) fn number(&mut self, value: usize) -> Code {
        let position = self.numbers.len();
        self.numbers.push(value as u32);
        format!("numbers[{}][{}]", position / 4, position % 4)
    }

    /// As [`Shader::number`], for an `f32`.
    pub(crate) fn float(&mut self, value: f32) -> Code {
        format!("bitcast<f32>({})", self.number(value.to_bits() as usize))
    }

    /// A `u32` that is likely to be the same in every run, such as a width.
    pub(crate) fn size(&mut self, size: usize) -> Code {
        if size == 1 || (self.is_specialised && size <= MAX_LITERAL_SIZE) {
            format!("{size}u")
        } else {
            self.number(size)
        }
    }

    /// `outer * size + inner`.
    pub(crate) fn join(&mut self, outer: &str, size: usize, inner: &str) -> Code {
        let size = self.size(size);
        self.name(format_args!("{outer} * {size} + {inner}"))
    }

    /// The quotient and the remainder of `index` by `size`.
    pub(crate) fn split(&mut self, index: &str, size: usize) -> [Code; 2] {
        if size <= 1 {
            return [index.to_owned(), "0u".to_owned()];
        }
        let size = self.size(size);
        let outer = self.name(format_args!("{index} / {size}"));
        let inner = self.name(format_args!("{index} - {outer} * {size}"));
        [outer, inner]
    }

    /// `index + offset`, for an offset that may differ between runs.
    pub(crate) fn offset(&mut self, index: &str, offset: usize) -> Code {
        let offset = self.number(offset);
        self.name(format_args!("{index} + {offset}"))
    }

    fn bind(&mut self, words: &Words) -> usize {
        let known = self.bindings.iter().position(|own| own.words.is(words));
        known.unwrap_or_else(|| {
            self.bindings.push(Binding {
                words: words.clone(),
                is_written: false,
            });
            self.bindings.len() - 1
        })
    }

    /// The word at `index`.
    pub(crate) fn read(&mut self, words: &Words, index: impl Display) -> Code {
        // A buffer cannot be empty, and the code for an element of an empty array never runs.
        if words.len() == 0 {
            return format!("{}()", type_name(words.word));
        }
        let array = self.bind(words);
        self.name(format_args!("read{array}({index})"))
    }

    /// The element at `index`.
    pub(crate) fn load(&mut self, operand: &Operand, index: impl Display) -> Code {
        match operand {
            &Operand::Number(value) => self.float(value),
            Operand::Words(words) => self.read(words, index),
        }
    }

    /// Sets the word at `index`.
    pub(crate) fn write(&mut self, words: &Words, index: impl Display, value: impl Display) {
        let array = self.bind(words);
        self.bindings[array].is_written = true;
        self.line(format_args!("write{array}({index}, {value});"));
    }

    /// Declares the shards of one array, from binding `first` on, and the functions that read and write it.
    fn declare_array(&mut self, array: usize, binding: &Binding, first: usize) {
        let Binding { words, is_written } = binding;
        let word = type_name(words.word);
        let access = if *is_written { "read_write" } else { "read" };
        let last = first + words.num_shards() - 1;
        for shard in first..=last {
            self.global(format_args!(
                "@group(0) @binding({shard}) var<storage, {access}> shard{shard}: array<{word}>;"
            ));
        }
        let start = self.number(words.start());
        let in_shard = |statement: &dyn Fn(usize) -> String| {
            let mut code = format!("var at = index + {start}; ");
            for shard in first..last {
                let len = words.shard_len();
                let statement = statement(shard);
                _ = write!(code, "if at < {len}u {{ {statement} }} at -= {len}u; ");
            }
            code + &statement(last)
        };
        let read = in_shard(&|shard| format!("return shard{shard}[at];"));
        self.global(format_args!(
            "fn read{array}(index: u32) -> {word} {{ {read} }}"
        ));
        if *is_written {
            let write = in_shard(&|shard| format!("shard{shard}[at] = value; return;"));
            self.global(format_args!(
                "fn write{array}(index: u32, value: {word}) {{ {write} }}"
            ));
        }
    }

    fn finish(mut self, groups: usize) -> Kernel {
        let bindings = std::mem::take(&mut self.bindings);
        let mut first = 1;
        for (array, binding) in bindings.iter().enumerate() {
            // Only a kernel without threads writes to an empty array.
            if groups > 0 {
                self.declare_array(array, binding, first);
            }
            first += binding.words.num_shards();
        }
        let vectors = self.numbers.len().div_ceil(4);
        self.numbers.resize(4 * vectors, 0);
        let Self { globals, body, .. } = self;
        let code = format!(
            "@group(0) @binding(0) var<uniform> numbers: array<vec4<u32>, {vectors}>;\n\
             {globals}\
             @compute @workgroup_size({GROUP})\n\
             fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>, \
             @builtin(local_invocation_index) lane: u32) {{\n\
             let group = id.y * grid.x + id.x;\n\
             {body}}}\n"
        );
        Kernel {
            code,
            complete: with_library,
            numbers: self.numbers,
            arrays: bindings.into_iter().map(|binding| binding.words).collect(),
            groups,
        }
    }
}

/// `code` with the functions of the library that it calls.
fn with_library(code: &str) -> String {
    let mut source = code.to_owned();
    for function in LIBRARY.replace('\r', "").rsplit("\n\n") {
        let name = function
            .split_once("fn ")
            .and_then(|(_, rest)| rest.split_inclusive('(').next());
        if name.is_some_and(|name| source.contains(name)) {
            source = source + "\n" + function + "\n";
        }
    }
    source
}

fn type_name(word: Word) -> &'static str {
    match word {
        Word::Float => "f32",
        Word::Index => "u32",
    }
}

/// The kernel that runs `body` once for each row and column. Neighbouring threads have neighbouring columns.
pub(crate) fn map(rows: usize, width: usize, body: Element<2, ()>) -> Kernel {
    let threads = rows * width;
    let mut shader = Shader::new(threads);
    let count = shader.number(threads);
    let item = shader.name(format_args!("group * {GROUP}u + lane"));
    shader.line(format_args!("if {item} >= {count} {{ return; }}"));
    let [row, column] = shader.split(&item, width);
    body(&mut shader, [&row, &column]);
    shader.finish(threads.div_ceil(GROUP))
}
