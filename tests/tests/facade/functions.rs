//! Recording, inspecting, compiling and calling functions.

mod layers;
mod random;
mod stored;

use sinew::function::{
    Argument, Function, Runtime, constant, parameter, shape, topology_parameter, typed_parameter,
};
use sinew::{DType, ErrorKind, Result, Tensor, Topology};

fn floats(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

fn type_names(function: &Function) -> Vec<&'static str> {
    function.ops().map(|node| node.type_name()).collect()
}

fn sum_times_c() -> Result<Function> {
    let [a, b, c] = ["A", "B", "C"].map(|name| parameter(name, [2, 2]));
    Function::new("example", &[&a, &b, &c], &[&((&a + &b) * &c)?])
}

#[test]
fn a_function_reports_its_ordered_ops_and_outputs() -> Result<()> {
    let function = sum_times_c()?;
    assert_eq!((function.name(), function.num_ops()), ("example", 6));
    assert_eq!(
        type_names(&function),
        [
            "Parameter",
            "Parameter",
            "Parameter",
            "Add",
            "Multiply",
            "Result"
        ]
    );
    let [output] = function.outputs().collect::<Vec<_>>()[..] else {
        panic!("there is one output")
    };
    assert_eq!(
        (output.node().type_name(), output.dtype()),
        ("Result", Some(DType::F32))
    );
    assert_eq!(output.sizes()?, [2, 2]);
    Ok(())
}

#[test]
fn a_node_has_a_unique_name_and_a_friendly_name_that_can_be_changed() -> Result<()> {
    let mut function = sum_times_c()?;
    let earlier = function.clone();
    let names: std::collections::HashSet<_> = function.ops().map(|node| node.name()).collect();
    assert_eq!(names.len(), 6);
    let second = function.find("B").unwrap().index();
    function.set_friendly_name(second, "bias")?;
    assert_eq!(function.find("bias").unwrap().name(), "Parameter_1");
    assert_eq!(
        function.parameter_names().collect::<Vec<_>>(),
        ["A", "B", "C"]
    );
    assert!(earlier.find("bias").is_none());
    assert_eq!(
        function.set_friendly_name(6, "none").unwrap_err().kind(),
        ErrorKind::OutOfRange
    );
    Ok(())
}

#[test]
fn an_input_knows_its_source_and_an_output_its_targets() -> Result<()> {
    let x = typed_parameter("x", DType::I32, shape!["rows", 2]);
    let function = Function::new("f", &[&x], &[&(&x * &x)?, &x])?;
    let source = function.find("x").unwrap().output(0).unwrap();
    let product = function.find("Multiply_1").unwrap();
    let targets: Vec<_> = source
        .targets()
        .map(|input| (input.node().name(), input.index()))
        .collect();
    assert_eq!(
        targets,
        [
            ("Multiply_1".into(), 0),
            ("Multiply_1".into(), 1),
            ("Result_3".into(), 0)
        ]
    );
    for input in product.inputs() {
        assert_eq!((input.source(), input.dtype()), (source, Some(DType::I32)));
        assert!(input.shape() == x.shape() && input.sizes().is_err());
    }
    assert!(product.input(2).is_none() && product.output(1).is_none() && product.value().is_none());
    Ok(())
}

#[test]
fn split_is_one_node_with_several_outputs_also_on_a_constant() -> Result<()> {
    let parts = constant(&Tensor::arange(6)?)?.split(0, 3)?;
    let function = Function::new("f", &[], &[&parts[2], &parts[0]])?;
    assert_eq!(
        type_names(&function),
        ["Constant", "Split", "Result", "Result"]
    );
    let split = function.find("Split_1").unwrap();
    let outputs: Vec<_> = split
        .outputs()
        .map(|output| (output.index(), output.targets().count()))
        .collect();
    assert_eq!(outputs, [(0, 1), (1, 0), (2, 1)]);
    assert_eq!(function.call(&[])?[0].to_vec::<i64>()?, [4, 5]);
    Ok(())
}

#[test]
fn a_shape_is_a_value_and_a_size_may_depend_on_data() -> Result<()> {
    let x = parameter("x", shape!["n"]);
    let kept = x.gather(0, &x.gt(0)?.nonzero()?.squeeze(1)?)?;
    let sevens = Tensor::scalar(7f32)?.broadcast_dynamic(&kept.shape_tensor()?)?;
    let compiled = Runtime::new().compile(&Function::new("f", &[&x], &[&kept, &sevens])?)?;
    for (x, kept) in [
        (&[1.0f32, -2.0, 3.0][..], &[1.0, 3.0][..]),
        (&[-1.0], &[]),
        (&[], &[]),
    ] {
        let results = compiled.call(&[&Tensor::new(x)?])?;
        assert_eq!(
            (floats(&results[0]), floats(&results[1])),
            (kept.to_vec(), vec![7.0; kept.len()])
        );
    }
    Ok(())
}

#[test]
fn a_function_may_return_a_parameter_or_a_constant_as_it_is() -> Result<()> {
    let x = parameter("x", [1]);
    let fixed = Tensor::new([5f32])?;
    let function = Function::new("f", &[&x], &[&x, &fixed, &constant(&fixed)?, &x])?;
    let results = Runtime::new()
        .compile(&function)?
        .call(&[&Tensor::new([2f32])?])?;
    assert_eq!(
        results.iter().flat_map(floats).collect::<Vec<_>>(),
        [2.0, 5.0, 5.0, 2.0]
    );
    Ok(())
}

#[test]
fn a_function_needs_its_parameters_listed_once_and_a_result() {
    let y = parameter("y", [1]);
    let twin = parameter("x", [1]);
    let x = parameter("x", [1]);
    let sum = (&x + &y).unwrap();
    let plain = Tensor::scalar(1).unwrap();
    let lists: [(&[&dyn Argument], &[&Tensor], &str); 6] = [
        (&[&x], &[&sum], "\"y\" that is not among"),
        (&[&x, &x], &[&x], "listed twice"),
        (&[&x, &twin], &[&x], "two parameters are named \"x\""),
        (&[&x, &sum], &[&x], "item 1"),
        (&[&plain], &[&plain], "item 0"),
        (&[&x], &[], "at least one result"),
    ];
    for (parameters, results, cause) in lists {
        let error = Function::new("f", parameters, results).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Input && error.message().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_wrong_count_type_or_shape_of_arguments_is_an_input_error_that_names_the_parameter()
-> Result<()> {
    let compiled = Runtime::new().compile(&sum_times_c()?)?;
    let good = Tensor::ones([2, 2], DType::F32)?;
    let row = Tensor::ones([1, 2], DType::F32)?;
    let doubles = good.convert(DType::F64)?;
    let flat = good.flatten(0)?;
    let graph = Topology::from_edges(2, [0], [1])?;
    let calls = [
        (
            compiled.call(&[&good, &good]),
            "[\"A\", \"B\", \"C\"], but got 2",
        ),
        (compiled.call(&[&good, &good, &good, &good]), "but got 4"),
        (
            compiled.call(&[&good, &row, &good]),
            "\"B\" is f32 [2, 2], but its argument is f32 [1, 2]",
        ),
        (
            compiled.call(&[&good, &good, &doubles]),
            "\"C\" is f32 [2, 2], but its argument is f64",
        ),
        (compiled.call(&[&flat, &good, &good]), "\"A\""),
        (
            compiled.call(&[&graph, &good, &good]),
            "its argument is topology",
        ),
        (
            compiled.call_named(&[("A", &good), ("C", &good)]),
            "\"B\" has no argument",
        ),
        (
            compiled.call_named(&[("A", &good), ("A", &good)]),
            "\"A\" is given twice",
        ),
        (compiled.call_named(&[("a", &good)]), "no parameter \"a\""),
    ];
    for (call, cause) in calls {
        let error = call.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Input && error.message().contains(cause),
            "{error}"
        );
    }
    let three = (&good * 3)?;
    assert_eq!(
        floats(&compiled.call_named(&[("C", &three), ("A", &good), ("B", &good)])?[0]),
        [6.0; 4]
    );
    Ok(())
}

#[test]
fn equal_symbols_need_equal_sizes() -> Result<()> {
    let g = topology_parameter("graph", "nodes", "edges");
    let x = parameter("x", shape!["nodes"]);
    let function = Function::new("f", &[&g, &x], &[&g.sum(&g.src(&x)?)?])?;
    let error = function
        .call(&[&Topology::from_edges(3, [0], [1])?, &Tensor::new([1f32])?])
        .unwrap_err();
    assert!(
        error
            .message()
            .ends_with("f32 [1], and nodes is 3 in \"graph\""),
        "{error}"
    );
    Ok(())
}

#[test]
fn an_operation_that_fails_in_a_call_is_named_by_its_friendly_name() -> Result<()> {
    let ids = typed_parameter("ids", DType::I64, shape!["n"]);
    let mut function = Function::new("f", &[&ids], &[&Tensor::arange(3)?.gather(0, &ids)?])?;
    function.set_friendly_name(2, "lookup")?;
    let error = Runtime::new()
        .compile(&function)?
        .call(&[&Tensor::new([9i64])?])
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::OutOfRange
            && error.message().starts_with("node \"lookup\": Gather"),
        "{error}"
    );
    Ok(())
}

#[test]
fn unknown_options_are_no_error_and_are_reported_back() -> Result<()> {
    let runtime = Runtime::new()
        .with_option("PERF_COUNT", "YES")?
        .with_option("simplify", "False")?;
    assert_eq!(
        runtime.unknown_options().collect::<Vec<_>>(),
        [("PERF_COUNT", "YES")]
    );
    assert_eq!(
        runtime
            .options()
            .filter(|&(_, value)| value != "true")
            .collect::<Vec<_>>(),
        [("simplify", "false")]
    );
    runtime.compile(&sum_times_c()?)?;
    assert_eq!(
        runtime
            .with_option("simplify", "perhaps")
            .unwrap_err()
            .kind(),
        ErrorKind::Input
    );
    Ok(())
}

#[test]
fn a_call_passes_gradients_and_can_be_recorded_into_another_function() -> Result<()> {
    let compiled = Runtime::new().compile(&sum_times_c()?)?;
    let x = parameter("x", [2, 2]);
    let outer = Function::new(
        "outer",
        &[&x],
        &[&compiled.call(&[&x, &x, &x])?[0].sum(..)?],
    )?;
    let x = Tensor::new([[1f32, 2.0], [3.0, 4.0]])?.tracked()?;
    let gradients = Runtime::new().compile(&outer)?.call(&[&x])?[0].backward()?;
    assert_eq!(floats(gradients.get(&x).unwrap()), [4.0, 8.0, 12.0, 16.0]);
    Ok(())
}

#[test]
fn the_gradient_of_a_function_is_a_function() -> Result<()> {
    let x = parameter("x", []);
    let power = typed_parameter("unused", DType::I32, []);
    let cube = Function::new("cube", &[&x, &power], &[&(&x * &x * &x)?])?;
    let curvature = Runtime::new().compile(&cube.gradient(&["x"])?.gradient(&["x"])?)?;
    assert_eq!(
        floats(&curvature.call(&[&Tensor::scalar(2f32)?, &Tensor::scalar(0)?])?[0]),
        [12.0]
    );
    assert_eq!(
        cube.gradient(&["y"]).unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(
        cube.gradient(&["unused"]).unwrap_err().kind(),
        ErrorKind::DType
    );
    Ok(())
}

#[test]
fn a_function_far_deeper_than_the_stack_is_compiled_stored_and_called() -> Result<()> {
    let x = parameter("x", []);
    let function = Function::new(
        "count",
        &[&x],
        &[&(0..30_000).try_fold(x.clone(), |y, _| y + &x)?],
    )?;
    let compiled = Runtime::new().compile(&Function::from_json(&function.to_json()?)?)?;
    assert_eq!(
        floats(&compiled.call(&[&Tensor::scalar(1f32)?])?[0]),
        [30_001.0]
    );
    Ok(())
}

#[test]
fn a_users_gradient_holds_in_a_compiled_function_which_cannot_be_saved() -> Result<()> {
    let x = parameter("x", shape!["n"]);
    let rounded = x
        .round()?
        .with_gradient(&[&x], |_, _, upstream| Ok(vec![upstream.clone()]))?;
    let function = Function::new("f", &[&x], &[&rounded.square()?.sum(0)?])?;
    let compiled = Runtime::new().compile(&function)?;
    let x = Tensor::new([0.3f32, 1.8])?.tracked()?;
    let grads = compiled.call(&[&x])?[0].backward()?;
    assert_eq!(grads.get(&x).unwrap().to_vec::<f32>()?, [0.0, 4.0]);
    let slopes = compiled.function().gradient(&["x"])?.call(&[&x])?;
    assert_eq!(slopes[0].to_vec::<f32>()?, [0.0, 4.0]);
    let error = function.to_json().unwrap_err().to_string();
    assert!(error.contains("WithGradient cannot be stored"), "{error}");
    Ok(())
}

#[test]
fn a_mask_and_a_top_k_are_checked_against_the_sizes_of_each_call() -> Result<()> {
    let x = parameter("x", shape!["n", 3]);
    let mask = typed_parameter("mask", DType::Bool, shape!["m"]);
    let best = x.compress(0, &mask)?.pad(1, 1, 0, 0)?.topk(2, 0)?.0;
    assert_eq!(best.shape(), [2, 4]);
    let compiled = Runtime::new().compile(&Function::new("f", &[&x, &mask], &[&best])?)?;
    let x = Tensor::ones([3, 3], DType::F32)?;
    let call = |mask: &[bool]| compiled.call(&[&x, &Tensor::new(mask)?]);
    assert!(call(&[true, false, true]).is_ok());
    assert!(call(&[true, true]).is_err(), "the mask is short");
    assert!(call(&[true, false, false]).is_err(), "one row is left");
    Ok(())
}
