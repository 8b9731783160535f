//! The C interface of Tenuto, as `<tenuto/tenuto.h>` declares it. The crate `tenuto` is the safe
//! way to use it.
#![no_std]
#![allow(non_camel_case_types)]

use core::marker::{PhantomData, PhantomPinned};

/// Makes a type that Rust can point to, but cannot build, move or send.
#[repr(C)]
struct Opaque([u8; 0], PhantomData<(*mut u8, PhantomPinned)>);

include!(concat!(env!("TENUTO_GENERATED"), "/declarations.rs"));
