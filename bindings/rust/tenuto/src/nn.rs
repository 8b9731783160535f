//! Layers and networks, with PyTorch's names, defaults, initial values and keys, and the batches and
//! checkpoints to train them. The losses are methods of [`Tensor`](crate::Tensor).
//!
//! ```
//! use tenuto::nn::{Batches, Conv2d, Flatten, Layer, Linear, Module, ReLU, Sequential};
//! use tenuto::optim::Optimizer;
//! use tenuto::{Tape, Tensor};
//!
//! let model = Sequential::new()
//!     .then(Conv2d::options(1, 4, 3).padding(1).build()?)
//!     .then(ReLU::new())
//!     .then(Flatten::new())
//!     .then(Linear::new(4 * 8 * 8, 10)?);
//! let optimizer = Optimizer::adamw(model.parameters(), 1e-3)?;
//! let examples = [Tensor::randn([32, 1, 8, 8])?, Tensor::randint(32, 0, 10)?];
//!
//! let tape = Tape::open()?;
//! for batch in Batches::new(examples, 16)?.rest_of_epoch() {
//!     let [images, labels] = batch?;
//!     optimizer.zero_grad()?;
//!     tape.backward(&model.forward(&images)?.cross_entropy(labels)?)?;
//!     optimizer.step()?;
//! }
//! assert_eq!(model.state_dict()?[2].0, "3.weight");
//! # Ok::<(), tenuto::Error>(())
//! ```

mod attention;
mod batches;
mod checkpoints;
mod compiled;
mod hooks;
pub mod init;
mod layers;
pub(crate) mod model;
mod module;
mod parts;
mod sequential;
mod transformer;
mod tree;
mod version;
mod weights;

pub use attention::{Masks, MultiheadAttention};
pub use batches::Batches;
pub use checkpoints::{load_checkpoint, save_checkpoint};
pub use compiled::{CompiledLayer, compile};
pub use hooks::{HookId, Hooked};
pub use layers::*;
pub use module::{Layer, Module, Part, PartMut};
pub use parts::{Buffer, Mode, Parameter};
pub use sequential::Sequential;
pub use transformer::{TransformerDecoder, TransformerEncoder, TransformerStack};
pub use weights::RecurrentWeights;

#[doc(inline)]
pub use crate::__module as module;
