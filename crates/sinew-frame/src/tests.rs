use sinew_storage::{DType, Error, ErrorKind, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{Type, from_sparse_rows, parameter, to_array};

use crate::{Column, Frame, Initializer, Registry};

fn floats(values: &[f32]) -> Tensor {
    Tensor::new(values).unwrap()
}

fn frame(columns: &[(&str, &[f32])]) -> Frame {
    Frame::from_fields(columns.iter().map(|(name, values)| (name, floats(values)))).unwrap()
}

fn values(frame: &Frame, name: &str) -> Vec<f32> {
    frame.get(name).unwrap().to_vec().unwrap()
}

fn names(frame: &Frame) -> Vec<&str> {
    frame.iter().map(|(name, _)| name).collect()
}

fn address(tensor: &Tensor) -> usize {
    to_array(tensor).unwrap().data::<u8>().as_ptr().addr()
}

fn bytes(frame: &Frame) -> Vec<u8> {
    postcard::to_stdvec(frame).unwrap()
}

fn own_id() -> Initializer {
    Initializer::new(|_, _, ids| Tensor::new(Vec::from_iter(ids.iter().map(|id| id as f32))))
        .named("id")
}

#[test]
fn the_first_column_of_an_empty_frame_sets_the_row_count() -> Result<()> {
    let mut frame = Frame::new();
    frame.set("h", Tensor::zeros([3, 2, 4], DType::I8)?)?;
    assert_eq!((frame.num_rows(), frame.num_columns()), (3, 1));
    let (name, scheme) = frame.schemes().next().unwrap();
    assert_eq!(
        (name, scheme.dtype(), scheme.row_shape()),
        ("h", DType::I8, &[2, 4][..])
    );
    let error = frame.set("g", floats(&[1.0])).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"field "g": the shape [1] has 1 rows, not 3"#
    );
    Ok(())
}

#[test]
fn named_tensors_need_equal_row_counts_and_distinct_names() -> Result<()> {
    assert!(Frame::from_fields([("a", floats(&[1.0])), ("b", floats(&[]))]).is_err());
    assert!(Frame::from_fields([("a", floats(&[1.0])), ("a", floats(&[2.0]))]).is_err());
    assert!(Frame::from_fields([("a", Tensor::scalar(1)?)]).is_err());
    Ok(())
}

#[test]
fn columns_keep_their_order_when_added_replaced_and_removed() -> Result<()> {
    let mut frame = frame(&[("z", &[1.0]), ("a", &[2.0])]);
    frame.set("m", floats(&[3.0]))?;
    frame.set("z", Tensor::new([[true, false]])?)?;
    assert_eq!(names(&frame), ["z", "a", "m"]);
    assert_eq!(frame.remove("a")?.tensor().to_vec::<f32>()?, [2.0]);
    assert_eq!(
        frame.get("a").unwrap_err().to_string(),
        r#"there is no field "a"; there are ["z", "m"]"#
    );
    frame.clear();
    assert_eq!((frame.num_rows(), frame.num_columns()), (0, 0));
    Ok(())
}

#[test]
fn reading_rows_gives_every_column_in_that_order() -> Result<()> {
    let frame = frame(&[("a", &[1.0, 2.0, 3.0]), ("b", &[4.0, 5.0, 6.0])]);
    let rows = frame.rows([2, 0, 2])?;
    assert_eq!(
        (values(&rows, "a"), values(&rows, "b")),
        (vec![3.0, 1.0, 3.0], vec![6.0, 4.0, 6.0])
    );
    assert_eq!(frame.rows([])?.get("a")?.shape(), [0]);
    assert_eq!(
        frame.rows(3).unwrap_err().to_string(),
        "row 3 is out of range: the count is 3"
    );
    Ok(())
}

#[test]
fn a_write_leaves_earlier_reads_unchanged_and_the_last_repeated_row_wins() -> Result<()> {
    let mut frame = frame(&[("a", &[1.0, 2.0, 3.0])]);
    let earlier = frame.get("a")?;
    let snapshot = frame.clone();
    frame.write_rows([1, 1], [("a", floats(&[8.0, 9.0]))])?;
    assert_eq!(values(&frame, "a"), [1.0, 9.0, 3.0]);
    assert_eq!(
        (earlier.to_vec()?, values(&snapshot, "a")),
        (vec![1.0f32, 2.0, 3.0], vec![1.0, 2.0, 3.0])
    );
    Ok(())
}

#[test]
fn a_write_to_a_uniquely_held_column_is_in_place() -> Result<()> {
    let mut frame = frame(&[("a", &[0.0; 100])]);
    for added in [0, 1] {
        frame.add_rows(added)?;
        let before = address(&frame.get("a")?);
        frame.write_rows(7, [("a", floats(&[1.0]))])?;
        assert_eq!(address(&frame.get("a")?), before);
    }
    Ok(())
}

#[test]
fn rows_are_appended_in_amortised_constant_time() -> Result<()> {
    let mut column = Column::new(floats(&[]))?;
    let mut moves = 0;
    for row in 0..2000 {
        let before = address(column.tensor());
        column.append(floats(&[row as f32]))?;
        moves += usize::from(address(column.tensor()) != before);
    }
    assert!(moves < 25, "{moves} moves");
    assert!(
        column
            .tensor()
            .to_vec::<f32>()?
            .into_iter()
            .eq((0..2000).map(|row| row as f32))
    );
    assert_eq!(column.rows(2000).unwrap_err().kind(), ErrorKind::OutOfRange);
    Ok(())
}

#[test]
fn gradients_pass_through_a_read() -> Result<()> {
    let x = floats(&[0.0; 10]).tracked()?;
    let grads = Frame::from_fields([("x", &x)])?
        .rows([8, 2, 2, 1])?
        .get("x")?
        .sum(..)?
        .backward()?;
    assert_eq!(
        grads.get(&x).unwrap().to_vec::<f32>()?,
        [0., 1., 2., 0., 0., 0., 0., 0., 1., 0.]
    );
    Ok(())
}

#[test]
fn gradients_pass_through_writes_and_appends() -> Result<()> {
    let [old, new, unused, added] =
        [6, 2, 2, 1].map(|rows| floats(&vec![1.0; rows]).tracked().unwrap());
    let mut frame = Frame::from_fields([("x", &old), ("y", &old)])?;
    frame.append([("x", &added)])?;
    frame.append([("x", &added)])?;
    frame.write_rows([0, 2], [("x", &new), ("y", &unused)])?;
    let grads = (frame.get("x")? * floats(&[1., 2., 3., 4., 5., 6., 7., 8.]))?
        .sum(..)?
        .backward()?;
    let gradient = |of| grads.get(of).unwrap().to_vec::<f32>().unwrap();
    assert_eq!(gradient(&old), [0.0, 2.0, 0.0, 4.0, 5.0, 6.0]);
    assert_eq!(
        (gradient(&new), gradient(&added)),
        (vec![1.0, 3.0], vec![15.0])
    );
    assert!(grads.get(&unused).is_none());
    Ok(())
}

#[test]
fn a_frame_or_named_tensors_can_be_appended_also_to_an_empty_frame() -> Result<()> {
    let mut all = Frame::new();
    all.append(&frame(&[("a", &[1.0, 2.0])]))?;
    all.append([("a", floats(&[3.0]))])?;
    all.append(&Frame::with_rows(1))?;
    assert_eq!(values(&all, "a"), [1.0, 2.0, 3.0, 0.0]);
    Ok(())
}

#[test]
fn initializers_fill_new_rows_missing_columns_and_the_rest_of_a_partial_write() -> Result<()> {
    let mut frame = frame(&[("a", &[9.0])]);
    frame.set_initializer(None, Initializer::constant(-1));
    frame.set_initializer("c", own_id());
    frame.append([("b", floats(&[5.0, 6.0]))])?;
    frame.write_rows(1, [("c", floats(&[7.0]))])?;
    frame.add_rows(1)?;
    assert_eq!(values(&frame, "a"), [9.0, -1.0, -1.0, -1.0]);
    assert_eq!(values(&frame, "b"), [-1.0, 5.0, 6.0, -1.0]);
    assert_eq!(values(&frame, "c"), [0.0, 7.0, 2.0, 3.0]);
    Ok(())
}

#[test]
fn a_call_that_fails_changes_nothing() -> Result<()> {
    let mut frame = frame(&[("a", &[1.0, 2.0]), ("b", &[3.0, 4.0])]);
    frame.set_initializer(
        "b",
        Initializer::new(|_, _, _| Err(Error::custom("no"))).named("fails"),
    );
    frame.set_initializer(
        "c",
        Initializer::new(|_, _, _| Tensor::new([1, 2])).named("integers"),
    );
    let before = bytes(&frame);
    let good = ("a", floats(&[0.0]));
    let errors = [
        frame.write_rows(0, [good.clone(), ("b", Tensor::new([[0.0f32]])?)]),
        frame.write_rows(0, [good.clone(), ("b", Tensor::new([0])?)]),
        frame.write_rows(0, [good.clone(), ("c", floats(&[0.0]))]),
        frame.append([good.clone(), ("b", floats(&[]))]),
        frame.append([good]),
        frame.add_rows(usize::MAX),
        frame.add_rows(usize::MAX / 2),
    ];
    use ErrorKind::*;
    assert_eq!(
        errors.map(|error| error.unwrap_err().kind()),
        [Shape, DType, DType, Shape, Custom, Limit, OutOfMemory]
    );
    assert_eq!(bytes(&frame), before);
    Ok(())
}

#[test]
fn a_closure_is_stored_by_name_and_bound_again() -> Result<()> {
    let mut frame = frame(&[("a", &[9.0])]);
    frame.set_initializer("a", own_id());
    let mut loaded: Frame = postcard::from_bytes(&bytes(&frame)).unwrap();
    assert!(
        loaded
            .add_rows(1)
            .unwrap_err()
            .message()
            .contains("call `bind`")
    );
    let mut registry = Registry::new();
    assert!(
        loaded
            .bind(&registry)
            .unwrap_err()
            .message()
            .contains(r#"no closure "id""#)
    );
    assert!(
        registry
            .add(&Initializer::new(|shape, dtype, _| Tensor::ones(
                shape, dtype
            )))
            .is_err()
    );
    registry.add(&own_id())?;
    loaded.bind(&registry)?;
    loaded.add_rows(1)?;
    assert_eq!(values(&loaded, "a"), [9.0, 1.0]);
    Ok(())
}

#[test]
fn loading_checks_the_row_count() {
    let mut stored = bytes(&frame(&[("a", &[9.0])]));
    assert!(postcard::from_bytes::<Frame>(&stored).is_ok());
    stored[0] = 2;
    assert!(postcard::from_bytes::<Frame>(&stored).is_err());
}

#[test]
fn an_append_that_fails_after_filling_spare_rows_changes_nothing() -> Result<()> {
    let mut frame = frame(&[("a", &[1.0; 8]), ("b", &[2.0; 8])]);
    frame.add_rows(1)?;
    let before = bytes(&frame);
    assert!(
        frame
            .append([("a", floats(&[5.0])), ("b", Tensor::new([5])?)])
            .is_err()
    );
    assert_eq!(bytes(&frame), before);
    frame.add_rows(1)?;
    assert_eq!(values(&frame, "a")[7..], [1.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn a_write_that_runs_out_of_memory_leaves_the_earlier_fields_unchanged() -> Result<()> {
    // Zeros that take no memory until they are written to.
    let vast = |rows: usize| {
        let like = parameter("", Type::new(DType::U8, [rows, 1 << 56]));
        let none = Tensor::from_ids(0..0)?;
        from_sparse_rows(&like, &none, &Tensor::zeros([0, 1 << 56], DType::U8)?)
    };
    let mut frame = Frame::from_fields([("a", floats(&[1.0, 2.0])), ("b", vast(2)?)])?;
    let error = frame.write_rows(
        0,
        [
            ("a", floats(&[9.0])),
            ("new", floats(&[9.0])),
            ("b", vast(1)?),
        ],
    );
    assert_eq!(error.unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(
        (names(&frame), values(&frame, "a")),
        (vec!["a", "b"], vec![1.0, 2.0])
    );
    Ok(())
}

#[test]
fn a_write_to_several_uniquely_held_columns_is_in_place_too() -> Result<()> {
    let mut frame = frame(&[("a", &[0.0; 100]), ("b", &[0.0; 100])]);
    frame.add_rows(1)?;
    let before = address(&frame.get("b")?);
    frame.write_rows(7, [("a", floats(&[1.0])), ("b", floats(&[2.0]))])?;
    assert_eq!(
        (address(&frame.get("b")?), values(&frame, "b")[7]),
        (before, 2.0)
    );
    Ok(())
}

#[test]
fn id_lists_come_from_integer_tensors() -> Result<()> {
    let frame = frame(&[("a", &[1.0, 2.0, 3.0])]);
    let ids = Tensor::new([2, 0])?;
    for dtype in [DType::U8, DType::I32, DType::U64] {
        assert_eq!(values(&frame.rows(&ids.convert(dtype)?)?, "a"), [3.0, 1.0]);
    }
    assert_eq!(
        frame.rows(&floats(&[0.0])).unwrap_err().kind(),
        ErrorKind::DType
    );
    assert_eq!(
        frame.rows(&Tensor::new([-1])?).unwrap_err().kind(),
        ErrorKind::OutOfRange
    );
    Ok(())
}
