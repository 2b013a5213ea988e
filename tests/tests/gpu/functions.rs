//! Compiled functions and imported models.

use sinew::function::{Argument, Runtime};
use sinew::onnx;
use sinew_tests::oracle::{assert_close, cases, folder};

use crate::on_device;

#[test]
fn exported_models_move_with_their_arguments_and_agree_with_pytorch() {
    on_device(|device| {
        for case in cases("onnx") {
            let function = onnx::load(folder().join(case.text("file")))?;
            let inputs = Vec::from_iter(function.parameter_names().map(|name| case.tensor(name)));
            let arguments: Vec<&dyn Argument> = inputs.iter().map(|input| input as _).collect();
            let compiled = Runtime::new().compile(&function)?.to_device(device)?;
            for (name, result) in case.outputs.iter().zip(compiled.call(&arguments)?) {
                assert_eq!(result.device(), device, "{}", case.name);
                assert_close(&case.name, &result, &case.tensor(name), case.tolerance);
            }
            assert_eq!(device.host_fallbacks(), 0, "{}", case.name);
        }
        Ok(())
    });
}
