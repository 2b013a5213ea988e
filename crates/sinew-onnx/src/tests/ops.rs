//! What single ops mean where that is easy to get wrong, with answers worked out by hand.

use super::*;

#[test]
fn integer_div_truncates() -> Result<()> {
    let halve = graph(
        [input("x", I64, &["n"])],
        [integers("two", &[], &[2])],
        [node("y = Div x two", [])],
    );
    assert_eq!(
        run(11, halve, &Tensor::new([-7i64, 7])?)?.to_vec::<i64>()?,
        [-3, 3]
    );
    Ok(())
}

#[test]
fn softmax_before_opset_13_flattens_from_its_axis() -> Result<()> {
    for (opset, share) in [(12, 0.125), (13, 0.5)] {
        let softmax = graph(
            [input("x", F32, &["n", "2", "4"])],
            [],
            [node("y = Softmax x", [int("axis", 1)])],
        );
        assert_eq!(
            run(opset, softmax, &Tensor::full([1, 2, 4], 3.0f32)?)?.to_vec::<f32>()?,
            [share; 8]
        );
    }
    Ok(())
}

#[test]
fn a_reducing_scatter_includes_the_data_and_applies_repeated_indices_each_time() -> Result<()> {
    for (reduction, expected) in [
        ("add", [15, 20]),
        ("mul", [60, 20]),
        ("max", [10, 20]),
        ("min", [2, 20]),
    ] {
        let weights = [
            integers("at", &[2], &[0, 0]),
            integers("new", &[2], &[2, 3]),
        ];
        let scatter = node(
            "y = ScatterElements x at new",
            [text("reduction", reduction)],
        );
        let model = graph([input("x", I64, &["n"])], weights, [scatter]);
        assert_eq!(
            run(18, model, &Tensor::new([10i64, 20])?)?.to_vec::<i64>()?,
            expected
        );
    }
    Ok(())
}

#[test]
fn a_scatter_by_mean_counts_the_data_once_and_rounds_integers_down() -> Result<()> {
    for (op, dims) in [("ScatterElements", &[3][..]), ("ScatterND", &[3, 1])] {
        let weights = [
            integers("at", dims, &[0, 0, -1]),
            integers("new", &[3], &[2, 3, -8]),
        ];
        let scatter = node(&format!("y = {op} x at new"), [text("reduction", "mean")]);
        let model = graph([input("x", I64, &["n"])], weights, [scatter]);
        let means = run(29, model, &Tensor::new([10i64, 20, 1])?)?;
        assert_eq!(means.to_vec::<i64>()?, [5, 20, -4]);
    }
    Ok(())
}

#[test]
fn a_scatter_by_mean_does_not_overflow_a_narrow_type() -> Result<()> {
    const I8: i32 = 3;
    let scatter = node("y = ScatterElements x at x", [text("reduction", "mean")]);
    let weights = [integers("at", &[2], &[0, 0])];
    let model = graph([input("x", I8, &["2"])], weights, [scatter]);
    let means = run(29, model, &Tensor::new([100i8, 127])?)?;
    assert_eq!(means.to_vec::<i8>()?, [109, 127]);
    Ok(())
}

#[test]
fn gemm_takes_other_ranks_from_opset_29() -> Result<()> {
    let model = |dims: &[&str]| {
        let weights = [
            integers("w", &[1, 2], &[1, 10]),
            integers("c", &[1], &[100]),
        ];
        let gemm = node("y = Gemm x w c", [int("transA", 1), int("transB", 1)]);
        graph([input("x", I64, dims)], weights, [gemm])
    };
    let vector = run(29, model(&["2"]), &Tensor::new([1i64, 2])?)?;
    assert_eq!(vector.shape(), [1]);
    assert_eq!(vector.to_vec::<i64>()?, [121]);
    let stack = Tensor::new([[[1i64, 2, 3], [4, 5, 6]]])?;
    let batch = run(29, model(&["n", "2", "m"]), &stack)?;
    assert_eq!(batch.shape(), [1, 3, 1]);
    assert_eq!(batch.to_vec::<i64>()?, [141, 152, 163]);
    refused(import(28, model(&["2"])), "are not both matrices");
    Ok(())
}

/// An LSTM with one feature and one hidden unit, whose weights are all 1.
fn lstm(steps: &str, operands: &str, attributes: impl Into<Vec<AttributeProto>>) -> GraphProto {
    let ones = TensorProto {
        data_type: F32,
        float_data: vec![1.0; 4],
        ..integers("w", &[1, 4, 1], &[])
    };
    let weights = [
        ones,
        integers("long", &[1], &[3]),
        integers("negative", &[1], &[-1]),
    ];
    let lstm = node(&format!("y = LSTM x w w{operands}"), attributes);
    graph([input("x", F32, &[steps, "batch", "1"])], weights, [lstm])
}

#[test]
fn an_lstm_needs_a_fixed_and_bounded_number_of_steps() {
    assert!(import(20, lstm("2", "", [])).is_ok());
    refused(
        import(20, lstm("steps", "", [])),
        "length of the sequences must not depend",
    );
    assert_eq!(
        import(20, lstm("1000000000", "", [])).unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn an_lstm_refuses_variants_and_inputs_that_do_not_fit() {
    let relu = AttributeProto {
        strings: ["Sigmoid", "Relu", "Relu"].map(Vec::from).into(),
        kind: AttributeType::Strings as i32,
        ..int("activations", 0)
    };
    for (attribute, cause) in [
        (relu, "only the activations"),
        (int("input_forget", 1), "coupled"),
        (int("hidden_size", 2), "hidden_size is 2"),
        (text("direction", "bidirectional"), "LSTM"),
    ] {
        refused(import(20, lstm("2", "", [attribute])), cause);
    }
    // The empty name skips the bias.
    for lengths in ["  long", "  negative"] {
        let error = import(20, lstm("2", lengths, [])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfRange, "{error}");
    }
}

#[test]
fn an_lstm_with_the_batch_first_gives_the_same_numbers() -> Result<()> {
    let x = Tensor::new([[[1.0f32], [2.0]], [[-1.0], [0.5]]])?;
    let steps_first = run(20, lstm("2", "", []), &x)?;
    let model = GraphProto {
        input: vec![input("x", F32, &["batch", "2", "1"])],
        ..lstm("2", "", [int("layout", 1)])
    };
    let batch_first = run(20, model, &x.transpose(0, 1)?)?;
    assert_eq!(
        batch_first.permute(&[1, 2, 0, 3])?.to_vec::<f32>()?,
        steps_first.to_vec::<f32>()?
    );
    Ok(())
}

#[test]
fn log_softmax_keeps_a_tiny_result_as_one_node_or_as_several() -> Result<()> {
    let expanded = [
        node("exp = Exp x", []),
        node("sum = ReduceSum exp axes", []),
        node("log = Log sum", []),
        node("y = Sub x log", []),
    ];
    for nodes in [&[node("y = LogSoftmax x", [])][..], &expanded] {
        let model = graph(
            [input("x", F32, &["n", "3"])],
            [integers("axes", &[1], &[-1])],
            nodes,
        );
        let y = run(18, model, &Tensor::new([[0.0f32, -18.0, -18.0]])?)?.to_vec::<f32>()?;
        assert!((y[0] / -3.045_996e-8 - 1.0).abs() < 1e-5, "{y:?}");
        assert_eq!(y[1..], [-18.0; 2]);
    }
    Ok(())
}

#[test]
fn a_sum_that_drops_its_axis_is_not_taken_for_a_log_softmax() -> Result<()> {
    let nodes = [
        node("exp = Exp x", []),
        node("sum = ReduceSum exp axes", [int("keepdims", 0)]),
        node("log = Log sum", []),
        node("y = Sub x log", []),
    ];
    let model = of_x([integers("axes", &[1], &[1])], nodes);
    // The logarithms, 0 and 1, belong to the rows but are subtracted from the columns.
    let y = run(18, model, &Tensor::new([[0.0f32, -80.0], [1.0, -80.0]])?)?;
    assert_eq!(y.round()?.to_vec::<f32>()?, [0.0, -81.0, 1.0, -81.0]);
    Ok(())
}
