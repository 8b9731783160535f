//! Recurrent and transformer layers, and hooks. The core's own tests check the arithmetic.

use tenuto::nn::{GRUCell, Hooked, LSTM, Layer, LayerNorm, Module, ReLU, Sequential};
use tenuto::nn::{
    TransformerDecoder, TransformerDecoderLayer, TransformerEncoder, TransformerEncoderLayer,
};
use tenuto::{ErrorKind, Result, Tensor};

use crate::{counting, refused, values};

#[test]
fn a_recurrent_layer_has_pytorchs_keys_and_stops_at_each_length() -> Result<()> {
    let lstm = LSTM::options(3, 4).num_layers(2).bias(false).build()?;
    let (x, lengths) = (counting([5, 2, 3]), Tensor::from_slice(&[5i64, 2], [2])?);
    let (output, h, _) = lstm.forward_with(&x, None, None, &lengths)?;
    assert_eq!(values(&output)[12..16], values(&h)[12..]);
    assert_eq!(values(&output)[20..24], [0.0; 4]);
    refused(
        lstm.forward_with(&x, None, None, lengths.add(1)?),
        ErrorKind::Index,
        "lstm",
    );
    assert!(lstm.weights.get("weight_hh_l1").is_some());

    let model = Sequential::new().then(lstm);
    assert_eq!(model.named_parameters()[2].0, "0.weight_ih_l1");
    assert_eq!(values(&model.forward(&x)?)[..16], values(&output)[..16]);
    let cell = GRUCell::new(3, 4)?;
    let first = cell.forward(&counting([3]))?;
    assert_ne!(
        values(&cell.forward_with(&counting([3]), &first)?),
        values(&first)
    );
    Ok(())
}

#[test]
fn a_transformer_is_stacks_of_layers() -> Result<()> {
    let layer = || {
        TransformerEncoderLayer::options(4, 2)
            .dim_feedforward(6)
            .bias(false)
            .build()
    };
    let mut encoder = TransformerEncoder::new(layer, 2, LayerNorm::new(4)?)?;
    let keys = Vec::from_iter(encoder.named_parameters().into_iter().map(|(key, _)| key));
    assert_eq!(
        [&keys[7], &keys[12]],
        ["layers.1.self_attn.out_proj.weight", "norm.weight"]
    );
    encoder.eval();
    let causal = |tokens| {
        encoder.forward_with(&counting([tokens, 4]), |layer, x| {
            layer.forward_with(x, None, None, true)
        })
    };
    assert!((values(&causal(3)?)[0] - values(&causal(1)?)[0]).abs() < 1e-4);

    let decoder = TransformerDecoder::new(|| TransformerDecoderLayer::new(4, 2), 1, None)?;
    let memory = encoder.forward(&counting([3, 4]))?;
    let decode = |layer: &TransformerDecoderLayer, x: &Tensor| {
        layer.forward_with(x, &memory, None, None, None, None, true, false)
    };
    assert_eq!(
        values(&decoder.forward_with(&counting([5, 4]), decode)?).len(),
        20
    );
    Ok(())
}

#[test]
fn a_compiled_closure_notices_hooks() -> Result<()> {
    let layer = std::cell::RefCell::new(Hooked::new(ReLU::new()));
    let compiled = tenuto::compile(|[x]: &[Tensor; 1]| Ok([layer.borrow().forward(x)?]))?;
    let run = || compiled.call((&counting([2]),)).map(|[y]| values(&y));
    assert_eq!(run()?, [0.0, 1.0]);
    let before = layer
        .borrow_mut()
        .register_forward_pre_hook(|x| x.negative().map(Some));
    layer
        .borrow_mut()
        .register_forward_hook(|_, y| y.add(2).map(Some));
    assert_eq!(run()?, [2.0, 2.0]);
    layer.borrow_mut().remove_hook(before);
    assert_eq!(run()?, [2.0, 3.0]);
    Ok(())
}
