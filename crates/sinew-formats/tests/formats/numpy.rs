//! NumPy's arrays and archives.

use std::io::{Cursor, Write};

use sinew_formats::{read_npy, read_npz, write_npy, write_npz};
use sinew_storage::{DType, ErrorKind};
use sinew_tensor::Tensor;
use zip::CompressionMethod::{self, Deflated, Stored};

use super::*;

pub fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

pub fn npz<B: AsRef<[u8]>>(method: CompressionMethod, arrays: &[(&str, B)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        let options = zip::write::SimpleFileOptions::default().compression_method(method);
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive.write_all(bytes.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn bytes(shape: &str, data: &[u8]) -> Vec<u8> {
    npy("|u1", "False", shape, data)
}

pub fn pyg_arrays() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("edge_index", bytes("2, 3", &[0, 1, 1, 1, 0, 2])),
        ("x", bytes("4, 2", &[1, 0, 0, 2, 0, 0, 3, 0])),
        ("y", bytes("4, 1", &[1, 0, 1, 0])),
        ("edge_weight", bytes("3,", &[1, 2, 5])),
        ("train_mask", bytes("4,", &[1, 0, 0, 0])),
        ("val_mask", bytes("4,", &[0, 0, 1, 0])),
        ("batch", bytes("4,", &[0, 0, 0, 1])),
    ]
}

pub fn csr_arrays() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("adj_shape", bytes("2,", &[2, 2])),
        ("adj_indptr", bytes("3,", &[0, 0, 1])),
        ("adj_indices", bytes("1,", &[0])),
        ("adj_data", bytes("1,", &[7])),
        ("attr_shape", bytes("2,", &[2, 9])),
        ("attr_indptr", bytes("3,", &[0, 1, 1])),
        ("attr_indices", bytes("1,", &[8])),
        ("attr_data", bytes("1,", &[3])),
        ("labels", bytes("2,", &[1, 0])),
        ("class_names", npy("|S3", "False", "2,", b"no\0yes")),
        (
            "node_names",
            npy(">U1", "False", "2,", b"\0\0\0a\0\0\0\xe9"),
        ),
    ]
}

#[test]
fn fortran_order_and_both_byte_orders_are_read() {
    let values: Vec<i16> = (0..12)
        .map(|at| 300 + at % 2 * 6 + at / 2 % 3 * 2 + at / 6)
        .collect();
    for (descr, encode) in [
        ("<i2", i16::to_le_bytes as fn(i16) -> [u8; 2]),
        (">i2", i16::to_be_bytes),
    ] {
        let data: Vec<_> = values.iter().copied().flat_map(encode).collect();
        let files = Files::new(&[("a.npy", npy(descr, "True", "2, 3, 2", &data))]);
        assert_eq!(
            read_npy(files.path("a.npy"))
                .unwrap()
                .to_vec::<i16>()
                .unwrap(),
            (300..312).collect::<Vec<_>>()
        );
    }
}

#[test]
fn stored_and_deflated_archives_are_read() {
    for method in [Stored, Deflated] {
        let files = Files::new(&[("a.npz", npz(method, &csr_arrays()))]);
        assert_eq!(
            read_npz(files.path("a.npz")).unwrap()["adj_indptr"]
                .to_vec::<u8>()
                .unwrap(),
            [0, 0, 1]
        );
    }
}

#[test]
fn an_object_array_is_refused_by_name() {
    let files = Files::new(&[(
        "a.npz",
        npz(Stored, &[("notes", npy("|O", "False", "", b"\x80\x02N."))]),
    )]);
    assert_mentions(
        &read_npz(files.path("a.npz")).unwrap_err().to_string(),
        &["a.npz", r#""notes""#, "object array"],
    );
}

#[test]
fn a_false_shape_or_a_changed_archive_is_an_error() {
    let mut changed = npz(Stored, &[("a", bytes("6,", b"abcdef"))]);
    let at = changed
        .windows(6)
        .position(|window| window == b"abcdef")
        .unwrap();
    changed[at] = b'z';
    let files = Files::new(&[
        ("a.npy", bytes("1000000, 1000000", &[1])),
        ("b.npy", bytes("1,", &[1, 2])),
        ("c.npz", changed),
    ]);
    assert_eq!(
        ["a.npy", "b.npy"].map(|name| read_npy(files.path(name)).unwrap_err().kind()),
        [ErrorKind::Format; 2]
    );
    assert_mentions(
        &read_npz(files.path("c.npz")).unwrap_err().to_string(),
        &["checksum"],
    );
}

#[test]
fn an_archive_that_declares_too_much_is_refused_before_it_is_unpacked() {
    let mut archive = npz(Deflated, &pyg_arrays());
    // Each entry of the directory gives its unpacked size 24 bytes after its signature.
    for at in 0..archive.len() {
        if archive[at..].starts_with(b"PK\x01\x02") {
            archive[at + 27] = 0xf0;
        }
    }
    let files = Files::new(&[("a.npz", archive)]);
    assert_eq!(
        read_npz(files.path("a.npz")).unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn every_element_type_of_numpy_round_trips() {
    let files = Files::new::<&str>(&[]);
    let numbers = Tensor::from_slice(&[0u8, 1, 1, 0, 0, 1], [2, 3]).unwrap();
    for &dtype in DType::ALL {
        let tensor = numbers.convert(dtype).unwrap();
        if dtype == DType::BF16 {
            assert_mentions(
                write_npy(files.path("a.npy"), &tensor)
                    .unwrap_err()
                    .message(),
                &["bf16"],
            );
            continue;
        }
        write_npy(files.path("a.npy"), &tensor).unwrap();
        write_npz(files.path("a.npz"), [("a", &tensor)]).unwrap();
        for back in [
            &read_npy(files.path("a.npy")).unwrap(),
            &read_npz(files.path("a.npz")).unwrap()["a"],
        ] {
            assert_eq!((back.dtype(), back.shape()), (dtype, tensor.shape()));
            assert_eq!(
                back.convert(DType::U8).unwrap().to_vec::<u8>().unwrap(),
                [0, 1, 1, 0, 0, 1]
            );
        }
    }
}

#[test]
fn an_archive_with_pygs_keys_is_a_graph() {
    let data = read_with(
        "g.npz",
        npz(Stored, &pyg_arrays()[..6]),
        ReadOptions::new().weight("weight"),
    );
    assert_eq!(
        (
            edges(&data),
            numbers(data.edges(), "weight"),
            data.num_nodes()
        ),
        ("0>1 1>2".into(), vec![1.5, 5.0], 4)
    );
    assert_eq!(
        (
            texts(data.nodes(), "label").concat(),
            entries(data.nodes(), "x").remove(3)
        ),
        ("1010".into(), vec![(0, 3.0)])
    );
    assert_eq!(texts(data.nodes(), "split"), ["train", "", "valid", ""]);
    assert_eq!(
        read("g.npz", npz(Stored, &pyg_arrays()))
            .graph_nodes(1)
            .unwrap(),
        3..4
    );
    let short = npz(
        Stored,
        &[pyg_arrays().remove(0), ("x", bytes("2, 1", &[1, 2]))],
    );
    assert_mentions(&refusal("g.npz", short), &["edge_index", "node 2"]);
}

#[test]
fn an_archive_of_csr_parts_is_a_graph() {
    let data = read("g.npz", npz(Deflated, &csr_arrays()));
    assert_eq!(
        (edges(&data), numbers(data.edges(), "weight")),
        ("é>a".into(), vec![7.0])
    );
    assert_eq!(
        (
            texts(data.nodes(), "label").join(" "),
            entries(data.nodes(), "attr")
        ),
        ("yes no".into(), vec![vec![(8, 3.0)], vec![]])
    );
}
