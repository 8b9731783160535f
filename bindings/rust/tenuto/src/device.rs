//! Where elements are.

use std::fmt;

use tenuto_sys as sys;

/// Where a tensor's elements are. It displays as `cpu` or `cuda:0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The host's memory.
    #[default]
    Cpu,
    /// The CUDA GPU of that number. Using one that is missing is an error.
    Cuda(u16),
}

impl Device {
    pub(crate) fn id(self) -> sys::tensor_device_t {
        match self {
            Self::Cpu => sys::TENSOR_CPU,
            // SAFETY: it takes any number.
            Self::Cuda(ordinal) => unsafe { sys::tensor_cuda(ordinal.into()) },
        }
    }

    pub(crate) fn from_id(id: sys::tensor_device_t) -> Self {
        match id {
            sys::TENSOR_CPU => Self::Cpu,
            _ => Self::Cuda((id - Self::Cuda(0).id()) as u16),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => formatter.pad("cpu"),
            Self::Cuda(ordinal) => formatter.pad(&format!("cuda:{ordinal}")),
        }
    }
}
