//! Lists of real numbers, and the layers that have more than one input, result or operation.

use tenuto::nn::{Conv1d, Layer, MaxPool1d, MaxUnpool1d, Parameter, Upsample};
use tenuto::{InterpolateMode, PaddingMode, Result, Tensor};

#[test]
fn image_layers() -> Result<()> {
    let x = Tensor::from_slice(&[1.0f32, 4.0, 3.0, 2.0], [1, 1, 4])?;
    let halved = x.interpolate((), 0.5, InterpolateMode::NearestExact, false, false, false)?;
    assert_eq!(halved.to_vec::<f32>()?, [4.0, 2.0]);
    let wider = Upsample::new()
        .scale_factor([1.5, 2.0])
        .forward(&Tensor::ones([1, 1, 2, 2])?)?;
    assert_eq!(wider.shape(), [1, 1, 3, 4]);

    let (maxima, indices) = MaxPool1d::new(2).forward_with_indices(&x)?;
    let back = MaxUnpool1d::new(2).forward(&maxima, &indices, ())?;
    assert_eq!(back.to_vec::<f32>()?, [0.0, 4.0, 3.0, 0.0]);

    let options = Conv1d::options(1, 1, 1).padding(1).bias(false);
    let mut conv = options.padding_mode(PaddingMode::Reflect).build()?;
    conv.weight = Parameter::new(&Tensor::ones([1, 1, 1])?)?;
    assert_eq!(
        conv.forward(&x)?.to_vec::<f32>()?,
        [4.0, 1.0, 4.0, 3.0, 2.0, 3.0]
    );
    Ok(())
}
