//! Modules, optimizers, batches and checkpoints. The core's own tests check the arithmetic.

use std::cell::{Cell, RefCell};

use tenuto::nn::{self, BatchNorm1d, Batches, Buffer, Conv2d, Dropout, Embedding, Layer, Linear};
use tenuto::nn::{Masks, Module, MultiheadAttention, Parameter, Sequential};
use tenuto::optim::{self, Group, Optimizer, Setting};
use tenuto::{DType, Device, ErrorKind, Result, Tensor};

use crate::{counting, refused, values};

struct Net {
    gain: Parameter,
    offset: Buffer,
    embed: Embedding,
    blocks: Vec<Sequential>,
    head: Linear,
}

nn::module!(Net {
    gain,
    offset,
    embed,
    blocks,
    head
});

impl Net {
    fn new() -> Result<Self> {
        let embed = Embedding::new(5, 4)?;
        let mut head = Linear::options(4, 5).bias(false).build()?;
        head.weight = embed.weight.clone();
        let block = Sequential::new()
            .then_named("norm", BatchNorm1d::new(4)?)
            .then(Dropout::new());
        let (gain, offset) = (
            Parameter::new(&Tensor::ones(4)?)?,
            Buffer(Tensor::zeros(5)?),
        );
        Ok(Self {
            gain,
            offset,
            embed,
            blocks: vec![block],
            head,
        })
    }

    fn scores(&self) -> Result<Vec<f32>> {
        let x = self.embed.forward(&Tensor::arange(40)?.remainder(5)?)? * &*self.gain;
        (self.head.forward(&self.blocks[0].forward(&x)?)? + &*self.offset).to_vec()
    }
}

fn keys(named: Vec<(String, Tensor)>) -> String {
    Vec::from_iter(named.into_iter().map(|(key, _)| key)).join(" ")
}

fn state_of(module: &impl Module) -> Vec<Vec<f32>> {
    let state = module.state_dict().unwrap();
    state.iter().map(|(_, tensor)| values(tensor)).collect()
}

#[test]
fn parts_have_pytorchs_keys() -> Result<()> {
    let net = Net::new()?;
    assert_eq!(
        keys(net.named_parameters()),
        "gain embed.weight blocks.0.norm.weight blocks.0.norm.bias"
    );
    assert!(keys(net.named_buffers()).starts_with("offset blocks.0.norm.running_mean "));
    assert!(keys(net.state_dict()?).ends_with(".num_batches_tracked head.weight"));
    assert_eq!(
        keys(MultiheadAttention::new(4, 2)?.without_bias().state_dict()?),
        "in_proj_weight out_proj.weight"
    );
    Ok(())
}

#[test]
fn options_reach_the_operation() -> Result<()> {
    let options = Conv2d::options(2, 6, [3, 1]).stride(2).padding([1, 0]);
    let convolved = options
        .clone()
        .groups(2)
        .build()?
        .forward(&counting([2, 5, 8]))?;
    assert_eq!(*convolved.shape(), [6, 3, 4]);
    refused(
        options.groups(4).build(),
        ErrorKind::Argument,
        "initial_filters",
    );
    let leaky = nn::LeakyReLU::new().negative_slope(0.5);
    assert_eq!(values(&leaky.forward(&-counting([3]))?), [0.0, -0.5, -1.0]);
    let norm = nn::RMSNorm::options(2).eps(3.5).build()?;
    assert_eq!(values(&norm.forward(&counting([2]))?), [0.0, 0.5]);

    let (attention, x) = (MultiheadAttention::new(4, 2)?, Tensor::randn([3, 4])?);
    let causal = attention.attend(&x, &x, &x, Masks::new().causal(true))?;
    let difference = causal.slice(0, ..1)? - attention.forward(&x.slice(0, ..1)?)?;
    assert!(difference.abs()?.max(..)?.item::<f32>()? < 1e-5);
    Ok(())
}

#[test]
fn the_mode_reaches_dropout_and_batch_norm() -> Result<()> {
    let mut net = Net::new()?;
    assert_ne!(net.scores()?, net.scores()?);
    let trained = state_of(&net);
    net.eval();
    assert_eq!(net.scores()?, net.scores()?);
    assert_eq!((state_of(&net), trained[7][0]), (trained, 2.0));
    Ok(())
}

#[test]
fn moving_keeps_ties_and_integers() -> Result<()> {
    let mut net = Net::new()?;
    let stale = Optimizer::sgd(net.parameters(), 0.1)?;
    net.to_dtype(DType::F64)?;
    refused(stale.step(), ErrorKind::Argument, "optimizer_step");
    Optimizer::sgd(net.parameters(), 0.1)?.step()?;
    refused(net.to(Device::Cuda(99)), ErrorKind::Device, "module_to");
    assert_eq!(net.head.weight.id(), net.embed.weight.id());
    assert!(net.gain.requires_grad() && !net.offset.requires_grad());
    let dtypes = net
        .named_buffers()
        .into_iter()
        .map(|(_, tensor)| tensor.dtype());
    assert!(dtypes.eq([DType::F64, DType::F64, DType::F64, DType::I64]));
    Ok(())
}

#[test]
fn a_state_dict_is_loaded_whole_or_not_at_all() -> Result<()> {
    let (net, other) = (Net::new()?, Net::new()?);
    let (before, state) = (state_of(&net), other.state_dict()?);
    refused(
        net.load_state_dict(&state[1..]),
        ErrorKind::Argument,
        "load_state",
    );
    let last = net.state_dict()?.swap_remove(7).1;
    let borrow = last.as_slice::<i64>()?;
    refused(net.load_state_dict(&state), ErrorKind::Busy, "load_state");
    drop(borrow);
    assert_eq!(state_of(&net), before);
    net.load_state_dict(&state)?;
    assert_eq!(state_of(&net), state_of(&other));
    net.load_matching(&[
        ("gain".into(), counting([4])),
        ("extra".into(), counting([1])),
    ])?;
    assert_eq!(values(&net.gain), [0.0, 1.0, 2.0, 3.0]);
    Ok(())
}

fn epoch(batches: &mut Batches<1>) -> Vec<Vec<f32>> {
    let epoch = batches.rest_of_epoch();
    epoch.map(|batch| values(&batch.unwrap()[0])).collect()
}

#[test]
fn batches() -> Result<()> {
    let mut shuffled = Batches::new([counting([7])], 4)?.seed(3);
    let ordered = shuffled.clone().seed(None);
    assert_eq!(
        epoch(&mut ordered.clone().drop_last()?),
        [[0.0, 1.0, 2.0, 3.0]]
    );
    assert_eq!(
        epoch(&mut ordered.clone().share(1, 2)?),
        [vec![1.0, 3.0], vec![5.0]]
    );
    refused(ordered.share(0, 3), ErrorKind::Argument, "batches");
    refused(
        Batches::new([counting([2]), counting([3])], 1),
        ErrorKind::Shape,
        "batches",
    );

    assert_eq!(
        epoch(&mut shuffled).concat(),
        values(&Tensor::shuffled_order(7, 3)?)
    );
    shuffled.step = 3;
    assert_eq!(
        epoch(&mut shuffled),
        [&values(&Tensor::shuffled_order_with(7, 3, 1, None)?)[4..]]
    );
    assert_eq!(shuffled.epoch(), 2);
    Ok(())
}

#[test]
fn groups_schedules_and_clipping() -> Result<()> {
    let layer = Linear::new(1, 1)?;
    layer.load_state_dict(&[
        ("weight".into(), counting([1, 1])),
        ("bias".into(), counting([1])),
    ])?;
    let parameters = layer.parameters();
    for (parameter, grad) in parameters.iter().zip([3, -4]) {
        parameter.set_grad(&(parameter.detach()? + grad))?;
    }
    let optimizer = Optimizer::sgd(&parameters[..1], 8.0)?;
    optimizer.set(optimizer.add_group(&parameters[1..])?, Setting::Lr, 2)?;
    refused(
        optimizer.get(Group::FIRST, Setting::Beta1),
        ErrorKind::Argument,
        "optimizer_get",
    );
    assert_eq!(
        values(&optim::clip_grad_norm(&parameters, 10.0, 2.0)?),
        [5.0]
    );
    optim::clip_grad_value(&parameters, 1.0)?;
    optimizer.step()?;
    assert_eq!(state_of(&layer), [[-8.0], [2.0]]);

    let warm_up = optimizer.schedule_linear(0.5, 1.0, 2)?.during(..2)?;
    optimizer.schedule_step(2, 0.25)?.during(2..)?;
    for rate in [4.0, 6.0, 8.0, 8.0, 2.0] {
        assert!((optimizer.get(Group::FIRST, Setting::Lr)? - rate).abs() < 1e-12);
        optimizer.advance_schedules()?;
    }
    assert_eq!(warm_up.epoch()?, 5);
    Ok(())
}

struct Released {
    inner: nn::LayerNorm,
    gain: Parameter,
    frozen: Parameter,
    blocks: Vec<nn::LayerNorm>,
    shift: Parameter,
    head: nn::LayerNorm,
    offset: Buffer,
}

nn::module!(Released {
    inner,
    gain,
    frozen,
    blocks,
    shift,
    head,
    offset
});

/// tests/python/test_released_modules.py describes the files.
#[test]
fn a_checkpoint_of_format_1_gives_each_parameter_its_own_momentum() -> Result<()> {
    let (norm, ones) = (
        || nn::LayerNorm::new(2),
        || Parameter::new(&Tensor::ones(2)?),
    );
    for language in ["rust", "perl"] {
        let net = Released {
            inner: norm()?,
            gain: ones()?,
            frozen: ones()?,
            blocks: vec![norm()?],
            shift: ones()?,
            head: norm()?,
            offset: Buffer(Tensor::ones(2)?),
        };
        net.frozen.set_requires_grad(false)?;
        assert!(keys(net.named_parameters()).starts_with("gain frozen shift inner.weight "));
        let optimizer = Optimizer::sgd(net.parameters(), 9.0)?;
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/compatibility");
        nn::load_checkpoint(
            format!("{folder}/{language}_1.safetensors"),
            &net,
            &[&optimizer],
            [],
        )?;
        for (key, parameter) in net.named_parameters() {
            if key != "frozen" && key != "head.weight" {
                let before = values(&parameter)[0];
                parameter.set_grad(&Tensor::zeros(2)?)?;
                optimizer.step()?;
                optimizer.zero_grad()?;
                assert_eq!(
                    before - values(&parameter)[0],
                    key.bytes().map(f32::from).sum::<f32>() / 2.0
                );
            }
        }
    }
    Ok(())
}

struct Scaled {
    linear: Linear,
    leaky: nn::LeakyReLU,
    dropout: Dropout,
    mode: nn::Mode,
}

nn::module!(Scaled {
    linear,
    leaky,
    dropout,
    mode
});

impl Scaled {
    fn new() -> Result<Self> {
        let mut linear = Linear::options(1, 1).bias(false).build()?;
        linear.weight = Parameter::new(&-Tensor::ones([1, 1])?)?;
        let (leaky, dropout) = (
            nn::LeakyReLU::new().negative_slope(2.0),
            Dropout::new().p(1.0),
        );
        let mut scaled = Self {
            linear,
            leaky,
            dropout,
            mode: nn::Mode::default(),
        };
        scaled.eval();
        Ok(scaled)
    }
}

impl Layer for Scaled {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let y = self.leaky.forward(&self.linear.forward(x)?)?;
        self.dropout
            .forward(&y)?
            .add(i32::from(self.mode.is_training()))
    }
}

/// Both are in one test, since every `Mode` of the process has one version.
#[test]
fn compiled_code_follows_the_modules_that_it_runs() -> Result<()> {
    let (net, traces, x) = (RefCell::new(Scaled::new()?), Cell::new(0), Tensor::ones(1)?);
    let closure = tenuto::compile(|[x]| {
        traces.set(traces.get() + 1);
        Ok([nn::Hardtanh::new()
            .min_val(-9.0)
            .forward(&net.borrow().forward(x)?)?])
    })?;
    let result = || closure.call((&x,)).map(|[y]| values(&y)[0]);
    assert_eq!(result()?, -2.0);
    net.borrow_mut().eval();
    assert_eq!((result()?, traces.get()), (-2.0, 1));
    net.borrow_mut().linear.weight = Parameter::new(&(Tensor::ones([1, 1])? * -3))?;
    assert_eq!(result()?, -6.0);
    net.borrow_mut().leaky = nn::LeakyReLU::new().negative_slope(1.0);
    assert_eq!(result()?, -3.0);
    net.borrow_mut().dropout.train();
    assert_eq!(result()?, 0.0);
    net.borrow_mut().mode.train();
    assert_eq!(result()?, 1.0);

    let mut layer = nn::compile(Scaled::new()?)?;
    assert_eq!(values(&layer.forward(&x)?), [-2.0]);
    layer.layer_mut().linear.bias = Some(Parameter::new(&(&x * 5))?);
    assert_eq!(values(&layer.forward(&x)?), [4.0]);
    let mut whole = Sequential::new().then(layer);
    whole.train();
    assert_eq!(values(&whole.forward(&x)?), [1.0]);
    assert_eq!(keys(whole.state_dict()?), "0.linear.weight 0.linear.bias");
    Ok(())
}

#[test]
fn a_checkpoint_of_chosen_tensors_leaves_the_rest() -> Result<()> {
    let path = std::env::temp_dir().join(format!("tenuto-chosen-{}", std::process::id()));
    let (first, other) = (Net::new()?, Net::new()?);
    let (saved, loaded) = (first.named_parameters(), other.named_parameters());
    let head = saved.len() - 2;
    let rest = values(&loaded[1].1);
    nn::save_checkpoint(&path, &saved[head..], &[], &[("step", 2)])?;
    let counters = nn::load_checkpoint(&path, &loaded[head..], &[], ["step"])?;
    assert!(nn::load_checkpoint(&path, &other, &[], []).is_err());
    std::fs::remove_file(path).unwrap();
    assert_eq!(counters, [2]);
    assert_eq!(values(&loaded[head].1), values(&saved[head].1));
    assert_eq!(values(&loaded[1].1), rest);
    Ok(())
}
