//! Trains a small network on handwritten digits: digits ../data/digits.csv [DEVICE]

use std::{env, error::Error, fs, time::Instant};

use tenuto::{Device, Result, Tape, Tensor, step};

const PIXELS: i64 = 64;
const HIDDEN: i64 = 64;
const CLASSES: i64 = 10;
const EPOCHS: u32 = 60;
const BATCHES: u32 = 24;
const RATE: f64 = 0.3;

fn scores([w1, b1, w2, b2]: &[Tensor; 4], rows: &Tensor) -> Result<Tensor> {
    let pixels = rows.slice(1, ..PIXELS)? / 16;
    let hidden = (pixels.matmul(w1)? + b1).relu()?;
    Ok(hidden.matmul(w2)? + b2)
}

fn cross_entropy(weights: &[Tensor; 4], rows: &Tensor) -> Result<Tensor> {
    let classes =
        Tensor::from_slice(&Vec::from_iter(0..CLASSES), CLASSES)?.to_device(rows.device())?;
    let is_label = rows.slice(1, PIXELS..)?.equal(classes)?;
    let log_chances = scores(weights, rows)?.log_softmax(1)?;
    Ok(-(log_chances * is_label).sum(1)?.mean(..)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let text = fs::read_to_string(
        env::args()
            .nth(1)
            .ok_or("usage: digits DIGITS_CSV [DEVICE]")?,
    )?;
    let device = env::args()
        .nth(2)
        .map_or(Ok(Device::Cpu), |name| name.parse())?;
    let numbers = text.lines().flat_map(|line| line.split(','));
    let table: Vec<f32> = numbers.map(str::parse).collect::<Result<_, _>>()?;
    let thirds = Tensor::from_slice(&table, table.len())?
        .to_device(device)?
        .view([-1, 3, PIXELS + 1])?;
    let training = thirds.slice(1, ..2)?.reshape([-1, PIXELS + 1])?;
    let held_out = thirds.select(1, 2)?;

    tenuto::manual_seed(1);
    let mut weights = [
        Tensor::randn([PIXELS, HIDDEN])? / 8,
        Tensor::zeros(HIDDEN)?,
        Tensor::randn([HIDDEN, CLASSES])? / 8,
        Tensor::zeros(CLASSES)?,
    ];
    for weight in &mut weights {
        *weight = weight.to_device(device)?;
        weight.set_requires_grad(true)?;
    }

    let tape = Tape::open()?;
    let start = Instant::now();
    for epoch in 1..=EPOCHS {
        for batch in 0..BATCHES {
            let rows = training.slice(0, step(batch.., BATCHES))?;
            tape.backward(&cross_entropy(&weights, &rows)?)?;
            let _paused = tape.pause();
            for weight in &mut weights {
                *weight -= weight.grad()?.ok_or("a weight has no gradient")? * RATE;
                weight.clear_grad()?;
            }
        }
        if epoch % 10 == 0 {
            let loss: f64 = cross_entropy(&weights, &training)?.item()?;
            println!("epoch {epoch} loss {loss:.6}");
        }
    }
    let seconds = start.elapsed().as_secs_f64();

    let guesses = scores(&weights, &held_out)?.argmax(1)?;
    let is_right = guesses.equal(held_out.select(1, PIXELS)?)?;
    let accuracy: f64 = is_right.mean(..)?.item()?;
    println!("accuracy {accuracy:.4} seconds {seconds:.3}");
    Ok(())
}
