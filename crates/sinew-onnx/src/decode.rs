//! Decoding the protocol buffer, and saying where a damaged one breaks off.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error, try_with_capacity};

use crate::proto::{GraphProto, ModelProto};

/// A protocol buffer holds at most 2 GiB, which is why large models keep their weights in other files.
const MAX_BYTES: u64 = 1 << 31;
const GRAPH_FIELD: (u32, WireType) = (7, WireType::LengthDelimited);

fn check_size(size: u64) -> Result<()> {
    ensure!(
        size <= MAX_BYTES,
        Limit,
        "an ONNX file is at most 2 GiB; larger weights go in external files"
    );
    Ok(())
}

pub(crate) fn file(path: &Path) -> Result<ModelProto> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_size(size)?;
    let mut contents = try_with_capacity(size as usize)?;
    file.take(MAX_BYTES + 1).read_to_end(&mut contents)?;
    bytes(contents)
}

pub(crate) fn bytes(contents: Vec<u8>) -> Result<ModelProto> {
    check_size(contents.len() as u64)?;
    let contents = Bytes::from(contents);
    ModelProto::decode(contents.clone()).map_err(|cause| {
        let error = match last_whole_node(contents) {
            Some(node) => error!(
                Format,
                "the model is cut short or damaged after node {node:?}"
            ),
            None => error!(Format, "this is no ONNX model, or it is cut short: {cause}"),
        };
        error.with_source(cause)
    })
}

/// The name of the last node that decodes, in a file that as a whole does not.
fn last_whole_node(mut rest: Bytes) -> Option<String> {
    loop {
        let (field, wire_type) = decode_key(&mut rest).ok()?;
        if (field, wire_type) == GRAPH_FIELD {
            break;
        }
        skip_field(wire_type, field, &mut rest, DecodeContext::default()).ok()?;
    }
    let length = decode_varint(&mut rest).ok()?;
    rest.truncate(usize::try_from(length).ok()?);
    let mut graph = GraphProto::default();
    // A merge that fails keeps what came before the fault.
    graph.merge(rest).ok();
    Some(graph.node.last()?.label().to_owned())
}
