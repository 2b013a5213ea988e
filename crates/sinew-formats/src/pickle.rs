//! Python 2 pickles, read as data. Nothing is called: an object is only its class's name, arguments and state.

use std::collections::HashMap;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};

use crate::text::lines::excerpt;

const STOP: u8 = b'.';
const NONE: u8 = b'N';
const NEWTRUE: u8 = 0x88;
const NEWFALSE: u8 = 0x89;
const BININT1: u8 = b'K';
const BININT2: u8 = b'M';
const BININT: u8 = b'J';
const SHORT_BINSTRING: u8 = b'U';
const BINSTRING: u8 = b'T';
const EMPTY_TUPLE: u8 = b')';
const EMPTY_LIST: u8 = b']';
const EMPTY_DICT: u8 = b'}';
const TUPLE1: u8 = 0x85;
const TUPLE3: u8 = 0x87;
const TUPLE: u8 = b't';
const GLOBAL: u8 = b'c';
const REDUCE: u8 = b'R';
const NEWOBJ: u8 = 0x81;
const PROTO: u8 = 0x80;
const MARK: u8 = b'(';
const BINPUT: u8 = b'q';
const LONG_BINPUT: u8 = b'r';
const BINGET: u8 = b'h';
const LONG_BINGET: u8 = b'j';
const APPEND: u8 = b'a';
const APPENDS: u8 = b'e';
const SETITEM: u8 = b's';
const SETITEMS: u8 = b'u';
const BUILD: u8 = b'b';

/// The only globals that a pickle may name.
#[derive(Clone, Copy, PartialEq)]
pub enum Global {
    Reconstruct,
    NdArray,
    DType,
    CsrMatrix,
    DefaultDict,
    List,
}

/// Objects refer to each other by their position, so cycles and deep nesting cost nothing.
pub enum Object<'a> {
    None,
    Int(i64),
    Bytes(&'a [u8]),
    /// A tuple or a list; or a dictionary, as keys and values in turn.
    Items(Vec<usize>),
    Global(Global),
    Instance {
        class: Global,
        arguments: usize,
        state: Option<usize>,
    },
}

pub struct Pickle<'a> {
    objects: Vec<Object<'a>>,
    pub root: usize,
}

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut unpickler = Unpickler {
            rest: bytes,
            ..Unpickler::default()
        };
        while unpickler.step()? {}
        Ok(Self {
            root: unpickler.pop()?,
            objects: unpickler.objects,
        })
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn int(&self, at: usize) -> Result<usize> {
        match self.objects[at] {
            Object::Int(value @ 0..) => Ok(value as usize),
            _ => Err(unexpected("a whole number")),
        }
    }

    pub fn bytes(&self, at: usize) -> Result<&'a [u8]> {
        if let Object::Bytes(bytes) = self.objects[at] {
            Ok(bytes)
        } else {
            Err(unexpected("a string"))
        }
    }

    pub fn items(&self, at: usize) -> Result<&[usize]> {
        if let Object::Items(items) = &self.objects[at] {
            Ok(items)
        } else {
            Err(unexpected("a collection"))
        }
    }

    /// The arguments and the state of an instance of `class`; `what` names it in the error.
    pub fn instance(
        &self,
        at: usize,
        expected: Global,
        what: &str,
    ) -> Result<(&[usize], &[usize])> {
        match self.objects[at] {
            Object::Instance {
                class,
                arguments,
                state: Some(state),
            } if class == expected => Ok((self.items(arguments)?, self.items(state)?)),
            _ => Err(unexpected(what)),
        }
    }
}

pub fn unexpected(what: &str) -> sinew_storage::Error {
    error!(
        Format,
        "the pickle does not have {what} where one is expected"
    )
}

/// Pickle's stack machine. The names of the opcodes are those of Python's `pickletools`.
#[derive(Default)]
struct Unpickler<'a> {
    rest: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<usize>,
    marks: Vec<usize>,
    memo: HashMap<u64, usize>,
}

impl<'a> Unpickler<'a> {
    /// Runs one instruction of protocol 2, and says whether more follow.
    fn step(&mut self) -> Result<bool> {
        let opcode = self.take(1)?[0];
        let object = match opcode {
            STOP => return Ok(false),
            NONE => Object::None,
            NEWTRUE | NEWFALSE => Object::Int((opcode == NEWTRUE).into()),
            BININT1 => Object::Int(self.number(1)? as i64),
            BININT2 => Object::Int(self.number(2)? as i64),
            BININT => Object::Int((self.number(4)? as i32).into()),
            SHORT_BINSTRING | BINSTRING => Object::Bytes(
                self.number(if opcode == SHORT_BINSTRING { 1 } else { 4 })
                    .and_then(|len| self.take(len as usize))?,
            ),
            EMPTY_TUPLE | EMPTY_LIST | EMPTY_DICT => Object::Items(Vec::new()),
            TUPLE1..=TUPLE3 => Object::Items(self.pop_last(usize::from(opcode - TUPLE1 + 1))?),
            TUPLE => Object::Items(self.pop_to_mark()?),
            GLOBAL => Object::Global(self.global()?),
            REDUCE | NEWOBJ => match (self.pop()?, self.pop().map(|class| &self.objects[class])?) {
                (_, Object::Global(Global::DefaultDict | Global::List)) => {
                    Object::Items(Vec::new())
                }
                (arguments, &Object::Global(class)) => Object::Instance {
                    class,
                    arguments,
                    state: None,
                },
                _ => return Err(unexpected("a class")),
            },
            _ => return self.step_in_place(opcode).map(|()| true),
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Ok(true)
    }

    /// The instructions that make no object.
    fn step_in_place(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            PROTO => {
                let protocol = self.number(1)?;
                ensure!(
                    protocol == 2,
                    Unsupported,
                    "the pickle has protocol {protocol}; Planetoid's have 2"
                );
            }
            MARK => self.marks.push(self.stack.len()),
            BINPUT | LONG_BINPUT => {
                let key = self.number(if opcode == BINPUT { 1 } else { 4 })?;
                self.memo.insert(key, self.top()?);
            }
            BINGET | LONG_BINGET => {
                let key = self.number(if opcode == BINGET { 1 } else { 4 })?;
                self.stack.push(
                    *self
                        .memo
                        .get(&key)
                        .ok_or_else(|| unexpected("an earlier object"))?,
                );
            }
            APPEND | SETITEM | APPENDS | SETITEMS => {
                let added = match opcode {
                    APPEND => self.pop_last(1)?,
                    SETITEM => self.pop_last(2)?,
                    _ => self.pop_to_mark()?,
                };
                let top = self.top()?;
                let Object::Items(items) = &mut self.objects[top] else {
                    return Err(unexpected("a collection"));
                };
                items.extend(added);
            }
            BUILD => {
                let given = self.pop()?;
                let top = self.top()?;
                let Object::Instance { state, .. } = &mut self.objects[top] else {
                    return Err(unexpected("an object"));
                };
                *state = Some(given);
            }
            _ => bail!(
                Format,
                "the pickle has the instruction {opcode:#04x}, which Planetoid's files do not use"
            ),
        }
        Ok(())
    }

    fn global(&mut self) -> Result<Global> {
        let mut line = || {
            let len = memchr::memchr(b'\n', self.rest).unwrap_or(self.rest.len());
            self.take(len + 1)
                .map(|line| String::from_utf8_lossy(&line[..len]))
        };
        Ok(match format!("{}.{}", line()?, line()?).as_str() {
            "numpy.core.multiarray._reconstruct" => Global::Reconstruct,
            "numpy.ndarray" => Global::NdArray,
            "numpy.dtype" => Global::DType,
            "scipy.sparse.csr.csr_matrix" => Global::CsrMatrix,
            "collections.defaultdict" => Global::DefaultDict,
            "__builtin__.list" => Global::List,
            name => bail!(
                Unsupported,
                "the pickle names {:?}, which is not one of Planetoid's data types",
                excerpt(name)
            ),
        })
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest
            .split_off(..len)
            .ok_or_else(|| error!(Format, "the pickle is cut short"))
    }

    fn number(&mut self, bytes: usize) -> Result<u64> {
        Ok(self
            .take(bytes)?
            .iter()
            .rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn top(&self) -> Result<usize> {
        self.stack
            .last()
            .copied()
            .ok_or_else(|| unexpected("a value"))
    }

    fn pop(&mut self) -> Result<usize> {
        self.stack.pop().ok_or_else(|| unexpected("a value"))
    }

    fn pop_last(&mut self, count: usize) -> Result<Vec<usize>> {
        let start = self
            .stack
            .len()
            .checked_sub(count)
            .ok_or_else(|| unexpected("a value"))?;
        Ok(self.stack.split_off(start))
    }

    fn pop_to_mark(&mut self) -> Result<Vec<usize>> {
        let mark = self
            .marks
            .pop()
            .filter(|&mark| mark <= self.stack.len())
            .ok_or_else(|| unexpected("a mark"))?;
        Ok(self.stack.split_off(mark))
    }
}
