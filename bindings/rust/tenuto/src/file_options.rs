//! How a file is loaded and saved.

use std::ffi::CStr;

use tenuto_sys as sys;

use crate::Device;

/// The format of a file that is saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The one that the path's suffix names.
    #[default]
    BySuffix,
    /// `.safetensors`
    Safetensors,
    /// `.safetensors.index.json`, with its shards beside it.
    Sharded,
    /// `.gguf`
    Gguf,
    /// `.npy`
    Npy,
    /// `.npz`
    Npz,
}

impl Format {
    pub(crate) fn name(self) -> &'static CStr {
        match self {
            Self::BySuffix => c"auto",
            Self::Safetensors => c"safetensors",
            Self::Sharded => c"sharded",
            Self::Gguf => c"gguf",
            Self::Npy => c"npy",
            Self::Npz => c"npz",
        }
    }
}

pub(crate) fn switched(flags: u32, flag: i32, is_set: bool) -> u32 {
    if is_set {
        flags | flag as u32
    } else {
        flags & !(flag as u32)
    }
}

/// For [`File::load_with`](crate::File::load_with).
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct LoadOptions {
    pub(crate) device: Device,
    pub(crate) flags: u32,
}

impl LoadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets where the tensors go.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Sets whether the tensors are left out, and unchecked.
    pub fn metadata_only(mut self, metadata_only: bool) -> Self {
        self.flags = switched(self.flags, sys::TENSOR_LOAD_METADATA_ONLY, metadata_only);
        self
    }

    /// With `true` a large file is mapped, not read. Until its tensors are gone it may then be replaced,
    /// as saving does, but nothing may change it in place.
    pub fn mmap(mut self, mmap: bool) -> Self {
        self.flags = switched(self.flags, sys::TENSOR_LOAD_MAPPED, mmap);
        self
    }
}

/// For [`File::save_with`](crate::File::save_with).
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct SaveOptions {
    pub(crate) format: Format,
    pub(crate) version: u8,
    pub(crate) shard_bytes: usize,
    pub(crate) flags: u32,
}

impl SaveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the format.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Sets GGUF's or npy's version.
    pub fn version(self, version: u8) -> Self {
        Self { version, ..self }
    }

    /// Sets the size that a shard of several tensors keeps within.
    pub fn shard_bytes(self, shard_bytes: usize) -> Self {
        Self {
            shard_bytes,
            ..self
        }
    }

    /// Sets whether an npz file is compressed.
    pub fn compress(mut self, compress: bool) -> Self {
        self.flags = switched(self.flags, sys::TENSOR_SAVE_COMPRESSED, compress);
        self
    }

    /// Sets the byte order of a GGUF, npy or npz file.
    pub fn big_endian(mut self, big_endian: bool) -> Self {
        self.flags = switched(self.flags, sys::TENSOR_SAVE_BIG_ENDIAN, big_endian);
        self
    }
}
