//! Optimizers, schedules and clipping, with PyTorch's defaults and arithmetic.
//!
//! ```
//! use tenuto::optim::{Optimizer, Setting};
//! use tenuto::{Tape, Tensor};
//!
//! let w = Tensor::zeros(1)?;
//! w.set_requires_grad(true)?;
//! let optimizer = Optimizer::sgd([&w], 0.1)?.with(Setting::Momentum, 0.5)?;
//! optimizer.schedule_linear(0.1, 1.0, 10)?.during(..10)?;
//! optimizer.schedule_cosine(90, 0.0)?.during(10..)?;
//!
//! let tape = Tape::open()?;
//! for _ in 0..100 {
//!     optimizer.zero_grad()?;
//!     tape.backward(&(&w - 3).square()?)?;
//!     optimizer.step()?;
//!     optimizer.advance_schedules()?;
//! }
//! assert!((w.item::<f32>()? - 3.0).abs() < 1e-3);
//! # Ok::<(), tenuto::Error>(())
//! ```

mod clipping;
mod optimizer;
mod scaler;
mod schedule;
mod state;

pub use clipping::{clip_grad_norm, clip_grad_value};
pub use optimizer::{Group, Optimizer, Setting};
pub use scaler::GradScaler;
pub use schedule::{OneCycle, Plateau, Schedule};
